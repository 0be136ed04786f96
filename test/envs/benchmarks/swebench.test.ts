import { join } from "node:path";
import { expect, it } from "vitest";
import {
  END_MARK,
  EXIT_MARK,
  gradeLog,
  START_MARK,
} from "../../../src/envs/benchmarks/swebench/grading.js";
import { readInstances } from "../../../src/envs/benchmarks/swebench/instances.js";
import { LOG_PARSERS } from "../../../src/envs/benchmarks/swebench/log-parsers.js";
import { pathsIn, testFiles } from "../../../src/envs/benchmarks/swebench/patches.js";
import { applyWithoutTests, changesIn } from "../../../src/envs/benchmarks/swebench/repository.js";
import { folderWith } from "../../support/commands.js";

const diff = (path) => `diff --git a/${path} b/${path}\n`;

it.each([
  ["PASSED new[a-b]\nPASSED old", 0, true],
  ["XFAIL new[a-b]\nSKIPPED old", 0, true],
  ["PASSED new[a-b]\nPASSED old\nFAILED unlisted", 1, true],
  ["SKIPPED new[a-b]\nPASSED old", 0, false],
  ["PASSED new[a-b]", 0, false],
  ["PASSED new[a-b]\nFAILED new[a-c] - why\nPASSED old", 1, false],
  ["PASSED new[a-b]\nPASSED old", 1, false],
  ["", 0, false],
])("the log %j with status %i resolves: %s", (lines, status, resolved) => {
  const log = [START_MARK, lines, END_MARK, `${EXIT_MARK}: ${status}`].join("\n");
  const parser = LOG_PARSERS.get("parse_log_pytest");
  const rules = { failToPass: ["new[a"], passToPass: ["old"], parser, isFailOnly: false };
  expect(gradeLog(log, rules).resolved).toBe(resolved);
});

const PLAIN_LOGS = [
  "<PASSED> a.py::<good>\n<FAILED> a.py::<bad> - why",
  "a.py::good ... <ok>\na.py::bad ... <FAIL>",
  "test_good <ok>\ntest_bad <F>",
];
const DECORATIONS = [
  ["\x1b[32m", "\x1b[0m"],
  ["\x1b[1;38;5;46m", "\x1b(B\x1b[m\x1b[K"],
  ["\x1b[38:2::0:255:0m", "\x1b[m\x0f"],
  ["\x1b]8;;file:///a b.py\x1b\\", "\x1b]8;;\x07"],
];

it.each([...LOG_PARSERS])("%s reads a log in colour as it reads a plain one", (_, parser) => {
  const grade = (lines, failToPass) =>
    gradeLog([START_MARK, lines, END_MARK].join("\n"), { failToPass, passToPass: [], parser });
  const plain = (marked) => marked.replace(/[<>]/g, "");
  const marked = PLAIN_LOGS.find((each) => [...parser(plain(each)).values()].includes("PASSED"));
  const [good, bad] = parser(plain(marked)).keys();
  for (const [start, end] of DECORATIONS) {
    const lines = marked.replace(/<(\w+)>/g, `${start}$1${end}`).replaceAll("\n", "\r\n");
    expect(grade(lines, [good, bad]).FAIL_TO_PASS).toEqual({ success: [good], failure: [bad] });
  }
});

it.each([
  ["[gw0] [ 50%] PASSED a.py::new \n[gw1] [100%] PASSED a.py::old ", true],
  ["a.py::new PASSED   [ 50%]\na.py::old SKIPPED (slow)   [100%]", true],
  ["a.py::new PASSED   [ 50%]\na.py::new ERROR   [ 50%]\na.py::old PASSED   [100%]", false],
  ["a.py::new PASSED   [ 50%]\na.py::old PASSED   [100%]\nFAILED a.py::new - why", false],
  // This log has a summary, which alone counts.
  ["a.py::new PASSED   [ 50%]\nPASSED a.py::old", false],
])("the lines of progress %j resolve: %s", (lines, resolved) => {
  const parser = LOG_PARSERS.get("parse_log_pytest");
  const rules = { failToPass: ["a.py::new"], passToPass: ["a.py::old"], parser };
  expect(gradeLog([START_MARK, lines, END_MARK].join("\n"), rules).resolved).toBe(resolved);
});

/** Its runs succeed, but for the one with this index. */
function sandboxWhose(index, outcome) {
  let runs = 0;
  const ran = { output: Buffer.from("a.py\0"), isCut: false };
  return { run: async () => ({ ...ran, ...(runs++ === index ? outcome : { status: 0 }) }) };
}

it.each([0, 1, 2])("a sandbox lost at run %i of applying a patch is a fault", async (index) => {
  const sandbox = sandboxWhose(index, { stop: "ended" });
  const applying = applyWithoutTests(sandbox, "tree", Buffer.from("patch"), () => false);
  await expect(applying).rejects.toMatchObject({ code: "fault" });
});

it("says why an agent's changes cannot be had", async () => {
  expect(await changesIn(sandboxWhose(0, { status: 0, isCut: true }), "tree")).toMatch(/16 MiB/);
  expect(await changesIn(sandboxWhose(0, { status: 128 }), "tree")).toMatch(/no longer read/);
});

it("knows which files are tests", () => {
  expect(pathsIn(`${diff("a b.py")}diff --git "a/\\303\\251.py" b/e.py\n`)).toEqual([
    "a b.py",
    "é.py",
    "e.py",
  ]);
  const patches = { gold: diff("lib/test_tools.py"), tests: diff("checks/new.py") };
  const isTest = testFiles(patches, ["checks/old.py::one"]);
  const tests = [
    "checks/new.py",
    "checks/new.py/x",
    "checks/old.py",
    "conftest.py",
    "a/tests/b.txt",
  ];
  const sources = [
    "lib/test_tools.py",
    "django/test/client.py",
    "contests/a.py",
    "checks/other.py",
  ];
  expect([...tests, ...sources].filter(isTest)).toEqual(tests);
});

it("names a broken instance's line and field, and loads the rest", async () => {
  const sound = {
    repo: "a/b",
    base_commit: "abc1234",
    problem_statement: "Fix it.",
    FAIL_TO_PASS: '["one"]',
    test_cmd: "pytest -rA",
    version: "1.0",
  };
  const flaws = {
    repo: "../b",
    base_commit: "--all",
    FAIL_TO_PASS: "[]",
    PASS_TO_PASS: "one, two",
    log_parser: "parse_log_cargo",
    test_patch: "not a patch",
  };
  const rows = [
    sound,
    ...Object.entries(flaws).map(([field, value]) => ({ ...sound, [field]: value })),
    { ...sound, test_cmd: undefined },
    { ...sound, repo: "not/cloned" },
  ];
  const lines = rows.map((row, index) => JSON.stringify({ instance_id: `i${index}`, ...row }));
  const path = join(folderWith({ "set.jsonl": lines.join("\r\n") }), "set.jsonl");
  const site = { hasImages: false, placesOf: (repo) => [repo], exists: (repo) => repo === "a/b" };
  const { records, skipped } = await readInstances(path, site);
  expect(records).toMatchObject([{ id: "i0", attributes: { repo: "a/b", version: "1.0" } }]);
  expect(skipped).toEqual(
    [...Object.keys(flaws), "eval_script", "repo"].map((field, index) =>
      expect.stringContaining(`set.jsonl, line ${index + 2}, field "${field}"`),
    ),
  );
});
