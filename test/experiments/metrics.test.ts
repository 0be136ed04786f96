import { readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { describe, expect, it } from "vitest";
import { computeMetrics } from "../../src/experiments/metrics/index.js";
import { bestValidation } from "../../src/experiments/metrics/selection.js";
import { readRecords } from "../../src/experiments/records/read.js";
import { reportOf } from "../../src/experiments/report/data.js";
import { reportFiles } from "../../src/experiments/report/index.js";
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
  it("leave faults out of the verdict", () => {
    expect(metrics.verdict).toMatchObject({
      label: "beneficial",
      view: "id_test",
      tasks: 11,
      difference: 8 / 11,
    });
    expect(metrics.final_views.id_test?.last).toMatchObject({
      mcnemar: { fixed: 9, lost: 1, p_value: 22 / 1024 },
      p_value: 12 / 1024,
      fix_rate: 1,
      forget_rate: 0.5,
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
      { point: "E_10", success_rate: 0.5, faults: 1 },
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
      update_validation: { peak_point: "E_2", drop: near(0.3) },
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
      per_million_tokens: { gain: near(8000 / 11) },
      per_dollar: { gain: near(4 / 11) },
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
      { from: "none", to: "ace", tasks: 8, difference: 0.75, label: "beneficial" },
    ]);
    expect(notes[0]).toBe(
      "The arms did not spend the same episodes on training: from 2 for none to 4 for ace.",
    );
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
  expect(stderr).toContain("line 78 is torn");
  expect(JSON.parse(stdout)).toEqual({
    ...metrics,
    notes: [expect.stringContaining("torn"), ...metrics.notes],
  });
  expect(readFileSync(join(cwd, "out", "summary.md"), "utf8")).toContain("| beneficial |");
});
