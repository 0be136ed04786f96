import { spawn } from "node:child_process";
import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { unavailable } from "../../../core/errors.js";
import { readResult, type TrialResult } from "./results.js";

export interface HarborJob {
  /** The program, and all of its arguments. */
  readonly command: readonly string[];
  /** Where it runs, and finds the classes that the config names. */
  readonly home: string;
  /** Where it will put a folder for each trial. */
  readonly folder: string;
  readonly variables: Readonly<Record<string, string>>;
  readonly signal: AbortSignal;
  onTrial(result: TrialResult, folder: string): Promise<void>;
}

const POLL_MS = 500;
/** For Harbor to take down its sandboxes, which may be paid for by the minute. */
const GRACE_MS = 30_000;
const KEPT_OUTPUT = 2000;

function start({ command: [program = "", ...args], home, variables }: HarborJob) {
  // A private server's own PYTHONPATH is its client's whole import path, which breaks another Python.
  const env = { ...process.env, ...variables, PYTHONPATH: home, NO_COLOR: "1" };
  const child = spawn(program, args, { cwd: home, env, stdio: ["ignore", "pipe", "pipe"] });
  let output = "";
  for (const stream of [child.stdout, child.stderr]) {
    stream.setEncoding("utf8").on("data", (text) => {
      output = (output + text).slice(-KEPT_OUTPUT);
    });
  }
  const ended = new Promise<string>((resolve) => {
    child.on("error", ({ message }) =>
      resolve(`could not start (${message}). Install Harbor, or set the agent's command.`),
    );
    child.on("exit", async (code, signal) => {
      // Its last words may still be in the pipe, which a process that it left behind can hold open.
      await Promise.race([new Promise((closed) => child.on("close", closed)), sleep(POLL_MS)]);
      resolve(`ended with ${code ?? signal} and no trial's result:\n${output.trim()}`);
    });
  });
  const stop = async () => {
    if (!child.pid || !child.kill("SIGTERM")) return;
    const timer = setTimeout(() => child.kill("SIGKILL"), GRACE_MS);
    await ended;
    clearTimeout(timer);
  };
  return { ended, stop };
}

/** Passes on each trial as it ends, so that a run that is killed keeps those. */
export async function runJob(job: HarborJob): Promise<void> {
  const { ended, stop } = start(job);
  const seen = new Set<string>();
  let ending: string | undefined;
  try {
    while (ending === undefined) {
      ending = await Promise.race([ended, sleep(POLL_MS, undefined)]);
      if (job.signal.aborted) return;
      for (const name of await readdir(job.folder).catch(() => [])) {
        const result = seen.has(name) ? undefined : await readResult(join(job.folder, name));
        if (!result) continue;
        seen.add(name);
        await job.onTrial(result, join(job.folder, name));
      }
    }
  } finally {
    if (ending === undefined) await stop();
  }
  if (seen.size === 0) throw unavailable(`${job.command[0]} ${ending}`);
}
