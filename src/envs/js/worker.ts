import { closeSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { deserialize, serialize } from "node:v8";
import { DEFAULT_START_TIMEOUT } from "../../core/deadlines.js";
import type { Description } from "../../core/environment.js";
import { messageOf, RiglineError } from "../../core/errors.js";
import { FaultError } from "../../core/frame.js";
import { NamedTasks } from "../../core/tasks.js";
import { type Deadlines, Watchdog } from "../processes/watchdog.js";
import { WorkerProcess } from "../processes/worker-process.js";
import type { RunningCall, TimeLimits } from "../single/copies.js";
import { createActivityFile, readActivity } from "./activity.js";
import type { Module, ModuleReply, Opened } from "./messages.js";
import type { ModuleHost, ModuleRequest } from "./module-host.js";

/** A process cannot load TypeScript. This path leads to the build from both src/ and dist/. */
const PROGRAM = new URL("../../../dist/envs/js/worker-main.js", import.meta.url);

export type Declared = Pick<Opened, "offers" | "ownProcess"> & {
  readonly description: Description;
};

interface PendingRequest {
  resolve(value: unknown): void;
  reject(error: unknown): void;
}

/**
 * The process of one `js:` module. The process itself faults a lane whose promise is late. Code
 * that never returns blocks the whole process, so the server kills it.
 */
export class JavaScriptWorker extends WorkerProcess {
  private readonly activityFile: number;
  private readonly waiting = new Map<number, PendingRequest>();
  private lastId = 0;
  private watchdog: Watchdog | undefined;
  private tasks: NamedTasks | undefined;
  /** The call that was running when the process ended, and what became of it. */
  private failedCall: { readonly lane: number; readonly cause: string } | undefined;

  constructor(variables: NodeJS.ProcessEnv, nodeOptions: readonly string[] = []) {
    const activityFile = createActivityFile();
    const args = [...nodeOptions, fileURLToPath(PROGRAM)];
    super("its process", { program: process.execPath, args, variables, files: [activityFile] });
    this.activityFile = activityFile;
    void this.exited.then(() => closeSync(activityFile));
  }

  get isBusy(): boolean {
    return this.waiting.size > 0;
  }

  async open(module: Module): Promise<Declared> {
    const start = module.deadlines.startTimeout ?? DEFAULT_START_TIMEOUT;
    this.watchdog?.stop();
    this.watchdog = new Watchdog({ start, step: start }, () =>
      this.giveUp(`it did not start within ${start} s (start_timeout).`),
    );
    const { description, tasks, limits, ...declared } = await this.ask("open", module);
    this.watch(limits);
    if (tasks !== "as before") this.tasks = tasks && new NamedTasks(tasks);
    return { ...declared, description: { ...description, tasks: this.tasks } };
  }

  /** Rejects with the host's own error, or with `failure`. */
  ask<Method extends keyof ModuleHost>(
    method: Method,
    ...args: Parameters<ModuleHost[Method]>
  ): Promise<Awaited<ReturnType<ModuleHost[Method]>>> {
    return new Promise((resolve, reject) => {
      if (this.failure) throw this.failure;
      const id = ++this.lastId;
      this.send(serialize([id, method, ...args] satisfies ModuleRequest));
      if (!this.isBusy) this.watchdog?.expect("step");
      this.waiting.set(id, { resolve, reject });
    });
  }

  /** Why one of its lanes has lost its episode, given the error that a call on it met. */
  causeFor(lane: number, error: unknown): string {
    const { failedCall: culprit } = this;
    if (!culprit || error !== this.failure) return messageOf(error);
    if (lane === culprit.lane) return culprit.cause;
    const advice = "Set ownProcess = true to give each lane a process of its own.";
    return `another lane ended the process that this one shared with it. ${advice} On lane ${culprit.lane}, ${culprit.cause}`;
  }

  protected receive(message: Buffer): void {
    let reply: ModuleReply;
    try {
      // Copied, because the result points into the bytes, whose buffer is about to be reused.
      reply = deserialize(Buffer.from(message));
    } catch (error) {
      this.giveUp(`its process sent a broken message: ${messageOf(error)}`);
      return;
    }
    const [id, value, error] = reply;
    const pending = this.waiting.get(id);
    this.waiting.delete(id);
    if (!this.isBusy) this.watchdog?.expect(undefined);
    if (error) pending?.reject(new RiglineError(error.code, error.message));
    else pending?.resolve(value);
  }

  protected rejectAll(failure: RiglineError): void {
    this.watchdog?.stop();
    for (const pending of this.waiting.values()) pending.reject(failure);
    this.waiting.clear();
  }

  protected cannotStart({ message }: Error): RiglineError {
    return new FaultError("crash", `its process could not be started: ${message}`);
  }

  protected died(how: string): RiglineError {
    if (this.failure) return this.failure;
    const { call } = readActivity(this.activityFile);
    const when = call ? ` during ${call.what}` : "";
    return this.crashError(call, `its process ${how}${when}.${this.outputTail}`);
  }

  /** From now on, each call that the process begins has a deadline of its own. */
  private watch(limits: TimeLimits): void {
    let lastCount: number | undefined;
    const progress = () => {
      const { count, isStarting } = readActivity(this.activityFile);
      if (count === lastCount) return undefined;
      lastCount = count;
      return isStarting ? "start" : "step";
    };
    const onLate = (which: keyof Deadlines, seconds: number) => {
      const { call } = readActivity(this.activityFile);
      const what = call?.what ?? "code after an await or in a timer";
      const late = `${what} did not answer within ${seconds} s (${limits[which].setting})`;
      this.giveUp(`${late}, so its process was killed.`, call);
    };
    this.watchdog?.stop();
    const deadlines = { step: limits.step.seconds, start: limits.start.seconds };
    this.watchdog = new Watchdog(deadlines, onLate, progress);
  }

  private giveUp(cause: string, call?: RunningCall): void {
    this.fail(this.crashError(call, cause));
    this.kill();
  }

  private crashError(call: RunningCall | undefined, cause: string): RiglineError {
    this.failedCall = call && { lane: call.lane, cause };
    return new FaultError("crash", cause);
  }
}
