import { type ChildProcess, spawn } from "node:child_process";
import { mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import {
  type JSONRPCMessage,
  ReadBuffer,
  serializeMessage,
  type Transport,
} from "@modelcontextprotocol/client";
import { within } from "../../core/deadlines.js";
import { messageOf, tryOrUndefined } from "../../core/errors.js";
import { FaultError } from "../../core/frame.js";
import { shorten } from "../../util/text.js";
import { cleanUpLater } from "../benchmarks/terminal/programs.js";
import { outputTail } from "../benchmarks/terminal/sandbox.js";

/** How long a server may take to leave once its input has ended. */
const GRACE_MS = 1000;
const KEPT_OUTPUT_BYTES = 4000;
const CLEAN_UP = '[ -z "$2" ] || kill -s KILL -- "-$2"; rm -rf -- "$1"';

/**
 * An MCP server on standard input and output, in a new folder. The SDK's own transport ends only the
 * first process, which is often just a launcher such as npx, and does not say how that ended.
 */
export class ServerProcess implements Transport {
  onmessage?: Transport["onmessage"];
  onclose?: Transport["onclose"];
  readonly folder = mkdtempSync(join(tmpdir(), "rigline-mcp-"));
  /** Set once the server can answer no more. */
  failure: FaultError | undefined;
  private readonly child: ChildProcess;
  private readonly cleanUp: () => Promise<void>;
  private readonly ended: Promise<void>;
  private output = Buffer.alloc(0);

  constructor([program = "", ...args]: readonly string[], env: NodeJS.ProcessEnv) {
    // A process group of its own, which holds whatever it starts.
    const child = spawn(program, args, { cwd: this.folder, env, detached: true });
    this.child = child;
    this.cleanUp = cleanUpLater(CLEAN_UP, this.folder, String(child.pid ?? ""));
    // A broken pipe means that the process has ended, which is reported below.
    child.stdin?.on("error", () => {});
    child.stderr?.on("data", (chunk: Buffer) => {
      this.output = Buffer.concat([this.output, chunk]).subarray(-KEPT_OUTPUT_BYTES);
    });
    this.ended = new Promise<string>((resolve) => {
      child.on("error", (error) => resolve(`could not start: ${error.message}`));
      child.on("exit", (code, signal) =>
        resolve(signal ? `was killed by ${signal}` : `exited with code ${code}`),
      );
    }).then((how) => this.end(how));
  }

  async start(): Promise<void> {
    const buffer = new ReadBuffer();
    this.child.stdout?.on("data", (chunk: Buffer) => {
      try {
        buffer.append(chunk);
        for (;;) {
          // A line that is no message, such as one of a log, is skipped.
          const next = tryOrUndefined(() => buffer.readMessage());
          if (next === null) break;
          if (next) this.onmessage?.(next);
        }
      } catch (error) {
        const why = shorten(messageOf(error), 300);
        this.failure ??= new FaultError("error", `The MCP server's output is unreadable: ${why}`);
        void this.cleanUp();
      }
    });
  }

  async send(message: JSONRPCMessage): Promise<void> {
    if (this.failure) throw this.failure;
    this.child.stdin?.write(serializeMessage(message));
  }

  async close(): Promise<void> {
    this.child.stdin?.end();
    await within(GRACE_MS, this.ended);
    await this.cleanUp();
    await this.ended;
  }

  private async end(how: string): Promise<void> {
    await this.cleanUp();
    // As for a worker, a replay tells whether the agent's calls caused this or an outage did.
    this.failure ??= new FaultError("crash", `The MCP server ${how}.${outputTail(this.output)}`);
    this.child.stdout?.destroy();
    this.child.stderr?.destroy();
    this.onclose?.();
  }
}
