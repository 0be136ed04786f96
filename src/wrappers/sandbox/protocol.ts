/** What the server's thread, a sandbox thread and the guest inside QuickJS say to each other. */

export const HOOK_NAMES = ["onAction", "onTransition", "onObservation"] as const;

/** Contract code, ready to run. */
export interface Program {
  /** A function expression that evaluates the module and returns its hooks, in the order of their names. */
  readonly source: string;
  readonly exports: readonly string[];
}

/** One hook of one lane. The answer depends on nothing else, so a call may be run again. */
export interface SandboxCall {
  readonly source: string;
  /** A `CallInput`, as JSON. */
  readonly input: string;
}

export type CallInput = [
  hook: number,
  step: number,
  staging: boolean,
  seedLow: number,
  seedHigh: number,
  value: unknown,
  memory: unknown,
  longestResult: number,
  /** Left out until the code asks for it. */
  state?: unknown,
];

/**
 * An answer is one of these letters and then a body. That of `value` and `blocked` is two lines of
 * JSON: the value or [reason, reward], and the memory.
 */
export const ANSWER = { value: "v", blocked: "b", needsState: "s", failed: "f" } as const;

export interface RunRequest {
  readonly sources: readonly string[];
  /** For each call, the index of its source. */
  readonly sourceOf: readonly number[];
  readonly inputs: readonly string[];
  /** Stops each call after this long, well before the watchdog would. */
  readonly allowanceMs?: number | undefined;
}

/** A call that had to be stopped. */
export interface Runaway {
  readonly row: number;
  readonly cause: string;
  readonly wastedMs: number;
}

export interface RunReply {
  /** For the first calls. The rest have not run. */
  readonly answers: readonly string[];
  readonly runaway?: Runaway | undefined;
  /** Some call used a good part of its limits. */
  readonly isHeavy?: boolean | undefined;
}

export interface CompileRequest {
  readonly code: string;
  /** The functions that it may export. A Contract's hooks by default. */
  readonly names?: readonly string[] | undefined;
}

export interface CompileError {
  readonly problem: string;
  readonly line?: number | undefined;
}

/** The slots of the memory that a thread shares with its watchdog. */
export const PULSE = {
  /** A new number for each call, and 0 while no untrusted code is being handled. */
  beat: 0,
  row: 1,
  /** The beat that the watchdog asks the interrupt handler to stop. */
  stop: 2,
  /** The system's id for the thread, where the system counts each thread's time. */
  thread: 3,
} as const;

export interface ThreadData {
  readonly pulse: Int32Array;
  readonly wasm: WebAssembly.Module;
  readonly isLowPriority: boolean;
}

export const LIMITS = {
  memoryCharacters: 65_536,
  /** How much longer a hook may make its value, as JSON. Each element of a tensor adds some more. */
  addedCharacters: 131_072,
  charactersPerElement: 25,
  nesting: 100,
  heapMegabytes: 64,
  /** QuickJS counts one operation for each function call and each branch. */
  operations: 3_000_000,
} as const;

export const OUT_OF_TIME = "ran out of time";

/** How a cause ends when its line is known. */
export const PLACE = / \(line (\d+) of the code\)$/;
