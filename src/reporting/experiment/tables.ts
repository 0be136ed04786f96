// The report's tables, which the HTML, the Markdown and the CSV files all show.

import type { Judged, ScoreChange, StepChange } from "../../experiments/metrics/changes.js";
import type { Interval } from "../../stats/intervals.js";
import type { ExperimentReport, ReportedRun } from "./data.js";

export type ReportCell = string | number | null | undefined;
/** A score, a signed change in score, a count, a p-value, or another number. */
export type Format = "text" | "score" | "change" | "count" | "p" | "number";

export type Table = {
  /** The name of its CSV file. */
  readonly id: string;
  readonly title: string;
  readonly caption: string;
  /** Too long for the summary. */
  readonly isDetail?: boolean;
  readonly columns: readonly { readonly name: string; readonly format: Format }[];
  readonly rows: readonly (readonly ReportCell[])[];
};

type Column<Item> = readonly [name: string, format: Format, cell: (item: Item) => ReportCell];

function grid<Item>(items: readonly Item[], columns: readonly Column<Item>[]) {
  return {
    columns: columns.map(([name, format]) => ({ name, format })),
    rows: items.map((item) => columns.map(([, , cell]) => cell(item))),
  };
}

function bounds<Item>(
  prefix: string,
  format: Format,
  of: (item: Item) => Interval | null | undefined,
): Column<Item>[] {
  return [
    [`${prefix}low`, format, (item) => of(item)?.[0]],
    [`${prefix}high`, format, (item) => of(item)?.[1]],
  ];
}

type Named = { readonly run: string };

const RUN: Column<Named> = ["run", "text", ({ run }) => run];

const SIDES: Column<ScoreChange>[] = [
  ["view", "text", ({ view }) => view],
  ["from", "text", ({ from }) => from],
  ["to", "text", ({ to }) => to],
];

function eachSide<Item>(
  name: string,
  of: (item: Item) => ScoreChange["runs"] | null,
): Column<Item>[] {
  return [
    [`${name} before`, "count", (item) => of(item)?.before],
    [`${name} after`, "count", (item) => of(item)?.after],
  ];
}

const RUNS = eachSide<ScoreChange>("runs", ({ runs }) => runs);

type Counted = Pick<ReportedRun["metrics"]["verdict"], "tasks" | "episodes" | "faults">;

const COUNTS: Column<Counted>[] = [
  ["tasks", "count", ({ tasks }) => tasks],
  ...eachSide<Counted>("episodes", ({ episodes }) => episodes),
  ...eachSide<Counted>("faults", ({ faults }) => faults),
];

const CHANGE: Column<Judged<ScoreChange>>[] = [
  ...COUNTS,
  ["before", "score", ({ before }) => before],
  ["after", "score", ({ after }) => after],
  ["change", "change", ({ difference }) => difference],
  ...bounds<ScoreChange>("", "change", ({ interval }) => interval),
  ["p", "p", ({ p_value }) => p_value],
  ["fixed", "count", ({ mcnemar }) => mcnemar.fixed],
  ["lost", "count", ({ mcnemar }) => mcnemar.lost],
  ["label", "text", ({ label }) => label],
];

const stepColumns = (
  name: string,
  of: (change: ScoreChange) => StepChange | null,
): Column<ScoreChange>[] => [
  [`${name} tasks`, "count", (change) => of(change)?.tasks],
  [`${name} before`, "number", (change) => of(change)?.before],
  [`${name} change`, "number", (change) => of(change)?.difference],
  ...bounds<ScoreChange>(`${name} `, "number", (change) => of(change)?.interval),
];

function verdicts({ arms }: ExperimentReport): Table {
  const runs = arms.flatMap((arm) =>
    arm.runs.map(({ name, metrics }) => ({ arm, run: name, ...metrics.verdict })),
  );
  type Item = (typeof runs)[number];
  const factors = [...new Set(arms.flatMap((arm) => Object.keys(arm.factors)))];
  const factor = (name: string): Column<Item> => [
    name,
    "text",
    ({ arm }) => (Object.hasOwn(arm.factors, name) ? String(arm.factors[name]) : null),
  ];
  return {
    id: "verdicts",
    title: "Verdicts",
    caption:
      "The last snapshot against the first, on one view chosen beforehand. Low and high bound a 95% interval. A faulted episode is a loss. A verdict is about its own run, and does not cover the variation between training runs. Each has its own 5% chance of a false finding.",
    ...grid<Item>(runs, [
      RUN,
      ["method", "text", ({ arm }) => arm.method],
      ["model", "text", ({ arm }) => arm.model],
      ...factors.map(factor),
      ["view", "text", ({ view }) => view],
      ...COUNTS,
      ["change", "change", ({ difference }) => difference],
      ...bounds<Item>("", "change", ({ interval }) => interval),
      ["verdict", "text", ({ label }) => label],
    ]),
  };
}

