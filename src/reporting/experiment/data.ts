// What a report shows, as plain data. Nothing here draws.

import { changeBetween, type ScoreChange } from "../../experiments/metrics/changes.js";
import { type Judged, judgeTogether } from "../../experiments/metrics/family.js";
import { ownMetrics } from "../../experiments/metrics/index.js";
import { comparisonNotes } from "../../experiments/metrics/notes.js";
import { meanOf } from "../../experiments/metrics/numbers.js";
import { seriesOf, sittingOf, type ViewSeries } from "../../experiments/metrics/series.js";
import { type Values, valuesOf } from "../../experiments/metrics/values.js";
import type { ReadRow } from "../../experiments/records/rows.js";
import { MIN_RUNS } from "../../stats/runs.js";
import { at, groupBy } from "../../util/arrays.js";

export type ReportedRun = {
  /** The arm's name, and a number if the arm has several runs. */
  readonly name: string;
  readonly run_id: string | null;
  readonly metrics: ReturnType<typeof ownMetrics>;
};

/** Runs that differ only by seed. */
export type Arm = {
  readonly name: string;
  readonly method: string | null;
  readonly model: string | null;
  readonly factors: Readonly<Record<string, string | number | boolean>>;
  readonly runs: readonly ReportedRun[];
  /** These two average the runs, and their intervals widen when the runs disagree. */
  readonly curves: readonly { readonly view: string; readonly points: readonly Values[] }[];
  readonly gains: readonly ScoreChange[];
};

export type ExperimentReport = {
  readonly title: string;
  readonly arms: readonly Arm[];
  /** The last snapshots of each two arms, on each final view. */
  readonly between_arms: readonly Judged<ScoreChange>[];
  readonly notes: readonly string[];
};

const BUDGET_SLACK = 1.1;

function armOf(name: string, rows: readonly ReadRow[], series: readonly ViewSeries[]): Arm {
  const first = at(rows, 0);
  const runs = [...groupBy(rows, ({ run_id }) => run_id ?? null)];
  return {
    name,
    method: first.method ?? first.agent_id ?? null,
    model: rows.find(({ model }) => model)?.model ?? null,
    factors: first.factors ?? {},
    runs: runs.map(([run_id, own], index) => ({
      name: runs.length > 1 ? `${name} #${index + 1}` : name,
      run_id,
      metrics: ownMetrics(own),
    })),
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
      .map(({ name, runs }) => ({
        name,
        amount: Math.round(
          meanOf(runs.map(({ metrics }) => metrics.spend.training[unit] ?? 0)) ?? 0,
        ),
      }))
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
export function reportOf(rows: readonly ReadRow[]): ExperimentReport {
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
    between_arms: between,
    notes: [
      ...runNotes(arms, between),
      ...budgetNotes(arms),
      ...comparisonNotes(between),
      ...runs.flatMap(({ name, metrics }) => metrics.notes.map((note) => `${name}: ${note}`)),
    ],
  };
}
