import { type ChildProcess, spawn } from "node:child_process";
import type { Duplex } from "node:stream";
import type { RiglineError } from "../../core/errors.js";
import { FaultError } from "../../core/frame.js";
import { at } from "../../util/arrays.js";
import { freeChunk, ReusingFrameReader } from "../../wire/fast-path/buffers.js";
import { frameOf } from "../../wire/framing.js";
import { ProcessGroups } from "./process-groups.js";

/** How long a worker may take to close its environments before it is killed. */
const GRACE_MS = 2000;
const TRACK_DESCENDANTS_MS = 1000;
const KEPT_OUTPUT = 4000;

export interface ProcessCommand {
  readonly program: string;
  readonly args: readonly string[];
  readonly variables: NodeJS.ProcessEnv;
  /** Open files that the process gets as descriptors 4 and up. */
  readonly files?: readonly number[];
}

/**
 * A process that hosts environments, and exchanges length-prefixed messages with the server on its
 * descriptor 3. Whatever it starts ends with it.
 */
export abstract class WorkerProcess {
  /** Set once the process can answer no more. */
  failure: RiglineError | undefined;
  /** Called whenever `groups` has changed. */
  onGroups = () => {};
  readonly exited: Promise<void>;
  protected readonly child: ChildProcess;
  /** The end of what it has written to stderr. */
  protected lastOutput = "";
  /** Set once it is being killed for missing a deadline. */
  protected isLate = false;
  private readonly pipe: Duplex | undefined;
  private readonly processGroups: ProcessGroups | undefined;
  private unsent: Uint8Array[] = [];
  private hasExited = false;

  /** `name` is what messages call it, such as "The Python worker". */
  protected constructor(
    private readonly name: string,
    { program, args, variables, files = [] }: ProcessCommand,
  ) {
    this.child = spawn(program, args, {
      env: variables,
      // A process group of its own, which holds whatever it starts.
      detached: true,
      // What an environment prints goes to our stderr, never near the pipe or our stdout.
      stdio: ["ignore", "pipe", "pipe", "pipe", ...files],
    });
    const { pid } = this.child;
    this.processGroups = pid === undefined ? undefined : new ProcessGroups(pid);
    this.child.stdout?.setEncoding("utf8").on("data", (text) => process.stderr.write(text));
    this.child.stderr?.setEncoding("utf8").on("data", (text: string) => {
      this.lastOutput = (this.lastOutput + text).slice(-KEPT_OUTPUT);
      this.forwardStderr(text);
    });
    const reader = new ReusingFrameReader((message) => {
      // A reply after the deadline is dropped, because the worker is about to be killed.
      if (!this.failure && !this.isLate) this.receive(message);
    });
    this.pipe = this.child.stdio?.[3] as Duplex | undefined;
    this.pipe?.on("data", (chunk: Buffer) => {
      reader.push(chunk);
      freeChunk(chunk);
    });
    // A broken pipe means that the process ended, and the exit handler reports that in more detail.
    this.pipe?.on("error", () => {});
    const surveys = setInterval(() => this.trackDescendants(), TRACK_DESCENDANTS_MS).unref();
    this.exited = new Promise((resolve) => {
      const end = (error: RiglineError) => {
        clearInterval(surveys);
        this.fail(error);
        this.pipe?.destroy();
        this.child.stdout?.destroy();
        this.child.stderr?.destroy();
        resolve();
      };
      this.child.on("error", (error) => end(this.cannotStart(error)));
      this.child.on("exit", (code, signal) => {
        this.hasExited = true;
        this.kill();
        const how = signal ? `was killed by ${signal}` : `exited with code ${code}`;
        // Waits briefly for the last output, and not for stderr to close, which a child may keep open.
        setTimeout(() => end(this.died(how)), 50);
      });
    });
  }

  get groups(): number[] {
    return this.processGroups?.ids ?? [];
  }

  /** It can turn false shortly before `failure` is set. */
  get isUsable(): boolean {
    return !this.failure && !this.hasExited && !this.isLate;
  }

  /** Records the processes that the worker has started, and returns how many there are. */
  trackDescendants(): number {
    if (this.hasExited) return 0;
    const before = String(this.groups);
    const count = this.processGroups?.trackDescendants() ?? 0;
    if (String(this.groups) !== before) this.onGroups();
    return count;
  }

  /** `why` is the cause that its lanes' faults carry. */
  async stop(why = `${this.name} was stopped.`): Promise<void> {
    this.fail(new FaultError("crash", why));
    this.trackDescendants();
    this.pipe?.end();
    const killer = setTimeout(() => this.kill(), GRACE_MS);
    await this.exited;
    clearTimeout(killer);
  }

  /** The message's bytes last only until this returns. */
  protected abstract receive(message: Buffer): void;
  /** Rejects the requests that are waiting for an answer. */
  protected abstract rejectAll(failure: RiglineError): void;
  protected abstract cannotStart(error: Error): RiglineError;
  /** `how` is such as "exited with code 1". */
  protected abstract died(how: string): RiglineError;

  protected forwardStderr(text: string): void {
    process.stderr.write(text);
  }

  /** The end of its stderr, as a sentence to append to an error, or "". */
  protected get outputTail(): string {
    const output = this.lastOutput.trim();
    return output && ` Its last output:\n${output}`;
  }

  protected send(message: Uint8Array): void {
    // Messages of one tick go in one write, because the worker may take our core as soon as it wakes.
    if (this.unsent.push(frameOf(message)) === 1)
      void Promise.resolve().then(() => process.nextTick(() => this.flush()));
  }

  protected kill(): void {
    this.trackDescendants();
    this.processGroups?.kill();
    this.onGroups();
  }

  protected fail(error: RiglineError): void {
    this.failure ??= error;
    this.rejectAll(this.failure);
  }

  private flush(): void {
    const { unsent } = this;
    this.unsent = [];
    if (!this.failure) this.pipe?.write(unsent.length > 1 ? Buffer.concat(unsent) : at(unsent, 0));
  }
}
