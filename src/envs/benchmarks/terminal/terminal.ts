import { z } from "zod";
import type { StepResult } from "../../single/interface.js";
import {
  howItEnded,
  quote,
  type Sandbox,
  type ScriptOptions,
  type ScriptResult,
} from "./sandbox.js";
import { MAX_COMMAND_SECONDS, type TerminalCall } from "./tools.js";

/** The env_kwargs of every terminal environment. */
export const terminalKwargs = {
  step_limit: z.int().min(1).default(250),
  command_timeout: z.number().positive().max(MAX_COMMAND_SECONDS).default(120),
  output_limit: z.int().min(100).max(1_000_000).default(16_000),
  // Time-outs are by the clock, so a crowded machine would lower scores.
  rollout_lanes: z.int().min(1).default(4),
};

export type TerminalLimits = z.output<z.ZodObject<typeof terminalKwargs>>;
export type TerminalStep = StepResult<{
  readonly text: string;
  readonly data: { exit_code: number | null };
}>;

type Arguments<Name> = Extract<TerminalCall, { name: Name }>["arguments"];

const MAX_EDITED_BYTES = 4 * 2 ** 20;
/** It is in memory, so a shell that restarts starts afresh. */
const STATE = "/dev/shm/.shell";
const IN_CURRENT_FOLDER = `eval "$(tail -n 1 ${STATE} 2>/dev/null)" 2>/dev/null\n`;
const SAVE_STATE = `{ set +ex; declare -f; export -p; printf 'cd %q\\n' "$PWD"; } >${STATE} 2>/dev/null`;
const RESTARTED = "Every process was stopped and the shell has restarted. Files are as they were.";

/** The agent's tools on one sandbox. All of them work from inside it. */
export class Terminal {
  /** Counts the calls that may have changed something. */
  changes = 0;

  constructor(
    private readonly sandbox: Sandbox,
    private readonly limits: TerminalLimits,
    /** Runs before the first command of each new shell. */
    private readonly greeting = ":",
  ) {}

  async use(
    call: Exclude<TerminalCall, { name: "submit" }>,
    secondsLeft: number,
  ): Promise<TerminalStep> {
    const asked = call.name === "bash" ? call.arguments.timeout : undefined;
    const seconds = Math.min(asked ?? this.limits.command_timeout, secondsLeft);
    if (call.name !== "view") this.changes++;
    if (call.name === "bash") return this.bash(call.arguments.command, seconds);
    if (call.arguments.path.includes("\0")) return refusal("A path cannot hold a NUL character.");
    if (call.name === "view") return this.view(call.arguments, seconds);
    if (call.name === "edit") return this.edit(call.arguments, seconds);
    return this.write(call.arguments.path, call.arguments.content, seconds, "Wrote");
  }

  /** Forgets the current folder and the variables. */
  async freshShell(): Promise<void> {
    await this.sandbox.run(`rm -rf ${STATE}`, { seconds: this.limits.command_timeout });
  }

  private async bash(command: string, seconds: number): Promise<TerminalStep> {
    // One line, so that bash's messages count lines from the command's first.
    const script = [
      "__command=$(cat); exec </dev/null",
      `{ if [ -f ${STATE} ]; then . ${STATE}; else ${this.greeting}; fi; } >/dev/null 2>&1`,
      `trap ${quote(`{ ${SAVE_STATE}; } 2>/dev/null`)} EXIT`,
      'eval "$__command"',
    ].join("; ");
    const ran = await this.sandbox.run(`exec bash -c ${quote(script)} bash`, {
      seconds,
      input: command,
      keepBytes: this.limits.output_limit,
    });
    const ending = ran.status === 0 ? "" : `[${endingOf(ran, seconds)}]`;
    const text = [ran.output.toString().trimEnd(), ending].filter(Boolean).join("\n");
    return answer(text || "[The command printed nothing.]", ran.status);
  }

  private async view({ path, start_line = 1, end_line }: Arguments<"view">, seconds: number) {
    if (end_line !== undefined && end_line < start_line)
      return refusal("end_line is before start_line.");
    const lines = `${BigInt(start_line)},${end_line === undefined ? "$" : BigInt(end_line)}p`;
    const script = `if [ -d "$path" ]; then ls -Ap -- "$path"; exit; fi
      ${REQUIRE_FILE}; set -o pipefail; cat -n <"$path" | sed -n '${lines}'`;
    const ran = await this.onPath(path, script, { seconds, keepBytes: this.limits.output_limit });
    if (ran.status !== 0) return failure(ran, seconds);
    return answer(ran.output.toString().trimEnd() || "[There is nothing to show.]");
  }

  private async edit({ path, old, new: fresh }: Arguments<"edit">, seconds: number) {
    const reading = `${REQUIRE_FILE}; cat <"$path"`;
    const read = await this.onPath(path, reading, { seconds, keepBytes: MAX_EDITED_BYTES });
    if (read.status !== 0) return failure(read, seconds);
    if (read.isCut) return refusal(`${path} is too large for this tool. Use bash.`);
    const { output: bytes } = read;
    const at = bytes.indexOf(old);
    if (at < 0) return refusal(`${path} does not hold that text.`);
    if (bytes.includes(old, at + 1))
      return refusal(`${path} holds that text more than once. Include more of what is around it.`);
    const after = bytes.subarray(at + Buffer.byteLength(old));
    const edited = Buffer.concat([bytes.subarray(0, at), Buffer.from(fresh), after]);
    return this.write(path, edited, seconds, "Edited");
  }

  private async write(path: string, input: string | Buffer, seconds: number, did: string) {
    const script = `if [ -e "$path" ]; then ${REQUIRE_FILE}; fi
      mkdir -p -- "$(dirname -- "$path")" && tee -- "$path" >/dev/null`;
    const ran = await this.onPath(path, script, { seconds, input });
    return ran.status === 0 ? answer(`${did} ${path}.`) : failure(ran, seconds);
  }

  private onPath(path: string, script: string, options: ScriptOptions): Promise<ScriptResult> {
    const whole = `${IN_CURRENT_FOLDER}path=${quote(path)}\n${script}`;
    return this.sandbox.run(whole, { ...options, apart: true });
  }
}

const REQUIRE_FILE = `[ -f "$path" ] || { echo "There is no plain file $path."; exit 1; }`;

function endingOf(ran: ScriptResult, seconds: number): string {
  return `The command ${howItEnded(ran, seconds)}.${ran.stop ? ` ${RESTARTED}` : ""}`;
}

function failure(ran: ScriptResult, seconds: number): TerminalStep {
  return refusal(ran.stop ? endingOf(ran, seconds) : ran.output.toString().trim().slice(0, 2000));
}

export function answer(text: string, status?: number): TerminalStep {
  return { observation: { text, data: { exit_code: status ?? null } } };
}

export function refusal(text: string): TerminalStep {
  return { ...answer(text), invalid: true };
}
