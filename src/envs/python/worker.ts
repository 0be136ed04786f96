import { join } from "node:path";
import type { MessageTypeDefinition } from "@grpc/proto-loader";
import { type ErrorCode, messageOf, RiglineError, unavailable } from "../../core/errors.js";
import { type Fault, FaultError } from "../../core/frame.js";
import { lazy } from "../../util/lazy.js";
import { loadProtos, PACKAGE_ROOT } from "../../wire/definitions.js";
import type { Load } from "../../wire/generated/rigline/worker/v1/Load.js";
import type { Reply__Output as Reply } from "../../wire/generated/rigline/worker/v1/Reply.js";
import type { Request } from "../../wire/generated/rigline/worker/v1/Request.js";
import { type Deadlines, Watchdog } from "../processes/watchdog.js";
import { WorkerProcess } from "../processes/worker-process.js";

/** How long a worker that is late has to print where it is. */
const TRACEBACK_MS = 100;

const typeOf = (name: string) => loadProtos("rigline/worker/v1")[`rigline.worker.v1.${name}`];
const requests = lazy(() => typeOf("Request") as MessageTypeDefinition<Request, object>);
const replies = lazy(() => typeOf("Reply") as MessageTypeDefinition<object, Reply>);

interface PendingRequest {
  /** The deadline that the request begins under. */
  readonly deadline: keyof Deadlines;
  /** The caller reads the reply within `resolve`, so its bytes need no copy. */
  readonly borrows: boolean;
  resolve(reply: Reply): void;
  reject(error: unknown): void;
}

/** One Python process, which answers requests in order. */
export class PythonWorker extends WorkerProcess {
  /** Megabytes that it has gained, apart from those that building its environments took. */
  growth = 0;

  private readonly waiting: PendingRequest[] = [];
  private watchdog: Watchdog | undefined;
  /** Which deadline it missed, once it is being killed for that. */
  private missedDeadline: string | undefined;
  private hasAnswered = false;

  constructor(
    private readonly python: string,
    variables: NodeJS.ProcessEnv,
  ) {
    super("The Python worker", { program: python, args: ["-m", "rigline._worker"], variables });
  }

  /** The deadlines hold until the next load. */
  load(load: Load, deadlines: Deadlines): Promise<Reply> {
    if (this.failure) return Promise.reject(this.failure);
    this.watchdog?.stop();
    this.watchdog = new Watchdog(deadlines, (which, seconds) => this.giveUp(which, seconds));
    return this.ask({ load: { ...load, beatSeconds: this.watchdog.tick } });
  }

  /** Rejects with the worker's own error, or with the cause of its death. */
  ask(request: Request): Promise<Reply> {
    return this.borrow(request, (reply) => reply, false);
  }

  /** Like `ask`, with no copy of the reply's bytes, which are gone once `read` returns. */
  borrow<T>(request: Request, read: (reply: Reply) => T, borrows = true): Promise<T> {
    return new Promise((resolve, reject) => {
      if (this.failure) throw this.failure;
      const take = (reply: Reply) => {
        try {
          resolve(read(reply));
        } catch (error) {
          reject(error);
        }
      };
      this.send(requests().serialize(request));
      const deadline = request.load ? "start" : "step";
      if (this.waiting.push({ deadline, borrows, resolve: take, reject }) === 1)
        this.watchdog?.expect(deadline);
    });
  }

  private giveUp(which: keyof Deadlines, seconds: number): void {
    const what = which === "start" ? "start the environment" : "answer";
    this.missedDeadline = `did not ${what} within ${seconds} s (${which}_timeout), and was killed`;
    this.isLate = true;
    this.trackDescendants();
    // The worker prints its stack at this signal.
    this.child.kill("SIGUSR1");
    setTimeout(() => this.kill(), TRACEBACK_MS);
  }

  /** Output is held back until the first reply, since it may belong in the error of a failed start. */
  protected override forwardStderr(text: string): void {
    if (this.hasAnswered) super.forwardStderr(text);
  }

  protected receive(frame: Buffer): void {
    if (!this.hasAnswered) process.stderr.write(this.lastOutput);
    this.hasAnswered = true;
    let reply: Reply;
    try {
      reply = replies().deserialize(this.waiting[0]?.borrows ? frame : Buffer.from(frame));
    } catch (error) {
      this.fail(
        new FaultError("crash", `The Python worker sent a broken frame: ${messageOf(error)}`),
      );
      this.kill();
      return;
    }
    if (reply.working) {
      // A debugger that has stepped out of a request also says that it is working.
      if (this.waiting.length > 0) this.watchdog?.expect(reply.working.building ? "start" : "step");
      return;
    }
    this.growth = reply.growthMegabytes;
    const pending = this.waiting.shift();
    this.watchdog?.expect(this.waiting[0]?.deadline);
    if (reply.error)
      pending?.reject(new RiglineError(reply.error.code as ErrorCode, reply.error.message));
    else pending?.resolve(reply);
  }

  protected rejectAll(failure: RiglineError): void {
    this.watchdog?.stop();
    for (const pending of this.waiting.splice(0)) pending.reject(failure);
  }

  protected cannotStart(error: Error): RiglineError {
    return unavailable(
      `Cannot run Python as "${this.python}" (${error.message}). ` +
        "Install Python 3.10 or later, and name it with --python PATH.",
    );
  }

  protected died(ending: string): RiglineError {
    const { python, missedDeadline: how = ending, outputTail: output } = this;
    if (this.hasAnswered || !/No module named/.test(output)) {
      return new FaultError("crash", `The Python worker ${how}.${output}`);
    }
    const install = `${python} -m pip install ${join(PACKAGE_ROOT, "python-bridge")}`;
    return unavailable(
      `"${python}" lacks the rigline package or something it needs. ` +
        `Run "${install}", or name another Python with --python PATH.${output}`,
    );
  }
}

/** A connection error counts as a crash, so it is an outage unless the same action causes it again. */
export function kindOfException(traceback: string): Fault["kind"] {
  const isLost = /^(\w+\.)*(Connection\w*|BrokenPipe)Error\b/m.test(traceback);
  return isLost ? "crash" : "error";
}
