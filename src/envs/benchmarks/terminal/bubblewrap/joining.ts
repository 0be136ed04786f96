// A sandbox that shares another's processes, and so ends with it, but has mounts of its own.
import { type FileHandle, open, readdir, readlink } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";
import type { Launched } from "../shell.js";
import { FIRST_PASSED_FD, launch } from "./launcher.js";

const MAX_KILL_ROUNDS = 200;

export interface Joining {
  /** The host's number for the other sandbox's first process. */
  readonly pid: number;
  readonly capability: string;
  /** Mounted after `before`, and ahead of `after`. */
  readonly files: readonly { readonly path: string; readonly handle: FileHandle }[];
}

export async function launchJoined(
  command: readonly string[],
  { before, after }: Record<"before" | "after", readonly string[]>,
  { pid, capability, files }: Joining,
): Promise<Launched> {
  const users = await open(`/proc/${pid}/ns/user`);
  try {
    // While it is open, its number cannot pass to another namespace.
    const processes = await open(`/proc/${pid}/ns/pid`);
    const fd = (index: number) => String(FIRST_PASSED_FD + index);
    const launched = launch(
      command,
      [
        ...["--userns2", fd(0), "--pidns", fd(1), "--unshare-ipc", "--unshare-uts"],
        ...["--unshare-cgroup-try", "--hostname", "sandbox", "--new-session"],
        ...["--cap-drop", "ALL", "--cap-add", "CAP_DAC_OVERRIDE", "--cap-add", capability],
        ...before,
        ...files.flatMap(({ path }, index) => ["--bind-fd", fd(2 + index), path]),
        ...after,
      ],
      [users, processes, ...files.map(({ handle }) => handle)].map((handle) => handle.fd),
    );
    const { child, exited } = launched;
    const killAll = async () => {
      await launched.kill();
      const { ino } = await processes.stat();
      await killProcessesIn(`pid:[${ino}]`, `mnt:[${(await launched.info)?.mountNamespace}]`);
      await processes.close();
      for (const stream of child.stdio) stream?.destroy();
    };
    let killing: Promise<void> | undefined;
    const kill = () => {
      killing ??= killAll();
      return killing;
    };
    child.once("exit", () => void kill());
    return { child, exited, kill };
  } finally {
    await users.close();
  }
}

/** They do not end with their first process, as those in a namespace of their own would. */
async function killProcessesIn(pidNamespace: string, mountNamespace: string): Promise<void> {
  const killIfInside = async (pid: string) => {
    if ((await readlink(`/proc/${pid}/ns/mnt`)) !== mountNamespace) return false;
    if ((await readlink(`/proc/${pid}/ns/pid`)) !== pidNamespace) return false;
    return process.kill(Number(pid), "SIGKILL");
  };
  for (let round = 0; round < MAX_KILL_ROUNDS; round++) {
    const pids = (await readdir("/proc")).filter((name) => /^\d+$/.test(name));
    const killed = await Promise.all(pids.map((pid) => killIfInside(pid).catch(() => false)));
    if (!killed.includes(true)) return;
    await sleep(round);
  }
}
