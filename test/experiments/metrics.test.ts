import { readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { describe, expect, it } from "vitest";
import { computeMetrics } from "../../src/experiments/metrics/index.js";
import { bestValidation } from "../../src/experiments/metrics/values.js";
import { readRecords } from "../../src/experiments/records/read.js";
import { reportOf } from "../../src/reporting/experiment/data.js";
import { reportFiles } from "../../src/reporting/experiment/index.js";
import { folderWith, riglineWithInput } from "../support/commands.js";
import { played, WORKED } from "./worked-records.js";

const near = (value: number) => expect.closeTo(value, 12);
const finals = (view: string, first: string, last: string, fields = {}) => [
  ...played(view, first, { baseline_role: "A_0", ...fields }),
  ...played(view, last, { baseline_role: "A_T", ...fields }),
];
const metrics = computeMetrics(WORKED);

describe("SEAGym's keys", () => {
  const data = process.env.SEAGYM_DATA;
  it.skipIf(!data)("equal SEAGym's own on its example", async () => {
    const folder = join(data as string, "example");
    const theirs = JSON.parse(readFileSync(join(folder, "metrics.json"), "utf8"));
    const ours = computeMetrics((await readRecords(folder)).rows);
    expect(Object.keys(theirs)).toHaveLength(8);
    for (const key of Object.keys(theirs)) expect(ours[key], key).toEqual(theirs[key]);
  });

  it("pool the rows, and score a fault as 0", () => {
    expect(metrics.success_rate).toMatchObject({
      "id_test.A_0": 3 / 12,
      "id_test.A_T": 10 / 12,
      train: 2 / 4,
      update_validation: 7 / 15,
    });
    expect(metrics.mean_score).toEqual(metrics.success_rate);
    expect(metrics.domain_macro_success_rate["id_test.A_0"]).toBe((1 / 2 + 2 / 10) / 2);
    expect(metrics.final_gain).toEqual({ id_test: near(7 / 12), ood_test: -0.5 });
    expect(metrics.forgetting_rate).toEqual({ id_test: 0, ood_test: 0.5 });
  });

  it("order validation points by number", () => {
    expect(metrics.update_validation_gain).toEqual({
      prev: { E_2: near(0.6), E_10: near(-0.4) },
      base: { E_2: near(0.6), E_10: near(0.2) },
    });
    expect(metrics.validation_supported_update_rate).toEqual({
      value: 0.5,
      num_updates: 2,
      threshold: 0.02,
    });
  });

  it("count cached tokens once", () => {
    expect(metrics.tokens.by_view.train).toMatchObject({
      total_tokens: 440,
      cache_tokens: 320,
      mean_tokens: 110,
    });
    expect(metrics.tokens.overall.total_tokens).toBe(440 + 2 * 280 + 71 * 50);
    expect(metrics.tool_calls.overall).toEqual({
      num_records: 77,
      num_records_with_value: 4,
      total: 8,
      mean: 2,
    });
  });
});

describe("Rigline's keys", () => {
  it("count a fault as a loss in the verdict", () => {
    expect(metrics.verdict).toMatchObject({
      label: "beneficial",
      view: "id_test",
      tasks: 12,
      faults: { before: 0, after: 1 },
      difference: 7 / 12,
    });
    expect(metrics.final_views.id_test?.last).toMatchObject({
      mcnemar: { fixed: 9, lost: 2, p_value: 134 / 2048 },
      p_value: 79 / 2048,
      fix_rate: 1,
      forget_rate: 2 / 3,
      steps_to_success: { tasks: 1, difference: -4 },
    });
    expect(metrics.final_views.ood_test?.last).toMatchObject({
      label: "inconclusive",
      forget_rate: 2 / 3,
    });
    expect(metrics.faults).toEqual({ id_test: 1, train: 1, update_validation: 1 });
  });

  it("give each snapshot, and both the best on validation and the last", () => {
    expect(metrics.snapshots.update_validation).toMatchObject([
      { point: "E_0", success_rate: 0.2, mean_steps: 18, steps_to_success: 10 },
      { point: "E_2", success_rate: 0.8, snapshot: "hash-2" },
      { point: "E_10", success_rate: 0.4, episodes: 5, faults: 1 },
    ]);
    expect(metrics.selection).toMatchObject({
      best_validation: { point: "E_2" },
      last: { point: "E_10" },
    });
    expect(metrics.final_views.id_test?.best_validation).toMatchObject({
      to: "A_best",
      difference: 0.75,
    });
    expect(metrics.final_views.ood_test?.best_validation).toBeNull();
    expect(metrics.drop_from_peak).toMatchObject({
      update_validation: { peak_point: "E_2", drop: near(0.4) },
      replay: { drop: 0, deepest_drop: 0.5, deepest_point: "E_2" },
    });
  });

  it("divide the gain by the cost of training alone", () => {
    expect(metrics.spend.training).toMatchObject({
      episodes: 4,
      steps: 90,
      tokens: 1000,
      cost_usd: 2,
    });
    expect(metrics.spend.evaluation).toMatchObject({ episodes: 71, tokens: 3550 });
    expect(metrics.spend.reused.episodes).toBe(12);
    expect(metrics.final_views.id_test?.gain_per_cost).toMatchObject({
      per_million_tokens: { gain: near(7000 / 12) },
      per_dollar: { gain: near(3.5 / 12) },
    });
  });

  it("never select a snapshot for the few tasks that it did not fault on", () => {
    const point = (id: string, results: string) =>
      played("update_validation", results, { evaluation_point_id: id });
    expect(bestValidation([...point("E_0", "WWLLL"), ...point("E_1", "WFFFF")])?.point).toBe("E_0");
  });

  it("ask more of a second view than of the one that was chosen beforehand", () => {
    const rows = [
      ...finals("id_test", "WWLLLL", "WWLLLL"),
      ...finals("ood_test", "LLLLLL", "WWWWWW"),
    ];
    const { verdict, final_views } = computeMetrics(rows);
    expect(verdict).toMatchObject({ label: "inconclusive", findings: [] });
    expect(final_views.ood_test?.last).toMatchObject({
      label: "inconclusive",
      label_alone: "beneficial",
    });
    const declared = rows.map((row) => ({ ...row, primary_view: "ood_test" }));
    expect(computeMetrics(declared).verdict.label).toBe("beneficial");
  });

  it("keep another model's episodes apart", () => {
    const rows = [
      ...finals("id_test", "LL", "WW", { model: "a/1" }),
      ...finals("id_test", "WW", "LL", { model: "b/2" }),
    ];
    expect(computeMetrics(rows).final_views).toMatchObject({
      id_test: { last: { difference: 1 } },
      "id_test@b/2": { last: { difference: -1 } },
    });
  });
});

it("records in format 1 keep their meaning", async () => {
  const { rows } = await readRecords(fileURLToPath(new URL("records-v1.jsonl", import.meta.url)));
  expect(computeMetrics(rows)).toMatchObject({
    verdict: { view: "id_test", tasks: 2, difference: 1 },
    final_gain: { id_test: 1 },
    updates: { updated: 1 },
    spend: { training: { episodes: 1, tokens: 110 } },
  });
});

describe("a report", () => {
  const arm = (name: string, last: string, train: string, run_id = name) => [
    ...played("train", train, { arm: name, run_id }),
    ...finals("id_test", "L".repeat(last.length), last, { arm: name, run_id }),
  ];

  it("pairs the arms by task, pools seeds, and says when budgets differ", () => {
    const { arms, between_arms, notes } = reportOf([
      ...arm("none", "LLLLLLLL", "WL"),
      ...arm("ace", "WWWWWWWW", "WLWL", "seed 1"),
      ...arm("ace", "WWWWLLLL", "WLWL", "seed 2"),
    ]);
    expect(arms.map(({ runs }) => runs.length)).toEqual([1, 2]);
    expect(between_arms).toMatchObject([
      { from: "none", to: "ace", tasks: 8, difference: 0.75, runs: { before: 1, after: 2 } },
    ]);
    expect(notes).toContain(
      "The arms did not spend the same episodes on training: from 2 for none to 4 for ace.",
    );
  });

  const runsOf = (name: string, ...wins: number[]) =>
    wins.flatMap((won, run) => arm(name, "W".repeat(won).padEnd(100, "L"), "W", `${name} ${run}`));
  const between = (first: number[], second: number[]) =>
    reportOf([...runsOf("a", ...first), ...runsOf("b", ...second)]);

  it("finds a difference between runs that agree, and none between runs that disagree", () => {
    const [agreed] = between([29, 30, 31], [59, 60, 61]).between_arms;
    const [disagreed] = between([10, 30, 50], [35, 60, 85]).between_arms;
    expect(agreed).toMatchObject({ difference: near(0.3), label: "beneficial" });
    expect(disagreed).toMatchObject({
      difference: near(0.3),
      label: "inconclusive",
      runs: { before: 3, after: 3 },
      mcnemar: { p_value: null },
    });
    // Welch's test on the runs alone gives 0.18, and 0.3 plus or minus 0.52.
    expect(disagreed.p_value).toBeCloseTo(0.18, 1);
    expect(disagreed.interval[1]).toBeCloseTo(0.8, 1);
  });

  it("still covers the choice of tasks when runs agree exactly", () => {
    const [one] = between([30], [33]).between_arms;
    const [many] = between([30, 30, 30, 30, 30], [33, 33, 33, 33, 33]).between_arms;
    expect(many.label).toBe("inconclusive");
    expect(many.interval[1]).toBeGreaterThanOrEqual(one.interval[1]);
  });

  it("says what one run each, or too few runs, cannot show", () => {
    const single = between([20], [80]);
    expect(single.between_arms[0].label).toBe("beneficial");
    expect(single.notes[0]).toMatch(/variation between training runs is not covered.*: a and b\./);
    for (const few of [between([20, 20], [80, 80]), between([20], [80, 80, 80, 80, 80])]) {
      expect(few.between_arms[0]).toMatchObject({ label: "inconclusive", too_few_runs: true });
      expect(few.between_arms[0].interval[0]).toBeLessThanOrEqual(0);
      expect(few.notes[0]).toMatch(/too few runs.*: a and b\./);
    }
  });

  it("widens a method's gain and curve when its runs disagree", () => {
    const widths = (...wins: number[]) => {
      const rows = runsOf("a", ...wins);
      const tracked = rows
        .filter(({ baseline_role }) => baseline_role === "A_T")
        .map((row) => ({
          ...row,
          view_name: "replay",
          baseline_role: null,
          evaluation_point_id: "E_1",
        }));
      const [{ gains, curves }] = reportOf([...rows, ...tracked]).arms;
      return [gains[0].interval, curves.at(-1).points[0].score_interval].map(
        ([low, high]) => high - low,
      );
    };
    const [agreed, disagreed] = [widths(50, 50, 50, 50, 50), widths(0, 0, 50, 100, 100)];
    expect(disagreed[0]).toBeGreaterThan(1.5 * agreed[0]);
    expect(disagreed[1]).toBeGreaterThan(1.5 * agreed[1]);
  });

  it("gives every table its sample's size", () => {
    const files = reportFiles([...WORKED, ...runsOf("a", 1, 2, 3), ...runsOf("b", 4, 5, 6)]);
    const headers = [...files].filter(([name]) => name.endsWith(".csv"));
    expect(headers).toHaveLength(7);
    for (const [name, text] of headers)
      expect(text.split("\r\n")[0], name).toMatch(/tasks|episodes/);
    expect(files.get("between_arms.csv")).toContain("id_test,a,b,3,3,100,300,300,0,0,");
    expect(files.get("report.html")).toContain("3 runs, 100 tasks, 0 faults");
  });

  it("keeps names as text in every format", () => {
    const name = '=1+1,"<img src=x>" | [a](b)\n# c';
    const files = reportFiles(
      WORKED.map((row) => ({ ...row, arm: name, experiment_id: name, factors: { [name]: name } })),
    );
    expect(files.get("report.html")).toContain("&lt;img src=x>");
    expect(files.get("report.html")).not.toMatch(/<img|NaN/);
    expect(files.get("summary.md")).toContain('| =1+1,"\\<img src=x\\>" \\| \\[a\\](b) \\# c |');
    expect(files.get("verdicts.csv")).toContain(`\r\n"'=1+1,""<img src=x>"" | [a](b)\n# c",`);
  });
});

it("`rigline metrics` reads past a torn last line, and writes a report", () => {
  const lines = WORKED.map((row) => `${JSON.stringify(row)}\n`).join("");
  const cwd = folderWith({ "run/records/metric_inputs.jsonl": `${lines}{"view_na` });
  const { status, stdout, stderr } = riglineWithInput(["metrics", "run", "--report", "out"], [], {
    cwd,
  });
  expect(status).toBe(0);
  expect(stderr).toContain("line 78 is incomplete");
  expect(JSON.parse(stdout)).toEqual({
    ...metrics,
    notes: [expect.stringContaining("incomplete"), ...metrics.notes],
  });
  expect(readFileSync(join(cwd, "out", "summary.md"), "utf8")).toContain("| beneficial |");
});
