// What a report shows, as plain data. Nothing here draws.

import { invalid } from "../../core/errors.js";
import {
  changeBetween,
  judgeTogether,
  type ScoreChange,
} from "../../experiments/metrics/changes.js";
import {
  comparisonNotes,
  computeMetrics,
  METRICS_FORMAT,
  ownMetrics,
} from "../../experiments/metrics/index.js";
import { meanOf, seriesOf, sittingOf, type ViewSeries } from "../../experiments/metrics/series.js";
import { valuesOf } from "../../experiments/metrics/values.js";
import { readRecords } from "../../experiments/records/read.js";
import type { ReadRow } from "../../experiments/records/rows.js";
import { MIN_RUNS } from "../../stats/runs.js";
import { at, groupBy } from "../../util/arrays.js";
import type { Monitor } from "../../util/progress.js";

export type ReportedRun = Arm["runs"][number];

/** Runs that differ only by seed. */
export type Arm = ReturnType<typeof armOf>;

export type ExperimentReport = ReturnType<typeof reportOf>;

const BUDGET_SLACK = 1.1;

function armOf(name: string, rows: readonly ReadRow[], series: readonly ViewSeries[]) {
  const first = at(rows, 0);
  const runs = [...groupBy(rows, ({ run_id }) => run_id ?? null)];
  return {
    name,
    method: first.method ?? first.agent_id ?? null,
    model: rows.find(({ model }) => model)?.model ?? null,
    factors: first.factors ?? {},
    runs: runs.map(([run_id, own], index) => ({
      /** The arm's name, and a number if the arm has several runs. */
      name: runs.length > 1 ? `${name} #${index + 1}` : name,
      run_id,
      metrics: ownMetrics(own),
    })),
    /** These two average the runs, and their intervals widen when the runs disagree. */
    curves: series
      .filter(({ kind }) => kind !== "final")
      .map(({ view, sittings }) => ({ view, points: sittings.map(valuesOf) })),
    gains: series.flatMap((one) => {
      const [from, to] = [sittingOf(one, "A_0"), sittingOf(one, "A_T")];
      return from && to ? [changeBetween(one.view, from, to)] : [];
    }),
  };
}

function betweenArms(
  arms: readonly { name: string; series: readonly ViewSeries[] }[],
): ScoreChange[] {
  const lasts = arms.flatMap(({ name, series }) =>
    series.flatMap((one) => {
      const last = sittingOf(one, "A_T");
      return last ? [{ view: one.view, name, rows: last.rows }] : [];
    }),
  );
  return [...groupBy(lasts, ({ view }) => view)].flatMap(([view, sittings]) =>
    sittings.flatMap((from, index) =>
      sittings
        .slice(index + 1)
        .map((to) => changeBetween(view, from, to, { areRunsPaired: false })),
    ),
  );
}

function runNotes(arms: readonly Arm[], between: readonly ScoreChange[]): string[] {
  const pairs = (some: readonly ScoreChange[]) =>
    [...new Set(some.map(({ from, to }) => `${from} and ${to}`))].join("; ");
  const single = pairs(between.filter(({ runs }) => runs.before === 1 && runs.after === 1));
  const few = pairs(between.filter(({ too_few_runs }) => too_few_runs));
  const pooled = arms.filter(({ gains }) => gains.some(({ too_few_runs }) => too_few_runs));
  return [
    single &&
      `With one run each, the variation between training runs is not covered, so other runs of these methods may compare differently: ${single}. Set runs to 3 or more to compare the methods themselves.`,
    few &&
      `There are too few runs to tell a difference from the variation between training runs: ${few}. It takes ${MIN_RUNS} runs in all, and at least 2 of each method.`,
    pooled.length > 0 &&
      `There are too few runs to rule out that others would undo the mean change, so its interval includes 0 for: ${pooled.map(({ name }) => name).join(", ")}. Each run's own verdict stands.`,
  ].filter((note): note is string => Boolean(note));
}

function budgetNotes(arms: readonly Arm[]): string[] {
  return (["episodes", "steps", "tokens"] as const).flatMap((unit) => {
    const spent = arms
      .map(({ name, runs }) => {
        const amounts = runs.map(({ metrics }) => metrics.spend.training[unit] ?? 0);
        return { name, amount: Math.round(meanOf(amounts) ?? 0) };
      })
      .sort((a, b) => a.amount - b.amount);
    const [least, most] = [spent[0], spent.at(-1)];
    if (!least || !most || most.amount <= BUDGET_SLACK * least.amount) return [];
    const show = ({ name, amount }: typeof least) =>
      `${amount.toLocaleString("en-US")} for ${name}`;
    return [
      `The arms did not spend the same ${unit} on training: from ${show(least)} to ${show(most)}.`,
    ];
  });
}

/** Takes the rows of one run, or of many in any order. Arms keep the order in which they first appear. */
export function reportOf(rows: readonly ReadRow[]) {
  const groups = [...groupBy(rows, (row) => row.arm ?? row.run_id ?? "run")].map(([name, own]) => ({
    name,
    own,
    series: seriesOf(own),
  }));
  const arms = groups.map(({ name, own, series }) => armOf(name, own, series));
  const between = judgeTogether(betweenArms(groups));
  const runs = arms.flatMap((arm) => arm.runs);
  return {
    title:
      [...new Set(rows.flatMap(({ experiment_id }) => experiment_id ?? []))].join(", ") ||
      "Experiment",
    arms,
    /** The last snapshots of each two arms, on each final view. */
    between_arms: between,
    notes: [
      ...runNotes(arms, between),
      ...budgetNotes(arms),
      ...comparisonNotes(between),
      ...runs.flatMap(({ name, metrics }) => metrics.notes.map((note) => `${name}: ${note}`)),
    ],
  };
}

/** The metrics of one run's records, or of several with a comparison between them. */
export async function metricsOf(
  paths: readonly string[],
  minImprovement: number,
  { show, warn }: Monitor,
) {
  const distinct = [...new Set(paths)];
  const files: { path: string; rows: readonly ReadRow[]; metrics: object }[] = [];
  for (const path of distinct) {
    show({ name: "metrics", done: files.length, total: distinct.length, unit: "run" });
    const { rows, warnings } = await readRecords(path);
    warnings.forEach(warn);
    if (rows.length === 0) throw invalid(`${path} holds no records.`);
    const metrics = computeMetrics(rows, { minImprovement });
    files.push({ path, rows, metrics: { ...metrics, notes: [...warnings, ...metrics.notes] } });
  }
  const rows = keepApart(files);
  if (files.length === 1) return { rows, metrics: at(files, 0).metrics };
  const { between_arms, notes } = reportOf(rows);
  const runs = Object.fromEntries(files.map(({ path, metrics }) => [path, metrics]));
  return { rows, metrics: { metrics_format: METRICS_FORMAT, between_arms, notes, runs } };
}

/** Two runs of one config have the same id, and must not be taken for one run. */
function keepApart(files: readonly { path: string; rows: readonly ReadRow[] }[]): ReadRow[] {
  const owners = new Map<ReadRow["run_id"], string>();
  return files.flatMap(({ path, rows }) =>
    rows.map((row) => {
      if (!owners.has(row.run_id)) owners.set(row.run_id, path);
      return row.run_id && owners.get(row.run_id) === path ? row : { ...row, run_id: path };
    }),
  );
}
