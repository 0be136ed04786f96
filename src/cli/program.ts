import { Command } from "commander";
import { VERSION } from "../wire/definitions.js";
import { COMMANDS } from "./commands/index.js";

const FIRST_STEPS = `
First steps:
  rigline doctor
  rigline init rig
  rigline rig rig.yaml

Run "rigline help COMMAND" for a command's options and examples.`;

/** Only the commands named in `wanted` are loaded. The rest are there to be listed and suggested. */
export async function buildProgram(wanted: readonly string[]): Promise<Command> {
  const program = new Command("rigline")
    .description("Train a policy on environments that adapt to it.")
    .version(VERSION)
    .exitOverride()
    .addHelpText("after", FIRST_STEPS);
  for (const { name, summary, json, examples } of COMMANDS) {
    const command = program.command(name);
    const file = `./commands/${name}.js`;
    if (wanted.includes(name)) (await import(file)).define(command);
    const typed = examples.map((example) => `  rigline ${name} ${example}`.trimEnd());
    command
      .summary(summary)
      .option("--json", `print ${json}`)
      .showHelpAfterError(`Run "rigline help ${name}" for its options and examples.`)
      .addHelpText("after", ["", "Examples:", ...typed].join("\n"));
  }
  return program;
}

/** The command that these arguments run, or ask for help on. The program's own flags take no value. */
export function commandIn(args: readonly string[]): string[] {
  return args.filter((word) => !word.startsWith("-") && word !== "help").slice(0, 1);
}
