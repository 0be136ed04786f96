// What test runners add to their output for people, and SWE-bench's parsers do not expect.
import type { Statuses } from "./log-parsers.js";

/** ECMA-48's control sequences, such as colours, then its strings, such as links, then the rest. */
// biome-ignore lint/suspicious/noControlCharactersInRegex: they are what it removes
const ESCAPE_SEQUENCE = /\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*\x07?|[ -/]*[0-~])/g;
// biome-ignore lint/suspicious/noControlCharactersInRegex: they are what it removes
const INVISIBLE = /[\0-\x08\x0e\x0f\ufeff]/g;

const STATUS = "(?<status>PASSED|FAILED|SKIPPED|ERROR|XFAIL)";
const PROGRESS = String.raw`\[(?:[ \d]{2}\d%| *\d+/\d+)\]`;
const DURATION = String.raw`\d[\d.]*(?:us|ms|s|[hm] \d+[ms])`;
const PROGRESS_LINES = [
  // With -v. A skip or an expected failure has its reason in brackets.
  String.raw`^(?<test>[^\s:]+::.+?) ${STATUS}(?: \(.*\))? +(?:${PROGRESS}|${DURATION})$`,
  // With -v and pytest-xdist.
  String.raw`^\[gw\d+\](?: ${PROGRESS}| +${DURATION})? ${STATUS} (?<test>.+)$`,
].map((source) => new RegExp(source));
/** Longer lines are tests' own output, on which the patterns could be slow. */
const MAX_LINE_LENGTH = 2000;

/** The text with Unix line ends, and with no colours or other terminal codes. */
export function plainText(text: string): string {
  return text
    .replace(ESCAPE_SEQUENCE, "")
    .replace(INVISIBLE, "")
    .replace(/\r+\n?/g, "\n");
}

/** The results in pytest's lines of progress, for a run that prints no summary of its passes. */
export function progressStatuses(log: string): Statuses {
  const statuses: Statuses = new Map();
  for (const line of log.split("\n").filter(({ length }) => length <= MAX_LINE_LENGTH)) {
    for (const pattern of PROGRESS_LINES) {
      const { test, status } = pattern.exec(line.trimEnd())?.groups ?? {};
      // With -vv, an inherited test's name is followed by the file that defines it.
      if (test && status) statuses.set(test.replace(/ <- \S+$/, ""), status);
    }
  }
  return statuses;
}
