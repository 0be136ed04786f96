import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import type { Readable } from "node:stream";
import { RiglineError, tryOrUndefined, unavailable } from "../../../../core/errors.js";
import { exitOf, findProgram, runProgram } from "../programs.js";
import { outputTail } from "../sandbox.js";
import type { Launched } from "../shell.js";
import { RUNNER } from "./box.js";

export interface Tools {
  readonly bwrap: string;
  readonly nsenter: string;
  /** Bubblewrap 0.8 and later can. */
  readonly barsUserNamespaces: boolean;
}

/** The read-only folders come first, so that an agent cannot shadow a program that tests run. */
export const BASE_VARIABLES = {
  PATH: "/usr/sbin:/usr/bin:/sbin:/bin:/usr/local/sbin:/usr/local/bin",
  HOME: "/root",
  LANG: "C.UTF-8",
};

/** Nothing of the server's variables or working folder goes along. */
export const AS_RUNNER = { ...RUNNER, env: BASE_VARIABLES, cwd: "/" };

const AS_ROOT = ["--unshare-user", "--uid", "0", "--gid", "0", "--die-with-parent"];

export async function findTools(): Promise<Tools> {
  const [bwrap, nsenter] = [findProgram("bwrap"), findProgram("nsenter")];
  if (!bwrap || !nsenter) {
    const missing = bwrap ? '"nsenter", of util-linux,' : '"bwrap"';
    throw unavailable(`${missing} is not on the PATH.`);
  }
  const help = await runProgram('"bwrap --help"', [bwrap, "--help"], AS_RUNNER);
  if (!help.includes("--bind-fd")) {
    const fix = "Install your system's update of it, or version 0.10 or later.";
    throw unavailable(`${bwrap} has no --bind-fd. ${fix}`);
  }
  return { bwrap, nsenter, barsUserNamespaces: help.includes("--disable-userns") };
}

/** All but the network and the files. The one capability lets root ignore its own files' modes. */
export function confinement({ barsUserNamespaces }: Tools): string[] {
  return [
    ...[...AS_ROOT, ...(barsUserNamespaces ? ["--disable-userns"] : [])],
    ...["--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try"],
    ...["--hostname", "sandbox", "--new-session", "--as-pid-1"],
    ...["--cap-drop", "ALL", "--cap-add", "CAP_DAC_OVERRIDE"],
  ];
}

/** A network with only loopback, which a sandbox shares with its forks. */
export interface Loopback {
  /** What goes before a command that is to run in it. */
  readonly entering: readonly string[];
  close(): Promise<void>;
}

export async function openLoopback({ bwrap, nsenter }: Tools): Promise<Loopback> {
  const holding = [...AS_ROOT, "--unshare-net", "--ro-bind", "/", "/", "cat"];
  const { child, exited, info, kill } = launch([bwrap], holding);
  let complaint = "";
  child.stderr.on("data", (chunk) => {
    complaint += chunk;
  });
  const echoed = new Promise((done) => child.stdout.once("data", () => done(true)));
  child.stdin.on("error", () => {}).write("\n");
  if (!(await Promise.race([echoed, exited])))
    throw new RiglineError("fault", `"bwrap" did not start.${outputTail(complaint)}`);
  const pid = String((await info)?.pid);
  return {
    entering: [nsenter, "--target", pid, "--user", "--net", "--preserve-credentials"],
    close: () => kill().then(() => exited),
  };
}

/** What bubblewrap says of the sandbox's first process. */
export interface SandboxInfo {
  readonly pid: number;
  readonly mountNamespace: string | undefined;
}

export const FIRST_PASSED_FD = 4;

/** Starts bubblewrap, which is the last word of `command`, and passes it these descriptors. */
export function launch(
  [program = "", ...command]: readonly string[],
  args: readonly string[],
  passed: readonly number[] = [],
): Launched & { readonly info: Promise<SandboxInfo | undefined> } {
  const child = spawn(program, [...command, "--info-fd", "3", ...args], {
    ...AS_RUNNER,
    stdio: ["pipe", "pipe", "pipe", "pipe", ...passed],
    detached: true,
  }) as ChildProcessWithoutNullStreams;
  const exited = exitOf(child);
  const info = new Promise<SandboxInfo | undefined>((done) => {
    let text = "";
    (child.stdio[3] as Readable | undefined)?.on("data", (chunk) => {
      text += chunk;
      const field = (name: string) => new RegExp(`"${name}": (\\d+)`).exec(text)?.[1];
      if (text.includes("}"))
        done({ pid: Number(field("child-pid")), mountNamespace: field("mnt-namespace") });
    });
    void exited.then(() => done(undefined));
  });
  // Bubblewrap outlasts its first process, which outlasts all the others.
  const kill = async () => {
    const first = (await info)?.pid;
    if (first === undefined || child.exitCode !== null || child.signalCode !== null) return;
    // It may have just ended by itself.
    tryOrUndefined(() => process.kill(first, "SIGKILL"));
  };
  return { child, exited, info, kill };
}
