import type { Interval } from "../../stats/intervals.js";
import { compareMeans, type Measurement, meansByTask } from "../../stats/means.js";
import { signFlipTest } from "../../stats/significance.js";
import { faultOf, isEpisode, isWon, type RecordOutcome, scoreOf } from "./rows.js";

export type Label = "beneficial" | "harmful" | "neutral" | "inconclusive";

/** Plain JSON. A faulted episode is a loss. The numbers are null when the sides share no task. */
export type PairedComparison = ReturnType<typeof comparePaired>;

export type Pairing = {
  /** False if the sides are different runs, as those of two methods are. True by default. */
  readonly areRunsPaired?: boolean;
};

/** A change is neutral when its whole interval lies within this of 0. */
const NEUTRAL_MARGIN = 0.05;

/** Stricter than the test of scores, so that this second test adds few false findings. */
const FAULT_ALPHA = 0.01;

const share = (part: number, whole: number) => (whole > 0 ? part / whole : null);

/** The episodes among these rows that have a value. */
export function observationsOf<Row extends RecordOutcome>(
  rows: readonly Row[],
  measure: (row: Row) => number | boolean | null | undefined,
): Measurement[] {
  return rows.filter(isEpisode).flatMap((row) => {
    const [task, value] = [row.task_id ?? null, measure(row) ?? null];
    if (task === null || value === null) return [];
    return { run: row.run_id ?? null, task, value: Number(value) };
  });
}

/** Scores are taken to lie from 0 to 1, or as far beyond as they were seen to. */
export function scoreRange(scores: readonly Measurement[]): Interval {
  return [
    scores.reduce((least, { value }) => Math.min(least, value), 0),
    scores.reduce((most, { value }) => Math.max(most, value), 1),
  ];
}

function labelOf([low, high]: Interval): Label {
  if (low > 0) return "beneficial";
  if (high < 0) return "harmful";
  return labelWithoutChange([low, high]);
}

export function labelWithoutChange(interval: Interval | null): Label {
  const isNarrow = interval && interval[0] >= -NEUTRAL_MARGIN && interval[1] <= NEUTRAL_MARGIN;
  return isNarrow ? "neutral" : "inconclusive";
}

/** The test of the share of episodes that fault, if it shows a rise. */
function moreFaults(
  before: readonly RecordOutcome[],
  after: readonly RecordOutcome[],
  areRunsPaired: boolean,
) {
  if (!after.some(({ fault }) => fault)) return undefined;
  const faulted = (rows: readonly RecordOutcome[]) =>
    observationsOf(rows, ({ fault }) => Boolean(fault));
  const change = compareMeans(faulted(before), faulted(after), { limits: [0, 1], areRunsPaired });
  const hasRisen = change && !change.hasTooFewRuns && change.difference > 0;
  return hasRisen && change.p_value < FAULT_ALPHA ? change : undefined;
}

/** For each task that both sides played, whether each solved it. */
function solvedPairs(before: readonly RecordOutcome[], after: readonly RecordOutcome[]) {
  const later = meansByTask(observationsOf(after, isWon));
  return [...meansByTask(observationsOf(before, isWon))].flatMap(([task, was]) => {
    const now = later.get(task);
    return now === undefined ? [] : [{ task, was: was > 0.5, now: now > 0.5 }];
  });
}

/** The tasks that a comparison counts as fixed, and as lost. */
export function changedTasks(before: readonly RecordOutcome[], after: readonly RecordOutcome[]) {
  const changed = solvedPairs(before, after).filter(({ was, now }) => was !== now);
  return {
    fixed: changed.filter(({ now }) => now).map(({ task }) => task),
    lost: changed.filter(({ was }) => was).map(({ task }) => task),
  };
}

/**
 * Compares two snapshots, or two methods, on the tasks that both played. If nothing changed, the
 * label is beneficial or harmful at most about 5% of the time, for each call.
 */
export function comparePaired(
  before: readonly RecordOutcome[],
  after: readonly RecordOutcome[],
  { areRunsPaired = true }: Pairing = {},
) {
  // Where scores are negative, a fault's 0 would be the best of them.
  const [lowest] = scoreRange(observationsOf([...before, ...after], scoreOf));
  const scored = (row: RecordOutcome) => (row.fault ? lowest : scoreOf(row));
  const [earlier, later] = [observationsOf(before, scored), observationsOf(after, scored)];
  const both = [...earlier, ...later];
  const change = compareMeans(earlier, later, { limits: scoreRange(both), areRunsPaired });
  const { tasks = 0, runs = { before: 0, after: 0 }, hasTooFewRuns = false } = change ?? {};
  const pairs = solvedPairs(before, after);
  const flips = pairs.map(({ was, now }) => Number(now) - Number(was));
  const fixed = flips.filter((flip) => flip > 0).length;
  const lost = flips.filter((flip) => flip < 0).length;
  const solved = pairs.filter(({ was }) => was).length;
  const hasSeveralRuns = runs.before > 1 || runs.after > 1;
  const byScore = change && !hasTooFewRuns ? labelOf(change.interval) : "inconclusive";
  const isUndecided = byScore === "neutral" || byScore === "inconclusive";
  const byFaults = isUndecided ? moreFaults(before, after, areRunsPaired) : undefined;
  const label: Label = byFaults ? "harmful" : byScore;
  return {
    label,
    /** Tasks that both sides played, which are the sample. */
    tasks,
    /** Tasks that one side lacks. */
    tasks_left_out: new Set(both.map(({ task }) => task)).size - tasks,
    /** With one run on each side, nothing here covers the luck of training. */
    runs,
    /** There are several runs, but too few to rule out the luck of training. */
    too_few_runs: hasTooFewRuns,
    episodes: { before: earlier.length, after: later.length },
    faults: { before: before.filter(faultOf).length, after: after.filter(faultOf).length },
    /** Mean scores, each task weighing the same. */
    before: change?.before ?? null,
    after: change?.after ?? null,
    difference: change?.difference ?? null,
    /** 95%. It excludes 0 exactly when the scores make the label beneficial or harmful. */
    interval: change?.interval ?? null,
    /** Two-sided: on scores, or on faults where those make the label harmful. */
    p_value: (byFaults ?? change)?.p_value ?? 1,
    /**
     * Exact and two-sided, on successes. A task is solved if most of its attempts succeed. The test
     * knows nothing of runs, so it has no p-value when there are several.
     */
    mcnemar: { fixed, lost, p_value: hasSeveralRuns ? null : signFlipTest(flips).exact },
    /** Fixed of those that failed before, and lost of those that were solved. */
    fix_rate: share(fixed, pairs.length - solved),
    forget_rate: share(lost, solved),
  };
}
