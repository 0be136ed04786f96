import { plainText, progressStatuses } from "./decorations.js";
import { before, type LogParser, type Statuses } from "./log-parsers.js";

export const START_MARK = ">>>>> Start Test Output";
export const END_MARK = ">>>>> End Test Output";
export const EXIT_MARK = ">>>>> Test Exit Code";

const FAILURE_MARKS = /(>{5}) (Patch Apply Failed|Reset Failed|Tests Errored|Tests Timed Out)/;
const PASSING = ["PASSED", "XFAIL"];
const FAILING = ["FAILED", "ERROR"];

export interface Rules {
  readonly failToPass: readonly string[];
  readonly passToPass: readonly string[];
  readonly parser: LogParser;
  /** Only a test that is logged as failed counts against the patch. */
  readonly isFailOnly: boolean;
}

export type GradeReport = {
  readonly resolved: boolean;
  /** Why no test counts, if none does. */
  readonly problem?: string;
  readonly FAIL_TO_PASS?: Outcomes;
  readonly PASS_TO_PASS?: Outcomes;
};

type Outcomes = { readonly success: readonly string[]; readonly failure: readonly string[] };

/** Grades the output of an instance's evaluation script. */
export function gradeLog(written: string, rules: Rules): GradeReport {
  const statuses = statusesIn(plainText(written), parserFor(rules));
  if (typeof statuses === "string") return { resolved: false, problem: statuses };
  const sort = (tests: readonly string[], good: readonly string[]): Outcomes => {
    const judged = tests.map((test) => {
      const name = plainText(test);
      if (rules.isFailOnly) return statuses.get(name) !== "FAILED";
      const status = statusOf(name, statuses) ?? "FAILED";
      // A word that only starts like a status counts for neither side.
      return (
        good.includes(status) || ([...FAILING, "SKIPPED"].includes(status) ? false : undefined)
      );
    });
    const those = (outcome: boolean) => tests.filter((_, index) => judged[index] === outcome);
    return { success: those(true), failure: those(false) };
  };
  const FAIL_TO_PASS = sort(rules.failToPass, PASSING);
  const PASS_TO_PASS = sort(rules.passToPass, [...PASSING, "SKIPPED"]);
  const resolved = FAIL_TO_PASS.failure.length + PASS_TO_PASS.failure.length === 0;
  return { resolved, FAIL_TO_PASS, PASS_TO_PASS };
}

/** Lines of progress count only where the instance's own parser finds none of its tests passing. */
function parserFor({ parser, failToPass, passToPass }: Rules): LogParser {
  const listed = [...failToPass, ...passToPass];
  return (log) => {
    const statuses = parser(log);
    if (listed.some((test) => PASSING.includes(statuses.get(test) ?? ""))) return statuses;
    return new Map([...progressStatuses(log), ...statuses]);
  };
}

/** Or why the log is no account of a run. */
function statusesIn(log: string, parser: LogParser): Statuses | string {
  const [failure] = FAILURE_MARKS.exec(log) ?? [];
  if (failure) return `The log says "${failure}".`;
  const [, afterStart] = log.split(START_MARK, 2);
  if (afterStart === undefined || !log.includes(END_MARK))
    return "The log lacks the markers that the evaluation script prints around the tests' output.";
  const between = parser(before(afterStart, END_MARK));
  const statuses = between.size > 0 ? between : parser(log);
  if (statuses.size === 0) return "The log shows no sign that tests ran.";
  const [, code = "0"] = new RegExp(`${EXIT_MARK}:\\s*(-?\\d+)`).exec(log) ?? [];
  if (Number(code) !== 0 && ![...statuses.values()].some((status) => FAILING.includes(status)))
    return `The tests exited with status ${code}, yet the log shows no failure.`;
  return statuses;
}

/** Some listed names are cut off inside their parameters. Those match by their start, if all agree. */
function statusOf(test: string, statuses: Statuses): string | undefined {
  if (statuses.has(test) || test.split("[").length <= test.split("]").length)
    return statuses.get(test);
  const found = [...statuses].filter(([name]) => name.startsWith(test)).map(([, status]) => status);
  return new Set(found.map((status) => PASSING.includes(status))).size === 1 ? found[0] : undefined;
}
