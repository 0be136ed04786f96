import { readFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { availableParallelism } from "node:os";
import { Worker } from "node:worker_threads";
import { messageOf, RiglineError } from "../../core/errors.js";
import {
  type CompileRequest,
  OUT_OF_TIME,
  type Program,
  PULSE,
  type Refusal,
  type RunReply,
  type RunRequest,
  type ThreadData,
} from "./protocol.js";

/** More than the cores of a small machine, so that a few stuck calls hold up nobody else. */
export const MOST_THREADS = Math.min(8, Math.max(4, availableParallelism()));
export const THREADS_A_STREAM = Math.floor(MOST_THREADS / 2);

/** A thread cannot load TypeScript. This path leads to the build from both src/ and dist/. */
const WORKER_FILE = new URL("../../../dist/wrappers/sandbox/worker.js", import.meta.url);

const CHECK_EVERY_MS = 25;
/** When the watchdog asks the interrupt handler to stop a call, which tells us its line. */
const STOP_AFTER_MS = 500;
/** When it ends the thread, since a long built-in call never reaches that handler. */
const KILL_AFTER_MS = 575;

/** How long a stream stays apart after its code last ran away, or was heavy. */
const QUARANTINE_MS = 60_000;

let compiledWasm: Promise<WebAssembly.Module> | undefined;

/** Lets a few pieces of work run at a time, in order. */
class Slots {
  private readonly waiting: (() => void)[] = [];

  constructor(private free: number) {}

  async use<T>(work: () => Promise<T>): Promise<T> {
    if (this.free > 0) this.free--;
    else await new Promise<void>((resolve) => this.waiting.push(resolve));
    try {
      return await work();
    } finally {
      const next = this.waiting.shift();
      if (next) next();
      else this.free++;
    }
  }
}

class Pool {
  private readonly idle: Thread[] = [];
  private readonly slots = new Slots(MOST_THREADS);

  constructor(private readonly isLowly: boolean) {}

  ask(request: RunRequest | CompileRequest): Promise<unknown> {
    return this.slots.use(async () => {
      let thread = this.idle.pop();
      while (thread?.ended) thread = this.idle.pop();
      thread ??= new Thread(await quickJsModule(), this.isLowly);
      const reply = await thread.ask(request);
      this.idle.push(thread);
      return reply;
    });
  }
}

const [general, quarantine] = [new Pool(false), new Pool(true)];
let streams: WeakMap<object, { readonly slots: Slots; apartUntil: number }> | undefined;

/**
 * For a shared server. No stream takes more than half the threads, however its lanes step, and one
 * whose code runs away or is heavy moves to other threads, which yield to everything else.
 */
export function isolateStreams(): void {
  streams ??= new WeakMap();
}

/** Sends one request to a sandbox thread. If the thread had to be ended, there is only a runaway. */
export function ask(request: RunRequest, stream: object): Promise<RunReply>;
export function ask(request: CompileRequest): Promise<Program | Refusal | RunReply>;
export function ask(request: RunRequest | CompileRequest, stream?: object): Promise<unknown> {
  if (!stream || !streams) return general.ask(request);
  const own = streams.get(stream) ?? { slots: new Slots(THREADS_A_STREAM), apartUntil: 0 };
  streams.set(stream, own);
  return own.slots.use(async () => {
    const pool = performance.now() < own.apartUntil ? quarantine : general;
    const reply = (await pool.ask(request)) as RunReply;
    if (reply.runaway || reply.isHeavy) own.apartUntil = performance.now() + QUARANTINE_MS;
    return reply;
  });
}

/** Threads share the compiled module, so a new one starts at full speed. */
function quickJsModule(): Promise<WebAssembly.Module> {
  compiledWasm ??= readFile(
    createRequire(import.meta.url).resolve("@jitl/quickjs-wasmfile-release-sync/wasm"),
  ).then((bytes) => new WebAssembly.Module(bytes));
  return compiledWasm;
}

function cpuMsOf(thread: number): number | undefined {
  if (thread === 0) return undefined;
  try {
    return Number.parseInt(readFileSync(`/proc/self/task/${thread}/schedstat`, "utf8"), 10) / 1e6;
  } catch {
    return undefined;
  }
}

class Thread {
  ended = false;
  private readonly pulse = new Int32Array(new SharedArrayBuffer(16));
  private readonly worker: Worker;
  private pending: { resolve(reply: unknown): void; reject(error: Error): void } | undefined;

  constructor(wasm: WebAssembly.Module, isLowly: boolean) {
    this.worker = new Worker(WORKER_FILE, {
      workerData: { pulse: this.pulse, wasm, isLowly } satisfies ThreadData,
      env: {},
      execArgv: [],
      resourceLimits: { stackSizeMb: 16, maxOldGenerationSizeMb: 512 },
    });
    this.worker.on("message", (reply) => this.pending?.resolve(reply));
    this.worker.on("error", (error) => this.end(`broke the sandbox: ${messageOf(error)}`));
    this.worker.on("exit", () => this.end("ended the sandbox's thread"));
    this.worker.unref();
  }

  async ask(request: RunRequest | CompileRequest): Promise<unknown> {
    // This timer is also what keeps the process alive until the reply.
    const watchdog = setInterval(this.watch(), CHECK_EVERY_MS);
    try {
      return await new Promise((resolve, reject) => {
        this.pending = { resolve, reject };
        this.worker.postMessage(request);
      });
    } finally {
      clearInterval(watchdog);
    }
  }

  /** Makes a check that times the current call. */
  private watch(): () => void {
    let [watched, spentMs, lastCpuMs] = [0, 0, 0];
    return () => {
      const beat = Atomics.load(this.pulse, PULSE.beat);
      const { user, system } = process.cpuUsage();
      const ownMs = cpuMsOf(Atomics.load(this.pulse, PULSE.lowlyThread));
      const cpuMs = ownMs ?? (user + system) / 1000;
      // Time in which a busy machine ran other processes counts half, and a late check counts once.
      // A thread that was told to yield pays only for the time that it ran.
      const least = ownMs === undefined ? CHECK_EVERY_MS / 2 : 0;
      const charge = Math.min(CHECK_EVERY_MS, Math.max(least, cpuMs - lastCpuMs));
      spentMs = beat !== 0 && beat === watched ? spentMs + charge : 0;
      [watched, lastCpuMs] = [beat, cpuMs];
      if (spentMs >= STOP_AFTER_MS) Atomics.store(this.pulse, PULSE.stop, beat);
      if (spentMs >= KILL_AFTER_MS) this.end(OUT_OF_TIME);
    };
  }

  private end(cause: string): void {
    if (this.ended) return;
    this.ended = true;
    const row = Atomics.load(this.pulse, PULSE.row);
    if (Atomics.load(this.pulse, PULSE.beat) === 0) {
      this.pending?.reject(new RiglineError("internal", `Something other than the code ${cause}`));
    } else {
      const runaway = { row, cause, wastedMs: KILL_AFTER_MS };
      this.pending?.resolve({ answers: [], runaway } satisfies RunReply);
    }
    void this.worker.terminate();
  }
}
