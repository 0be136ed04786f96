// What every command does alike. The list is the command table, so a new one needs an entry in RUNS.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { COMMANDS } from "../../src/cli/commands/index.js";
import { folderWith } from "../support/commands.js";

const BIN = resolve("bin/rigline.js");
const PYTHON = resolve(".venv/bin/python");
const ADAPTER = resolve("clients/conformance/adapters/typescript.mjs");

const STEERING = "\x1b[2J\x1b]0;title\x07\r\x9b\u202e";
const RAW = /[^\P{Cc}\n\t]|\u202e/u;

const UNRULY = `
const STEERING = ${JSON.stringify(STEERING)};
export default class {
  stepLimit = 2;
  warnings = ["beware" + STEERING];
  reset() {
    console.log("\\x1b[31mprinted" + STEERING);
    return { observation: "seen" + STEERING };
  }
  async step() {
    await new Promise((done) => setTimeout(done, Number(process.env.STEP_MS ?? 0)));
    return { observation: "seen" + STEERING, reward: 0, terminated: true };
  }
  validActions = () => ["go" + STEERING];
  verify = () => false;
}`;

const UNRULY_PYTHON = String.raw`
import gymnasium, sys

def make():
    print("\x1b[31mout\x1b[2J")
    print("err\x1b]0;title\x07", file=sys.stderr)
    return gymnasium.make("CartPole-v1")
`;

const ENV = "js:unruly.mjs";

/** A run of each command that succeeds. `tag` keeps one run's files from another's. */
const RUNS = {
  doctor: () => [],
  init: (tag) => ["rig", `${tag}${STEERING}.yaml`],
  serve: () => ["--listen", "127.0.0.1:0"],
  dashboard: () => ["runs/rig"],
  validate: () => ["rig.yaml"],
  evaluate: () => [ENV, "--policy", "random", "--seeds", "0-1"],
  check: () => [ENV, "--episodes", "1"],
  play: () => [ENV],
  replay: () => ["trace.json", "--env", ENV],
  export: (tag) => ["runs/rig", "--format", "curriculum", "--out", `${tag}.json`],
  import: (tag) => ["curriculum.json", "--data", `imported-${tag}`, "--env", ENV],
  rig: (tag) => ["rig.yaml", "--data", `rig-${tag}`],
  experiment: () => ["experiment.yaml"],
  metrics: () => ["runs/experiment/main"],
  report: (tag) => ["runs/rig", "--out", `${tag}.html`],
  backup: (tag) => ["runs/rig", `backup-${tag}`],
  conformance: () => ["--only", "described without being opened", "--", process.execPath, ADAPTER],
};

let cwd: string;

/** A server is stopped once it has started. */
async function run(program, args, { env = {}, closesStdout = false, folder = cwd } = {}) {
  const variables = { ...process.env, FORCE_COLOR: "1", ...env };
  const child = spawn(program, args, { cwd: folder, env: variables, timeout: 240_000 });
  const said = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"]) {
    child[name].setEncoding("utf8").on("data", (text) => {
      said[name] += text;
      if (!child.killed && /"msg":"started"|Ctrl-C to stop/.test(said.stderr)) child.kill();
    });
  }
  if (closesStdout) child.stdout.destroy();
  child.stdin.on("error", () => {}).end(":valid\ngo\n");
  const [status] = await once(child, "close");
  return { status, ...said };
}

const rigline = (args, options = {}) => run(process.execPath, [BIN, ...args], options);

async function succeeding(args, options = {}) {
  const ran = await rigline(args, options);
  expect(ran.status, ran.stderr).toBe(0);
  return ran;
}

beforeAll(async () => {
  cwd = mkdtempSync(join(tmpdir(), "rigline manners "));
  const files = {
    "unruly.mjs": UNRULY,
    "unruly.py": UNRULY_PYTHON,
    "rig.yaml": `{env: "${ENV}", policy: random, budget: {steps: 40}, designer: {tasks_per_round: 1, held_out_episodes: 1}}`,
    "experiment.yaml": `{env: "${ENV}", agent: random, splits: {train: 0-1, val: [2], test: [3]}}`,
  };
  for (const [name, text] of Object.entries(files)) writeFileSync(join(cwd, name), text);
  await succeeding(["play", ENV, "--record", "trace.json"]);
  await succeeding(["rig", "rig.yaml"]);
  await succeeding(["experiment", "experiment.yaml"]);
  await succeeding(["export", "runs/rig", "--format", "curriculum", "--out", "curriculum.json"]);
});

afterAll(() => rmSync(cwd, { recursive: true }));

describe.each(COMMANDS.map(({ name }) => name))("rigline %s", (name) => {
  test("prints plain text into a pipe", async () => {
    const { stdout, stderr } = await succeeding([name, ...RUNS[name]("plain")]);
    expect(stdout).toMatch(/\S.*\n$/s);
    expect(stdout + stderr).not.toMatch(RAW);
  });

  test("prints only JSON objects with --json", async () => {
    const { stdout, stderr } = await succeeding([name, "--json", ...RUNS[name]("json")]);
    const lines = stdout.trimEnd().split("\n");
    expect(lines.map((line) => JSON.parse(line).constructor)).toEqual(lines.map(() => Object));
    expect(lines.length === 1).toBe(name !== "play");
    expect(stdout + stderr).not.toMatch(RAW);
  });

  test("ends quietly when its reader has left", async () => {
    const { stderr } = await succeeding([name, ...RUNS[name]("closed")], { closesStdout: true });
    expect(stderr).not.toMatch(/EPIPE|rigline:|\n +at /);
  });
});

