import { spawnSync } from "node:child_process";
import { readdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { parse } from "csv-parse/sync";
import { expect, test } from "vitest";
import { Store } from "../../src/store/store.js";
import { folderWith, riglineWithInput } from "../support/commands.js";

const TRACE = "test/cli/traces/swebench-v1.json";

function exportCommittedTrace(format: string, out: string, trace = TRACE) {
  const { status, stderr } = riglineWithInput(["export", trace, "--format", format, "--out", out]);
  expect(status, stderr).toBe(0);
}

const jsonIn = (path: string) => JSON.parse(readFileSync(path, "utf8"));

test("a committed trace gives its patch as a prediction", () => {
  const out = join(folderWith({}), "predictions.jsonl");
  exportCommittedTrace("swebench", out);
  expect(jsonIn(out)).toEqual({
    instance_id: "example__clock-1",
    model_name_or_path: "rigline",
    model_patch: expect.stringMatching(/^diff --git a\/clock.py.*% 60:02/s),
  });
});

test("a committed trace gives the model's words as ATIF, and not the tests' log", () => {
  const out = folderWith({});
  exportCommittedTrace("atif", out);
  const [atif] = readdirSync(out).map((name) => jsonIn(join(out, name)));
  const messages = atif.steps.slice(1).map(({ message }) => message);
  expect(messages).toEqual(["The seconds need padding.", "Done."]);
  expect(JSON.stringify(atif)).not.toContain("test_new");
});

test("traces beside a store are exported, and through a link", () => {
  const folder = folderWith({
    "rigline.db": readFileSync("test/store/version-2.db"),
    "trace.json": readFileSync(TRACE),
  });
  const outs = folderWith({ real: "older" });
  symlinkSync("real", join(outs, "link"));
  exportCommittedTrace("swebench", join(outs, "link"), folder);
  expect(jsonIn(join(outs, "real")).instance_id).toBe("example__clock-1");
});

test("--out may name a pipe", () => {
  const script = '"$0" bin/rigline.js export "$1" --format swebench --out >(cat >&2)';
  const { stderr } = spawnSync("bash", ["-c", script, process.execPath, TRACE], {
    encoding: "utf8",
  });
  expect(JSON.parse(stderr).instance_id).toBe("example__clock-1");
});

const FORMULA = '=HYPERLINK("x"),\n\x1b[2J';
const OUTCOMES = ["success", "failure", "fault", "unknown"];

function folderOfEpisodes(count: number) {
  const folder = folderWith({});
  const store = Store.open(folder);
  const about = { source: "recorded", environment: "cartpole", curriculum: null, epoch: null };
  store.transaction(() => {
    for (let index = 0; index < count; index++) {
      const task = index === 0 ? FORMULA : `seed ${2n ** 63n + BigInt(index)}`;
      const played = { task, outcome: OUTCOMES[index % 4], steps: index, envReturn: -1.5 };
      store.episodes.add(`id-${index}`, { ...about, ...played, wrapperSet: null });
    }
  });
  store.close();
  return folder;
}

const rowsOf = (csv: string | Buffer) => parse(csv, { columns: true });

function exported(args: string[], env = {}) {
  const { status, stdout, stderr } = riglineWithInput(["export", ...args], [], { env });
  expect(status, stderr).toBe(0);
  return stdout;
}

test("100,000 episodes are written in order on a small heap, and text stays text", () => {
  const folder = folderOfEpisodes(100_000);
  const out = join(folder, "episodes.csv");
  exported([folder, "--format", "episodes", "--out", out], {
    NODE_OPTIONS: "--max-old-space-size=40",
  });
  const rows = rowsOf(readFileSync(out));
  expect(rows.length).toBe(100_000);
  expect(rows.every(({ steps }, index) => Number(steps) === index)).toBe(true);
  expect(rows.slice(0, 4).map(({ success }) => success)).toEqual(["true", "false", "false", ""]);
  expect(rows[0]).toMatchObject({ task: `'=HYPERLINK("x"),\n\\x1b[2J`, env_return: "-1.5" });
  expect(rows[1]).toMatchObject({ task: "", seed: "9223372036854775809" });

  const script = 'set -o pipefail; "$0" bin/rigline.js export "$1" --format episodes | head -n 1';
  const head = spawnSync("bash", ["-c", script, process.execPath, folder], { encoding: "utf8" });
  expect([head.status, head.stderr, JSON.parse(head.stdout).task]).toEqual([0, "", FORMULA]);
});

test("an experiment's fault is a loss, in its row and in the rate", () => {
  const row = (task_id, more) =>
    JSON.stringify({ view_name: "test", baseline_role: "A_T", task_id, fault: null, ...more });
  const lost = { score: 0, success: false };
  const records = [
    row("a", { score: 1, success: true }),
    row("b", lost),
    row("c", { ...lost, fault: "@down" }),
  ];
  const folder = folderWith({ "run/records/metric_inputs.jsonl": records.join("\n") });
  expect(rowsOf(exported([folder, "--format", "episodes", "--as", "csv"]))).toMatchObject([
    { run: "run", outcome: "success", score: "1" },
    { outcome: "failure", success: "false", score: "0" },
    { outcome: "fault", success: "false", score: "0", fault: "'@down" },
  ]);
  const metrics = JSON.parse(exported([folder, "--format", "metrics"]));
  expect(metrics).toMatchObject({ point: "A_T", episodes: 3, faults: 1, success_rate: 1 / 3 });
});

test("a store of version 1 is exported, and stays as it was", () => {
  const bytes = readFileSync("test/store/version-1.db");
  const folder = folderWith({ "rigline.db": bytes });
  const [first, second] = rowsOf(exported([folder, "--format", "metrics", "--as", "csv"]));
  expect(first).toMatchObject({ epoch: "0", origin: "created", training_success_rate: "" });
  expect(first).toMatchObject({ trainer_steps: "", training_faults: "", rigger_steps: "0" });
  expect(second).toMatchObject({ epoch: "1", origin: "rigger", rigger_steps: "202" });
  expect(readFileSync(join(folder, "rigline.db")).equals(bytes)).toBe(true);
});

test.each([
  [["--format", "episodes"], /no episode there yet. Play some/],
  [["--format", "curriculum"], /holds no curriculum yet. Make one/],
  [["--format", "episodes", "--curriculum", "none"], /There is no curriculum "none"/],
  [["--format", "metrics", "--assisted"], /--assisted is only for --format trajectories/],
])("an empty store with %j says what to do, and keeps an older file", (args, message) => {
  const folder = folderOfEpisodes(0);
  const out = join(folderWith({ out: "older" }), "out");
  const { status, stderr } = riglineWithInput(["export", folder, ...args, "--out", out]);
  expect([status, stderr]).toEqual([1, expect.stringMatching(message)]);
  expect(readFileSync(out, "utf8")).toBe("older");
});
