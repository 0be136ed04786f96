import type { JsonObject } from "../../../core/json.js";
import type { AgentAction, ToolDeclaration } from "../../single/interface.js";

export const MAX_COMMAND_SECONDS = 4 * 60 * 60;

export type TerminalCall =
  | { name: "bash"; arguments: { command: string; timeout?: number } }
  | { name: "view"; arguments: { path: string; start_line?: number; end_line?: number } }
  | { name: "write"; arguments: { path: string; content: string } }
  | { name: "edit"; arguments: { path: string; old: string; new: string } }
  | { name: "submit"; arguments: JsonObject };

const text = (description: string) => ({ type: "string", description });
const line = (description: string) => ({ type: "integer", minimum: 1, description });
const path = { ...text("Absolute, or from the shell's current folder."), minLength: 1 };

function taking(needed: JsonObject, optional: JsonObject = {}): JsonObject {
  const properties = { ...needed, ...optional };
  return { type: "object", properties, required: Object.keys(needed), additionalProperties: false };
}

export const TOOLS: readonly ToolDeclaration[] = [
  {
    name: "bash",
    description:
      "Runs a bash command, with no input and no terminal. The current folder, exported " +
      "variables, functions and background processes last until the next command.",
    parameters: taking(
      { command: text("The command, of one line or many.") },
      {
        timeout: {
          type: "number",
          exclusiveMinimum: 0,
          maximum: MAX_COMMAND_SECONDS,
          description: "Seconds to wait, for a slow command.",
        },
      },
    ),
  },
  {
    name: "view",
    description: "Shows a file with line numbers, or lists a folder.",
    parameters: taking(
      { path },
      { start_line: line("The first line to show."), end_line: line("The last line to show.") },
    ),
  },
  {
    name: "write",
    description: "Creates or replaces a file, and any folders above it.",
    parameters: taking({ path, content: text("The whole file.") }),
  },
  {
    name: "edit",
    description: "Replaces a text that occurs exactly once in a file.",
    parameters: taking({
      path,
      old: { ...text("The text to replace, with its exact spacing."), minLength: 1 },
      new: text("What to put in its place."),
    }),
  },
  { name: "submit", description: "Hands the work in to be graded. It cannot be taken back." },
];

export const SUBMIT = { name: "submit", arguments: {} };

export const TEXT_HELP =
  'Without tool calls, write "bash COMMAND", "view PATH", or "submit" when you are done.';

/** Text must start with its tool's name, or it would get past a Contract that blocks the tool. */
export function callOf(action: AgentAction): TerminalCall | undefined {
  if (typeof action !== "string") return action as TerminalCall;
  const [, word = "", rest = ""] = /^(\S*)\s*(.*)$/s.exec(action.trim()) ?? [];
  const name = word.toLowerCase();
  if (rest === "") return name === "submit" ? { name, arguments: {} } : undefined;
  if (name === "bash") return { name, arguments: { command: rest } };
  return name === "view" ? { name, arguments: { path: rest } } : undefined;
}

export function bash(command: string, timeout?: number): JsonObject {
  return { name: "bash", arguments: { command, ...(timeout !== undefined && { timeout }) } };
}
