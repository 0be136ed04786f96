import { Command } from "commander";
import { VERSION } from "../wire/definitions.js";
import { COMMANDS } from "./commands.js";

/** Only the commands named in `wanted` are loaded. The rest are there to be listed and suggested. */
export async function buildProgram(wanted: readonly string[]): Promise<Command> {
  const program = new Command("rigline")
    .description("Train a policy on environments that adapt to it.")
    .version(VERSION);
  for (const { name, summary, load } of COMMANDS) {
    if (wanted.includes(name)) (await load())(program);
    else program.command(name);
    program.commands.at(-1)?.summary(summary);
  }
  return program;
}

/** The command that these arguments run, or ask for help on. The program's own flags take no value. */
export function commandIn(args: readonly string[]): string[] {
  return args.filter((word) => !word.startsWith("-") && word !== "help").slice(0, 1);
}
