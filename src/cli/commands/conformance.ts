import type { Command } from "commander";
import { loadCases } from "../../conformance/cases.js";
import { runCases } from "../../conformance/run.js";
import { invalid } from "../../core/errors.js";
import { parseCount } from "../options/environment.js";
import { type JsonFlag, print, printResult, withProgress } from "../output.js";

interface Flags extends JsonFlag {
  readonly only?: string;
  readonly timeout: number;
}

const MAX_TIMEOUT_SECONDS = 24 * 60 * 60;

export function define(command: Command): void {
  command
    .description("test a client library against the protocol's rules, on a real server")
    .usage("[options] -- COMMAND...")
    .argument("<command...>", "the adapter program that drives the client, and its arguments")
    .option("--only <text>", "run only the rules that contain this text")
    .option(
      "--timeout <seconds>",
      "how long to wait for each of the adapter's answers",
      parseCount,
      60,
    )
    .action(conformance);
}

async function conformance(command: string[], flags: Flags) {
  const cases = (await loadCases()).filter(({ rule }) => rule.includes(flags.only ?? ""));
  if (cases.length === 0) {
    throw invalid(`No rule contains "${flags.only}".`);
  }
  const seconds = Math.min(flags.timeout, MAX_TIMEOUT_SECONDS);
  const counts = { pass: 0, fail: 0, skip: 0 };
  const rules: object[] = [];
  await withProgress(async (show) => {
    const tell = () =>
      show({ name: "conformance", done: rules.length, total: cases.length, unit: "rule" });
    tell();
    for await (const { rule, outcome, why } of runCases(cases, command, seconds)) {
      counts[outcome]++;
      rules.push({ rule, outcome, why: why ?? null });
      if (!flags.json) {
        print(`${outcome === "fail" ? "FAIL" : outcome}  ${rule}`);
        if (why) print(why.replace(/^/gm, "        "));
      }
      tell();
    }
  });
  const { pass: passed, fail: failed, skip: skipped } = counts;
  const text = `\n${passed} passed, ${failed} failed, ${skipped} skipped`;
  printResult(flags, { passed, failed, skipped, rules }, text);
  if (counts.fail > 0) process.exitCode = 1;
}
