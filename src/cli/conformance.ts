import type { Command } from "commander";
import { loadCases } from "../conformance/cases.js";
import { runCases } from "../conformance/run.js";
import { RiglineError } from "../core/errors.js";
import { parseCount } from "./environment-options.js";
import { print } from "./output.js";

const LONGEST_TIMEOUT_SECONDS = 24 * 60 * 60;

export function addConformance(program: Command): void {
  program
    .command("conformance")
    .description("test a client against a real server, through its adapter program")
    .usage("[options] -- COMMAND...")
    .argument("<command...>", "the adapter, and its arguments")
    .option("--only <text>", "run the rules that contain this text")
    .option("--timeout <seconds>", "how long each answer may take", parseCount, 60)
    .action(conformance);
}

async function conformance(command: string[], flags: { only?: string; timeout: number }) {
  const cases = (await loadCases()).filter(({ rule }) => rule.includes(flags.only ?? ""));
  if (cases.length === 0) {
    throw new RiglineError("invalid_argument", `No rule contains "${flags.only}".`);
  }
  const seconds = Math.min(flags.timeout, LONGEST_TIMEOUT_SECONDS);
  const counts = { pass: 0, fail: 0, skip: 0 };
  for await (const { rule, outcome, why } of runCases(cases, command, seconds)) {
    counts[outcome]++;
    print(`${outcome === "fail" ? "FAIL" : outcome}  ${rule}`);
    if (why) print(why.replace(/^/gm, "        "));
  }
  print(`\n${counts.pass} passed, ${counts.fail} failed, ${counts.skip} skipped`);
  if (counts.fail > 0) process.exitCode = 1;
}
