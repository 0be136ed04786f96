import { type JsonObject, show } from "../../../core/json.js";
import { suggest } from "../../../util/text.js";
import { readRecords } from "../tables/records.js";
import type { TableRow } from "../tables/row.js";
import { quote } from "../terminal/sandbox.js";
import { END_MARK, EXIT_MARK, type Rules, START_MARK } from "./grading.js";
import { LOG_PARSERS } from "./log-parsers.js";
import { pathsIn } from "./patches.js";

export interface Instance extends Rules {
  readonly id: string;
  readonly attributes: JsonObject;
  readonly baseCommit: string;
  readonly problem: string;
  readonly patches: { readonly gold: string; readonly tests: string };
  readonly evalScript: string;
  readonly image: string | undefined;
  /** A git repository on the host, for a sandbox whose image has none. */
  readonly repository: string | undefined;
}

export interface SwebenchHost {
  readonly hasImages: boolean;
  /** The places where the repository "owner/name" may be. */
  placesOf(repo: string): readonly string[];
  exists(path: string): boolean;
}

export const WORKDIR = "/testbed";

const LAYOUT = {
  required: ["instance_id", "repo", "base_commit", "problem_statement", "FAIL_TO_PASS"],
  keyField: "instance_id",
  unread: ["hints_text"],
};
const ATTRIBUTES = ["repo", "version", "difficulty", "split"];

export function readInstances(path: string, site: SwebenchHost) {
  return readRecords(path, LAYOUT, (row) => instanceOf(row, site));
}

function instanceOf(row: TableRow, site: SwebenchHost): Instance {
  const shaped = (field: string, shape: RegExp, wanted: string) => {
    const value = row.label(field);
    if (shape.test(value)) return value;
    throw row.broken(field, `expected ${wanted}, got ${show(value)}.`);
  };
  const optional = (...args: Parameters<typeof shaped>) =>
    row.value(args[0]) === undefined ? undefined : shaped(...args);
  const id = row.label("instance_id");
  const repo = shaped("repo", /^\w[\w.-]*\/\w[\w.-]*$/, '"owner/name"');
  const baseCommit = shaped("base_commit", /^[\da-f]{7,64}$/i, "a commit's hash");
  const image = optional("image", /^\w\S*$/, "an image's name");
  const evalType = optional(
    "eval_type",
    /^(pass_and_fail|fail_only)$/,
    "pass_and_fail or fail_only",
  );
  const patches = { gold: patchIn(row, "patch"), tests: patchIn(row, "test_patch") };
  const failToPass = row.texts("FAIL_TO_PASS");
  if (failToPass.length === 0)
    throw row.broken("FAIL_TO_PASS", "it lists no test, so any patch would resolve the instance.");
  const evalScript = withExitMark(row.optionalText("eval_script") ?? scriptOf(row, patches.tests));
  const places = site.placesOf(repo);
  const repository = places.find(site.exists);
  if (site.hasImages && image === undefined)
    throw row.broken("image", "it is missing, and Docker needs it.");
  if (!site.hasImages && repository === undefined)
    throw row.broken("repo", `without Docker, it needs a clone at ${places.join(" or ")}.`);
  const labels = ATTRIBUTES.map((name) => [name, row.optionalLabel(name)]);
  return {
    id,
    attributes: Object.fromEntries(labels.filter(([, value]) => value !== undefined)),
    baseCommit,
    problem: row.text("problem_statement").replaceAll("\r\n", "\n"),
    patches,
    evalScript,
    image,
    repository,
    failToPass,
    passToPass: row.texts("PASS_TO_PASS"),
    parser: parserOf(row),
    isFailOnly: evalType === "fail_only",
  };
}

/** Git refuses a patch whose last line has no end, and tables often trim it. */
function patchIn(row: TableRow, field: string): string {
  const patch = row.optionalText(field) ?? "";
  if (patch !== "" && pathsIn(patch).length === 0)
    throw row.broken(field, 'expected the output of "git diff".');
  return patch === "" || patch.endsWith("\n") ? patch : `${patch}\n`;
}

function parserOf(row: TableRow) {
  const name = row.optionalLabel("log_parser") ?? "parse_log_pytest";
  const parser = LOG_PARSERS.get(name);
  if (parser) return parser;
  const hint = LOG_PARSERS.has(`parse_log_${name}`) ? suggest(name, [`parse_log_${name}`]) : "";
  throw row.broken("log_parser", `${show(name)} is not one of the parsers for Python.${hint}`);
}

/** For an instance that gives only its test command. */
function scriptOf(row: TableRow, testPatch: string): string {
  const command = row.optionalText("test_cmd");
  if (command === undefined) {
    const fix = 'Use a release of the data set that has this column, or give "test_cmd".';
    throw row.broken("eval_script", `it is missing. ${fix}`);
  }
  // With tracing on, the patch's own lines would be in the log.
  const encoded = quote(Buffer.from(testPatch).toString("base64"));
  const applying = testPatch === "" ? [] : [`base64 -d <<<${encoded} | git apply - || exit`];
  const marked = [`: '${START_MARK}'`, command.trim(), `: '${END_MARK}'`];
  return [`cd ${WORKDIR}`, ...applying, ...marked].join("\n");
}

/** As SWE-bench's harness does, so that a log of passes is checked against the exit status. */
function withExitMark(script: string): string {
  const lines = script.trim().split("\n");
  const end = lines.findIndex((line) => line.includes(END_MARK));
  const marked = lines.flatMap((line, index) =>
    index === end ? ["TEST_EXIT_CODE=$?", line, `echo "${EXIT_MARK}: $TEST_EXIT_CODE"`] : [line],
  );
  return ["#!/bin/bash", "set -uxo pipefail", ...marked, ""].join("\n");
}
