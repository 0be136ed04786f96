/** One sandbox thread, and the watchdog that times its calls. */
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { Worker } from "node:worker_threads";
import { messageOf, RiglineError } from "../../core/errors.js";
import { lazy } from "../../util/lazy.js";
import { processCpuMs, threadCpuMs } from "./cpu-time.js";
import {
  type CompileRequest,
  OUT_OF_TIME,
  PULSE,
  type RunReply,
  type RunRequest,
  type ThreadData,
} from "./protocol.js";

/** A thread cannot load TypeScript. This path leads to the build from both src/ and dist/. */
const WORKER_FILE = new URL("../../../dist/wrappers/sandbox/worker.js", import.meta.url);

const CHECK_EVERY_MS = 25;
/** A call that takes this much of its thread's own time is heavy, however few operations it counts. */
const HEAVY_MS = 50;
/** When the watchdog asks the interrupt handler to stop a call, which tells us its line. */
const STOP_AFTER_MS = 500;
/** When it ends the thread, since a long built-in call never reaches that handler. */
export const KILL_AFTER_MS = 575;

/** Threads share the compiled module, so a new one starts at full speed. */
const quickJsModule = lazy(() => {
  const file = createRequire(import.meta.url).resolve("@jitl/quickjs-wasmfile-release-sync/wasm");
  return new WebAssembly.Module(readFileSync(file));
});

export class Thread {
  ended = false;
  private readonly pulse = new Int32Array(new SharedArrayBuffer(16));
  private readonly worker: Worker;
  private pending: { resolve(reply: unknown): void; reject(error: Error): void } | undefined;
  private wasSlow = false;
  private answeredAt = 0;

  /** Resolves once the thread can answer at once. */
  static async start(isLowPriority: boolean): Promise<Thread> {
    const thread = new Thread(isLowPriority);
    await thread.nextMessage();
    return thread;
  }

  private constructor(private readonly isLowPriority: boolean) {
    this.worker = new Worker(WORKER_FILE, {
      workerData: { pulse: this.pulse, wasm: quickJsModule(), isLowPriority } satisfies ThreadData,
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
    this.wasSlow = false;
    this.worker.postMessage(request);
    const reply = await this.nextMessage();
    return this.wasSlow && "inputs" in request ? { ...(reply as RunReply), isHeavy: true } : reply;
  }

  /** Since its last answer. */
  get idleMs(): number {
    return performance.now() - this.answeredAt;
  }

  /** For a thread that has no request. */
  retire(): void {
    this.ended = true;
    void this.worker.terminate();
  }

  private async nextMessage(): Promise<unknown> {
    // This timer is also what keeps the process alive until the reply.
    const watchdog = setInterval(this.watch(), CHECK_EVERY_MS);
    try {
      return await new Promise((resolve, reject) => {
        this.pending = { resolve, reject };
      });
    } finally {
      clearInterval(watchdog);
      this.answeredAt = performance.now();
    }
  }

  /** Makes a check that times the current call. */
  private watch(): () => void {
    let [watched, spentMs, lastCpuMs, firstOwnMs] = [0, 0, 0, 0];
    return () => {
      const beat = Atomics.load(this.pulse, PULSE.beat);
      const isSameCall = beat !== 0 && beat === watched;
      const ownMs = threadCpuMs(Atomics.load(this.pulse, PULSE.thread));
      if (!isSameCall) firstOwnMs = ownMs ?? 0;
      this.wasSlow ||= ownMs !== undefined && ownMs - firstOwnMs >= HEAVY_MS;
      // Time in which a busy machine ran other processes counts half, and a late check counts once.
      // A thread that was told to yield pays only for the time that it ran.
      const yields = this.isLowPriority && ownMs !== undefined;
      const cpuMs = yields ? ownMs : processCpuMs();
      const least = yields ? 0 : CHECK_EVERY_MS / 2;
      const charge = Math.min(CHECK_EVERY_MS, Math.max(least, cpuMs - lastCpuMs));
      spentMs = isSameCall ? spentMs + charge : 0;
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
      const problem = `While no Contract code was running, an internal error ${cause}`;
      this.pending?.reject(new RiglineError("internal", problem));
    } else {
      const runaway = { row, cause, wastedMs: KILL_AFTER_MS };
      this.pending?.resolve({ answers: [], runaway } satisfies RunReply);
    }
    void this.worker.terminate();
  }
}
