import { lstatSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { Argument, type Command } from "commander";
import { RiglineError } from "../../core/errors.js";
import { checkOutput } from "../../store/output.js";
import { writing } from "../files.js";
import { TEMPLATES } from "../init-templates.js";
import { type JsonFlag, printResult } from "../output.js";
import { quoted } from "../shell.js";

export function addInit(program: Command): void {
  const kind = new Argument("[kind]", "the command that it is for");
  program
    .command("init")
    .description("write a commented config that runs as it is, with no key; it replaces no file")
    .addArgument(kind.choices(Object.keys(TEMPLATES)).default("serve"))
    .argument("[file]", "where to write it (default: KIND.yaml)")
    .action(init);
}

function init(kind: keyof typeof TEMPLATES, given: string | undefined, flags: JsonFlag): void {
  const file = given ?? `${kind}.yaml`;
  const { text, command } = TEMPLATES[kind];
  const run = `rigline ${command} ${quoted(file)}`;
  writing(file, () => {
    if (lstatSync(file, { throwIfNoEntry: false })) {
      const fix = `Name another file: rigline init ${kind} FILE`;
      throw new RiglineError("conflict", `${file} exists already, and stays as it is. ${fix}`);
    }
    const target = checkOutput(file);
    mkdirSync(dirname(target), { recursive: true });
    writeFileSync(target, text, { flag: "wx" });
  });
  printResult(flags, { kind, file, run }, `Wrote ${file}. Run it with: ${run}`);
}
