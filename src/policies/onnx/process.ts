// A small model is fastest on the server's own thread. Any other would hold up every stream there.

import { type ChildProcess, fork } from "node:child_process";
import pLimit from "p-limit";
import { DEFAULT_STEP_TIMEOUT } from "../../core/deadlines.js";
import { RiglineError, throwIfCancelled } from "../../core/errors.js";
import { MEGABYTE } from "../../core/input/limits.js";
import { unlessCancelled } from "../../core/signals.js";
import { type OnnxSession, openInProcess, type Signature, type Tensors } from "./session.js";

const MAX_IN_PROCESS_BYTES = 4 * MEGABYTE;
/** A model moves to its own process once consecutive runs this slow add up to `MAX_SLOW_MS`. */
const SLOW_MS = 3;
const MAX_SLOW_MS = 100;
/** Reading CPU time is slow, so it is measured for only this many runs after a slow one. */
const WATCHED_RUNS = 200;

/** A node's op_type field, as protobuf writes it. A chance match in the weights costs only speed. */
const LOOP_NODE = '"\x04Loop';

export async function openSession(bytes: Uint8Array): Promise<OnnxSession> {
  const apart = new OnnxProcess(bytes);
  const mayLoop = () =>
    Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).includes(LOOP_NODE);
  if (bytes.length <= MAX_IN_PROCESS_BYTES && !mayLoop())
    return untilSlow(await openInProcess(bytes), apart);
  return { signature: await apart.load(), run: apart.run.bind(apart) };
}

function untilSlow(here: OnnxSession, apart: OnnxProcess): OnnxSession {
  let slowMs = 0;
  let watchedRuns = WATCHED_RUNS;
  return {
    signature: here.signature,
    async run(feeds, outputs, signal) {
      if (slowMs > MAX_SLOW_MS) return apart.run(feeds, outputs, signal);
      const isWatched = watchedRuns-- > 0;
      let began = clocks(isWatched);
      // The native runtime waits for the next pass of the event loop, which others fill.
      setImmediate(() => {
        began = clocks(isWatched);
      });
      const results = await here.run(feeds, outputs);
      if (performance.now() - began.wall > SLOW_MS) watchedRuns = WATCHED_RUNS;
      const ms = msSince(began);
      if (slowMs <= MAX_SLOW_MS) slowMs = ms > SLOW_MS ? slowMs + ms : 0;
      return results;
    },
  };
}

function clocks(withCpu: boolean) {
  return { wall: performance.now(), cpu: withCpu ? process.cpuUsage() : undefined };
}

/** The wall clock also counts a busy machine's other processes, and CPU time our other threads. */
function msSince({ wall, cpu }: ReturnType<typeof clocks>): number {
  const elapsed = performance.now() - wall;
  if (elapsed <= SLOW_MS || !cpu) return elapsed;
  const { user, system } = process.cpuUsage(cpu);
  return Math.min(elapsed, (user + system) / 1000);
}

export type OnnxRequest =
  { readonly model: Uint8Array } | { readonly feeds: Tensors; readonly outputs: readonly string[] };

export type OnnxReply = { readonly value: Signature | Tensors } | { readonly problem: string };

/** A process cannot load TypeScript. This path leads to the build from both src/ and dist/. */
const CHILD_FILE = new URL("../../../dist/policies/onnx/child.js", import.meta.url);

/** Each epoch brings a new model, so an old one's process must not stay. */
const IDLE_MS = 10_000;
/** Killing the process costs the model's other callers a new one, so a cancelled run may finish first. */
const GRACE_MS = 1000;

/** Runs one model in a process, since a thread in native code cannot be stopped. It starts when needed. */
export class OnnxProcess {
  private child: ChildProcess | undefined;
  private readonly inTurn = pLimit(1);
  private timer: NodeJS.Timeout | undefined;

  constructor(private readonly model: Uint8Array) {}

  load(): Promise<Signature> {
    return this.inTurn(() => this.start());
  }

  run(feeds: Tensors, outputs: readonly string[], signal?: AbortSignal): Promise<Tensors> {
    const result = this.inTurn(async () => {
      throwIfCancelled(signal);
      if (!this.child?.connected) await this.start();
      throwIfCancelled(signal);
      return this.ask<Tensors>({ feeds, outputs }, signal);
    });
    return signal ? unlessCancelled(result, signal) : result;
  }

  private async start(): Promise<Signature> {
    const child = fork(CHILD_FILE, {
      serialization: "advanced",
      execArgv: [],
      stdio: ["ignore", "ignore", "ignore", "ipc"],
      // Ctrl-C is for the server, which lets its calls finish.
      detached: true,
    });
    // Only the timer of a question keeps this process alive.
    child.on("error", () => {}).unref();
    child.channel?.unref();
    this.child = child;
    try {
      return await this.ask({ model: this.model });
    } catch (error) {
      this.stop();
      throw error;
    }
  }

  private ask<Value>(question: OnnxRequest, signal?: AbortSignal): Promise<Value> {
    const child = this.child as ChildProcess;
    return new Promise((resolve, reject) => {
      const finish = () => {
        child.off("message", onAnswer).off("exit", onExit).off("error", giveUp);
        signal?.removeEventListener("abort", onAbort);
        this.after(IDLE_MS, () => this.stop()).unref();
      };
      const giveUp = (error: Error) => {
        finish();
        this.stop();
        reject(error);
      };
      const onAnswer = (answer: OnnxReply) => {
        finish();
        if ("value" in answer) resolve(answer.value as Value);
        else reject(new Error(answer.problem));
      };
      const onExit = (code: number | null, cause: string | null) =>
        giveUp(new Error(`its process ended with ${cause ?? `status ${code}`}.`));
      const onAbort = () =>
        this.after(GRACE_MS, () =>
          giveUp(new RiglineError("cancelled", "The call was cancelled.")),
        );
      this.after(1000 * DEFAULT_STEP_TIMEOUT, () =>
        giveUp(new Error(`it gave no answer in ${DEFAULT_STEP_TIMEOUT} s.`)),
      );
      signal?.addEventListener("abort", onAbort);
      child.on("message", onAnswer).on("exit", onExit).on("error", giveUp);
      if (child.connected) child.send(question);
    });
  }

  /** Replaces the one timer. */
  private after(ms: number, act: () => void): NodeJS.Timeout {
    clearTimeout(this.timer);
    this.timer = setTimeout(act, ms);
    return this.timer;
  }

  private stop(): void {
    // For a child that never started, Node would signal this process's whole group.
    if (this.child?.pid) this.child.kill("SIGKILL");
    this.child = undefined;
  }
}
