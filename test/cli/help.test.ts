import { expect, test } from "vitest";
import { COMMANDS } from "../../src/cli/commands/index.js";
import { buildProgram } from "../../src/cli/program.js";

const EXAMPLES = COMMANDS.flatMap(({ name, examples }) => examples.map((each) => [name, each]));

test.each(EXAMPLES)("rigline %s %s is in the help, and is understood", async (name, example) => {
  const program = await buildProgram([name]);
  const command = program.commands.find((each) => each.name() === name);
  let [help, hasRun] = ["", false];
  command.configureOutput({ writeOut: (text) => (help += text) }).outputHelp();
  expect(help).toContain(`\n  rigline ${name} ${example}`.trimEnd());
  const words = (example.match(/"[^"]*"|\S+/g) ?? []).map((word) => word.replaceAll('"', ""));
  // Once its flags are read, a command goes on to read the files that they name.
  command.action(() => {
    hasRun = true;
  });
  await program.parseAsync([name, ...words], { from: "user" }).catch((error) => {
    hasRun = error.code === "not_found";
  });
  expect(hasRun).toBe(true);
});
