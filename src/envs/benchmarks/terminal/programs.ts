// Programs of the host, such as those that set sandboxes up. No argument is one that an agent wrote.
import { type ChildProcess, type ExecFileOptions, execFile, spawn } from "node:child_process";
import { accessSync, constants } from "node:fs";
import { delimiter, resolve } from "node:path";
import { RiglineError } from "../../../core/errors.js";
import { DEFAULT_SCRIPT_SECONDS, outputTail } from "./sandbox.js";

const MAX_OUTPUT_BYTES = 2 ** 31 - 1;

export interface ProgramOptions extends Pick<ExecFileOptions, "env" | "uid" | "gid" | "cwd"> {
  readonly seconds?: number;
  readonly input?: string;
}

export function findProgram(name: string): string | undefined {
  const folders = (process.env.PATH ?? "").split(delimiter).filter(Boolean);
  return folders
    .map((folder) => resolve(folder, name))
    .find((path) => {
      try {
        accessSync(path, constants.X_OK);
        return true;
      } catch {
        return false;
      }
    });
}

/** Gives its stdout. A failure is a fault, in which `what` names the work. */
export function runProgram(
  what: string,
  [program = "", ...args]: readonly string[],
  { seconds = DEFAULT_SCRIPT_SECONDS, input, ...options }: ProgramOptions = {},
): Promise<Buffer> {
  const limits = { timeout: Math.ceil(seconds * 1000), maxBuffer: MAX_OUTPUT_BYTES };
  return new Promise((done, fail) => {
    const child = execFile(
      program,
      args,
      { ...options, ...limits, killSignal: "SIGKILL", encoding: "buffer" },
      (error, stdout, stderr) => {
        if (!error) return done(stdout);
        const why = typeof error.code === "string" ? `failed: ${error.message}` : "failed";
        const how = error.killed ? `did not end within ${seconds} s` : why;
        fail(new RiglineError("fault", `${what} ${how}.${outputTail(stderr)}`));
      },
    );
    child.stdin?.on("error", () => {}).end(input);
  });
}

export function exitOf(child: ChildProcess): Promise<void> {
  return new Promise((done) => child.once("close", () => done()).once("error", () => done()));
}

/** Runs a clean-up script when the returned function is called, or when this process dies. */
export function cleanUpLater(script: string, ...args: readonly string[]): () => Promise<void> {
  const child = spawn("/bin/sh", ["-c", `read -r _; ${script}`, "sh", ...args], {
    stdio: ["pipe", "ignore", "ignore"],
    detached: true,
  });
  const exited = exitOf(child);
  return () => {
    child.stdin?.on("error", () => {}).end();
    return exited;
  };
}

/** Sandboxes that must end with their back end. */
export class OpenSandboxes {
  private readonly open = new Set<{ close(): Promise<void> }>();
  private isClosed = false;

  requireOpen(): void {
    if (this.isClosed) throw new RiglineError("fault", "The environment is closed.");
  }

  /** Starts the sandbox, and closes it if that fails. */
  async admit<T extends { close(): Promise<void> }>(
    sandbox: T,
    start: () => Promise<unknown>,
  ): Promise<T> {
    this.open.add(sandbox);
    try {
      this.requireOpen();
      await start();
      return sandbox;
    } catch (error) {
      await sandbox.close();
      throw error;
    }
  }

  forget(sandbox: { close(): Promise<void> }): void {
    this.open.delete(sandbox);
  }

  async close(): Promise<void> {
    this.isClosed = true;
    await Promise.allSettled([...this.open].map((sandbox) => sandbox.close()));
  }
}