function finalViews(runs: readonly ReportedRun[]): Table {
  const changes = runs.flatMap(({ name: run, metrics }) =>
    Object.values(metrics.final_views).flatMap(({ last, best_validation: best }) => {
      const point = metrics.selection?.best_validation.point;
      if (best?.to === last.to) return [{ ...last, run, which: "last, and best on validation" }];
      const chosen = best ? [{ ...best, run, which: `best on validation (${point})` }] : [];
      return [{ ...last, run, which: "last" }, ...chosen];
    }),
  );
  return {
    id: "final_views",
    title: "Held-out views",
    caption:
      "Mean scores against the first snapshot, on the same tasks. Labels are corrected for all of a run's comparisons, so an interval may exclude 0 beside an inconclusive label.",
    ...grid(changes, [
      RUN,
      ["view", "text", ({ view }) => view],
      ["snapshot", "text", ({ which }) => which],
      ...CHANGE,
    ]),
  };
}

function betweenArms({ between_arms: changes }: ExperimentReport): Table {
  return {
    id: "between_arms",
    title: "Between arms",
    caption:
      "Last snapshots, paired by task; beneficial means that the second arm is better. Labels are corrected for all the comparisons in the table. With several runs, the test is over runs, and intervals cover both the variation between training runs and the choice of tasks. With one run each, the variation between training runs is not covered.",
    ...grid(changes, [...SIDES, ...RUNS, ...CHANGE]),
  };
}

function steps({ arms, between_arms }: ExperimentReport): Table {
  const gains = arms.flatMap(({ name, gains }) => gains.map((gain) => ({ ...gain, to: name })));
  return {
    id: "steps",
    title: "Steps",
    caption:
      "Mean steps of an episode that did not fault, and of a win on the tasks that both sides won.",
    ...grid(
      [...gains, ...between_arms].filter((change) => change.steps),
      [
        ...SIDES,
        ...RUNS,
        ...stepColumns("steps", (change) => change.steps),
        ...stepColumns("win", (change) => change.steps_to_success),
      ],
    ),
  };
}

function budgets(runs: readonly ReportedRun[]): Table {
  const items = runs.map(({ name: run, metrics: { spend, verdict, final_views: views } }) => ({
    run,
    spend,
    rate: Object.values(views).find(({ last }) => last.view === verdict.view)?.gain_per_cost,
  }));
  type Item = (typeof items)[number];
  const spent = (part: "training" | "evaluation"): Column<Item>[] => [
    [`${part} episodes`, "count", ({ spend }) => spend[part].episodes],
    [`${part} steps`, "count", ({ spend }) => spend[part].steps],
    [`${part} tokens`, "count", ({ spend }) => spend[part].tokens],
    [`${part} USD`, "number", ({ spend }) => spend[part].cost_usd],
  ];
  return {
    id: "budgets",
    title: "Budgets spent",
    caption:
      "Training is train episodes, updates and gating. Gains are on the verdict's view, for the cost of training alone.",
    ...grid<Item>(items, [
      RUN,
      ...spent("training"),
      ...spent("evaluation"),
      ["episodes reused", "count", ({ spend }) => spend.reused.episodes || null],
      ["gain per million tokens", "number", ({ rate }) => rate?.per_million_tokens?.gain],
      ["gain per USD", "number", ({ rate }) => rate?.per_dollar?.gain],
    ]),
  };
}

function snapshots(runs: readonly ReportedRun[]): Table {
  const points = runs.flatMap(({ name: run, metrics }) =>
    Object.entries(metrics.snapshots).flatMap(([view, all]) =>
      all.map((values) => ({ run, view, ...values })),
    ),
  );
  type Item = (typeof points)[number];
  return {
    id: "snapshots",
    title: "Every snapshot",
    caption: "A faulted episode is a loss, and the repeats of a task count as one.",
    isDetail: true,
    ...grid<Item>(points, [
      RUN,
      ["view", "text", ({ view }) => view],
      ["point", "text", ({ point }) => point],
      ["train tasks seen", "count", ({ train_tasks_seen }) => train_tasks_seen],
      ["tasks", "count", ({ tasks }) => tasks],
      ["episodes", "count", ({ episodes }) => episodes],
      ["faults", "count", ({ faults }) => faults],
      ["success", "score", ({ success_rate }) => success_rate],
      ["score", "score", ({ mean_score }) => mean_score],
      ...bounds<Item>("", "score", ({ score_interval }) => score_interval),
      ["steps to success", "number", ({ steps_to_success }) => steps_to_success],
      ["hash", "text", ({ snapshot }) => snapshot],
    ]),
  };
}

function changes(runs: readonly ReportedRun[]): Table {
  return {
    id: "changes",
    title: "Every comparison",
    caption: 'The column "label alone" has no correction for multiple comparisons.',
    isDetail: true,
    ...grid(
      runs.flatMap(({ name: run, metrics }) =>
        metrics.changes.map((change) => ({ run, ...change })),
      ),
      [RUN, ...SIDES, ...CHANGE, ["label alone", "text", ({ label_alone }) => label_alone]],
    ),
  };
}

export function tablesOf(report: ExperimentReport): Table[] {
  const runs = report.arms.flatMap((arm) => arm.runs);
  return [
    verdicts(report),
    finalViews(runs),
    betweenArms(report),
    steps(report),
    budgets(runs),
    snapshots(runs),
    changes(runs),
  ];
}
