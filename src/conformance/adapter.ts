import { type ChildProcessByStdio, spawn } from "node:child_process";
import { createInterface } from "node:readline";
import type { Readable, Writable } from "node:stream";
import { within } from "../core/deadlines.js";
import { type RiglineError, unavailable } from "../core/errors.js";
import { type JsonObject, parseObject, stringifyJson } from "../core/json.js";
import { shorten } from "../util/text.js";

const MS_TO_EXIT = 2000;

/** The program under test. It reads a request from each line, and writes an answer on one. */
export class AdapterProcess {
  private readonly child: ChildProcessByStdio<Writable, Readable, Readable>;
  private readonly lines: AsyncIterator<string>;
  private readonly exited: Promise<string>;
  /** It may owe an answer, so it can be asked no more. */
  isLost = false;

  constructor(
    private readonly command: readonly string[],
    private readonly seconds: number,
  ) {
    const [program = "", ...args] = command;
    this.child = spawn(program, args);
    this.child.stderr.setEncoding("utf8").on("data", (text) => process.stderr.write(text));
    this.child.stdin.on("error", () => {});
    this.lines = createInterface(this.child.stdout)[Symbol.asyncIterator]();
    this.exited = new Promise((resolve) => {
      this.child.on("error", (error) => resolve(`cannot be run: ${error.message}`));
      this.child.on("exit", (status, signal) => resolve(`exited with ${signal ?? status}`));
    });
  }

  async ask(request: JsonObject): Promise<JsonObject> {
    this.child.stdin.write(`${stringifyJson(request)}\n`);
    const line = await within(this.seconds * 1000, this.lines.next());
    if (!line) throw this.lose(`did not answer within ${this.seconds} s`);
    if (line.done) throw this.lose((await within(MS_TO_EXIT, this.exited)) ?? "closed its stdout");
    try {
      return parseObject(line.value.trim() || "null");
    } catch {
      throw this.lose(`wrote ${shorten(JSON.stringify(line.value))}, which is not a JSON object`);
    }
  }

  async close(): Promise<void> {
    this.child.stdin.end();
    if (!(await within(MS_TO_EXIT, this.exited))) this.child.kill("SIGKILL");
    this.child.stdout.destroy();
    this.child.stderr.destroy();
  }

  private lose(what: string): RiglineError {
    this.isLost = true;
    return unavailable(`The adapter (${this.command[0]}) ${what}.`);
  }
}