test("JSON gives back exactly what the environment said, which text shows escaped", async () => {
  const { stdout, stderr } = await succeeding(["play", ENV, "--json"]);
  const [start, , step, end] = stdout
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));
  expect([start.event, start.observation.text]).toEqual(["start", `seen${STEERING}`]);
  expect([step.reward, end.success, end.fault]).toEqual([0, false, null]);
  expect(stderr).toMatch(/^printed\\x1b\[2J\\x1b]0;title\\x07\n\\x9b\\u202e$/m);
});

test("what a Python environment prints arrives on stderr as plain text", async () => {
  const args = ["evaluate", "py:unruly:make", "--policy", "random", "--seeds", "0"];
  const { stdout, stderr } = await succeeding(args, { env: { PYTHONPATH: cwd } });
  expect(stderr).toMatch(/^out\\x1b\[2J$/m);
  expect(stderr).toMatch(/^err\\x1b]0;title\\x07$/m);
  expect(stdout + stderr).not.toMatch(RAW);
});

test.each([
  [["validate", "none.yaml"], "not_found"],
  [["validate", "rig.yaml", "--evn"], "invalid_argument"],
])("with --json, the error of %j is JSON too", async (args, code) => {
  const { status, stdout, stderr } = await rigline([...args, "--json"]);
  const { error } = JSON.parse(stdout);
  expect([status, error.code]).toEqual([1, code]);
  expect(stderr).toContain(error.message);
});

describe("long work shows an estimate", () => {
  const args = ["evaluate", ENV, "--policy", "random", "--seeds", "0-159"];
  const estimate = /evaluate: \d+ of 160 episodes, about \d+ s left/;

  test("in lines of its own on stderr, when piped", async () => {
    const { stdout, stderr } = await succeeding(args, { env: { STEP_MS: "600" } });
    expect(stderr).toMatch(new RegExp(`^${estimate.source}$`, "m"));
    expect(stdout).not.toMatch(estimate);
    expect(stderr).not.toMatch(RAW);
  });

  test("on one line of a terminal, with no colour, which is wiped before the result", async () => {
    const inTerminal = ["-c", "import pty, sys; pty.spawn(sys.argv[1:])", process.execPath, BIN];
    const env = { STEP_MS: "300", TERM: "xterm", NO_COLOR: "1", FORCE_COLOR: undefined };
    const { stdout } = await run(PYTHON, [...inTerminal, ...args], { env });
    expect(stdout).toMatch(new RegExp(`\r${estimate.source} *\r`));
    expect(stdout).not.toMatch(/left *(\r\n|success)/);
    expect(stdout).toContain("success      0%");
    expect(stdout).not.toContain("\x1b");
  });
});

describe("rigline init", () => {
  test.each(["serve", "rig", "experiment"])(
    "writes a %s config that runs with no key",
    async (kind) => {
      const folder = folderWith({ "token.txt": "abc" });
      const keys = Object.keys(process.env).filter((name) => /_API_KEY$|^RIGLINE_MODEL/.test(name));
      const options = { folder, env: Object.fromEntries(keys.map((name) => [name, undefined])) };
      const written = JSON.parse((await succeeding(["init", kind, "--json"], options)).stdout);
      const port = kind === "serve" ? ["--listen", "127.0.0.1:0"] : [];
      await succeeding([...written.run.split(" ").slice(1), ...port], options);

      const path = join(folder, written.file);
      const everyOption = readFileSync(path, "utf8").replace(
        /^# (?=(?!policies) *[a-z_]+: )/gm,
        "",
      );
      writeFileSync(path, everyOption);
      const checked = await succeeding(["validate", written.file, "--json"], options);
      expect(JSON.parse(checked.stdout)).toEqual({ kind });

      expect((await rigline(["init", kind], options)).stderr).toContain("exists already");
      expect(readFileSync(path, "utf8")).toBe(everyOption);
    },
  );
});

describe("rigline doctor", () => {
  const missingIn = ({ stdout }) =>
    JSON.parse(stdout).parts.filter(({ status }) => status === "missing");

  test("names a missing interpreter and a config's missing key, and shows no key", async () => {
    const config =
      "models: [{model: openai/a, api_key_env: A_KEY}, {model: openai/b, api_key_env: B_KEY}]";
    const args = ["doctor", "--json", "--python", "./none", "--config", "serve.yaml"];
    const folder = folderWith({ "serve.yaml": config });
    const ran = await rigline(args, { folder, env: { A_KEY: "secret-a", RIGLINE_MODEL: "" } });
    expect(missingIn(ran)).toMatchObject([
      { name: "python", fix: expect.stringContaining("--python") },
      { name: "openai/b", fix: "export B_KEY=KEY" },
    ]);
    expect([ran.status, (ran.stdout + ran.stderr).includes("secret-a")]).toEqual([1, false]);
  });

  test("gives the pip command for an interpreter that lacks our package's needs", async () => {
    const folder = folderWith({});
    await run(PYTHON, ["-m", "venv", "--without-pip", "bare"], { folder });
    const ran = await rigline(["doctor", "--json", "--python", "bare/bin/python"], { folder });
    expect(missingIn(ran)).toMatchObject([
      {
        detail: expect.stringContaining("No module named"),
        fix: expect.stringMatching(/^'\/.*bare\/bin\/python' -m pip install .*python-bridge'?$/),
      },
    ]);
  });
});
