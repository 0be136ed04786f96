// docs/cli.md ends with a reference that is made from the commands themselves.
// After changing a flag, run: npx vitest run test/cli/reference.test.ts -u
import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { COMMANDS } from "../../src/cli/commands/index.js";
import { buildProgram } from "../../src/cli/program.js";

const HEADING = "\n## Commands\n";
const NAMES = COMMANDS.map(({ name }) => name);

const sentence = (text) => text[0].toUpperCase() + text.slice(1);
const cell = (text) => text.replaceAll("|", "\\|").replace(/(?<![`\w])--[a-z-]+/g, "`$&`");

function sectionOf(command, { name, examples }) {
  const help = command.createHelp();
  const row = (term, text) => `| \`${term}\` | ${cell(sentence(text))} |`;
  const flags = help.visibleOptions(command).filter(({ long }) => long !== "--help");
  return [
    `### ${name}\n`,
    `\`${help.commandUsage(command)}\`\n`,
    `${sentence(command.description())}.\n`,
    "| Argument or flag | Meaning |\n|---|---|",
    ...command.registeredArguments.map((each) => row(each.name(), help.argumentDescription(each))),
    ...flags.map((each) =>
      row(each.flags, `${each.mandatory ? "required: " : ""}${help.optionDescription(each)}`),
    ),
    "\n```sh",
    ...examples.map((example) => `rigline ${name} ${example}`.trimEnd()),
    "```\n",
  ].join("\n");
}

test("the manual has every command, argument and flag", async () => {
  const { commands } = await buildProgram(NAMES);
  const [written] = readFileSync("docs/cli.md", "utf8").split(HEADING);
  const rows = COMMANDS.map(
    ({ name, summary }) => `| [\`${name}\`](#${name}) | ${sentence(summary)} |`,
  );
  const sections = commands.map((command, index) => sectionOf(command, COMMANDS[index]));
  const page = [written + HEADING, "| Command | Does |\n|---|---|", ...rows, "", ...sections];
  await expect(page.join("\n")).toMatchFileSnapshot("../../docs/cli.md");
});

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
