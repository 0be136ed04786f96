import type { ChildProcessWithoutNullStreams } from "node:child_process";
import { randomUUID } from "node:crypto";
import { RiglineError } from "../../../core/errors.js";
import { Capture } from "./capture.js";
import {
  DEFAULT_SCRIPT_SECONDS,
  outputTail,
  type Sandbox,
  type ScriptOptions,
  type ScriptResult,
  type Stop,
} from "./sandbox.js";

/** A sandbox's first process. It ends when its input does, and the sandbox with it. */
export const FIRST_PROCESS = ["bash", "-c", 'IFS= read -r -d "" s; eval "$s"'];

/**
 * Takes requests on stdin, and answers on stdout or stderr. The relays give scripts real pipes,
 * without which /dev/stdout cannot be opened. Whoever tampers with it spoils only their own output.
 */
const LOOP = `
exec 3> >(exec cat); relays=$!
exec 4> >(exec cat >&2); relays+=" $!"
exec >/dev/null 2>&1
field() { IFS= read -r -d '' "$1"; }
while field mark && field size && field channel && field script; do
  processes=(/proc/[0-9]*)
  head -c "$size" | { (eval "$script") >&"$channel" 2>&1 3>&- 4>&-; status=$?; cat; exit $status; }
  status=$?
  for relay in $relays; do
    # One that was just killed may not have ended yet, but has the signal pending.
    [[ $(<"/proc/$relay/status") =~ ShdPnd:.0*[1-9a-f] ]] && exit
    kill -0 "$relay" || exit
  done
  printf '%s%03d' "$mark" "$status" >&"$channel" || exit
done`;

export const MAX_SCRIPT_OUTPUT_BYTES = 64 * 2 ** 20;
const KEPT_BYTES = 2 ** 16;
const START_SECONDS = 120;

/** Whether any process runs in the sandbox but the loop and its two relays. */
export async function hasBackgroundProcesses(sandbox: Sandbox): Promise<boolean> {
  const { status } = await sandbox.run(`((\${#processes[@]} > 3))`, {
    seconds: DEFAULT_SCRIPT_SECONDS,
  });
  return status === 0;
}

export interface Launched {
  /** Runs `FIRST_PROCESS` in the sandbox, and exits once nothing in it is left running. */
  readonly child: ChildProcessWithoutNullStreams;
  /** Made with the child, which may end before anyone else listens. */
  readonly exited: Promise<void>;
  kill(): Promise<void>;
}

/** Runs scripts in a sandbox, one at a time. After a stop it starts again, on the same files. */
export class Shell {
  private session: Promise<ShellSession> | undefined;
  private isClosed = false;

  constructor(
    private readonly launch: () => Promise<Launched>,
    private readonly preamble: string,
  ) {}

  async run(script: string, options: ScriptOptions): Promise<ScriptResult> {
    return (await this.ready()).run(this.preamble + script, options);
  }

  async ready(): Promise<ShellSession> {
    const known = await this.session;
    await known?.stopping;
    if (this.isClosed) throw new RiglineError("fault", "The sandbox is closed.");
    if (known && !known.stopping) return known;
    this.session = this.launch().then((launched) => new ShellSession(launched));
    const session = await this.session;
    const { status } = await session.run(":", { seconds: START_SECONDS });
    if (status === 0) return session;
    throw new RiglineError(
      "fault",
      `The sandbox did not start.${outputTail(session.startupErrors)}`,
    );
  }

  async close(): Promise<void> {
    this.isClosed = true;
    const session = await this.session?.catch(() => undefined);
    await session?.stop("ended");
  }
}

interface Running {
  readonly channel: number;
  take(chunk: Buffer): void;
  stopped(why: Stop): void;
}

class ShellSession {
  stopping: Promise<void> | undefined;
  /** The start of stderr, where a launcher says why it failed. */
  startupErrors = "";
  private running: Running | undefined;
  private bytesSinceRun = 0;

  constructor(private readonly launched: Launched) {
    const { child } = launched;
    child.stdin.on("error", () => {});
    child.on("error", (error) => {
      this.startupErrors += error.message;
    });
    child.stdout.on("data", (chunk) => this.hear(3, chunk));
    child.stderr.on("data", (chunk) => this.hear(4, chunk));
    void launched.exited.then(() => this.stop("ended"));
    child.stdin.write(`${LOOP}\0`);
  }

  run(
    script: string,
    { seconds, input = "", keepBytes, apart }: ScriptOptions,
  ): Promise<ScriptResult> {
    if (script.includes("\0")) throw new RiglineError("fault", "A script holds a NUL character.");
    const [mark, channel] = [randomUUID(), apart ? 4 : 3];
    const capture = new Capture(mark, keepBytes ?? KEPT_BYTES);
    return new Promise((resolve) => {
      const timer = setTimeout(() => void this.stop("time"), seconds * 1000);
      const end = (ending: Pick<ScriptResult, "status" | "stop">) => {
        clearTimeout(timer);
        this.running = undefined;
        resolve({ ...capture.finish(), ...ending });
      };
      if (this.stopping) return end({ stop: "ended" });
      this.bytesSinceRun = 0;
      this.running = {
        channel,
        take: (chunk) => {
          const status = capture.add(chunk);
          if (status !== undefined && !this.stopping) end({ status });
        },
        stopped: (stop) => end({ stop }),
      };
      const { stdin } = this.launched.child;
      stdin.write(`${[mark, Buffer.byteLength(input), channel, script].join("\0")}\0`);
      stdin.write(input);
    });
  }

  stop(why: Stop): Promise<void> {
    this.stopping ??= this.launched
      .kill()
      .then(() => this.launched.exited)
      .then(() => this.running?.stopped(why));
    return this.stopping;
  }

  private hear(channel: number, chunk: Buffer): void {
    if (channel === 4 && this.startupErrors.length < 2000)
      this.startupErrors += chunk.toString("utf8", 0, 2000);
    if (this.running?.channel === channel) this.running.take(chunk);
    this.bytesSinceRun += chunk.length;
    if (this.bytesSinceRun > MAX_SCRIPT_OUTPUT_BYTES) void this.stop("flood");
  }
}
