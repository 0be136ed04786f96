// How rows share evidence. As in item response theory, success falls along a logistic curve of the
// log of the level. A group's frontier is the level that the policy wins half the time.

import type { SchedulerSettings } from "../../curriculum/scheduler-settings.js";
import { at, median, range, sum } from "../../util/arrays.js";
import { type Group, type Row, totalOf } from "./table.js";

/** How far frontiers are considered beyond a group's easiest and hardest levels, in steps of this size. */
const TAIL_STEPS = 8;
const TAIL_STEP = 0.25;

/** How far like tasks' frontiers usually lie apart. */
const PRIOR_SCALE = 0.5;

/** Where a policy is taken to stand on its first win: about two actions from the end. */
const FIRST_FRONTIER = Math.log(2);

/** Fewer episodes say too little of a group to guide the others. */
const MIN_GUIDING_EPISODES = 3;

/** The curve always has a say, or a start that is lost for a whole epoch would not be tried in the next. */
const MAX_OWN_SHARE = 0.7;

type CurveSettings = Pick<SchedulerSettings, "slope" | "curve_weight" | "headroom">;

interface Curve {
  /** The log of the frontier. */
  readonly centre: number;
  readonly chance: number;
}

/** The posterior distribution of one group's curve. */
export class Frontier {
  private readonly curves: readonly Curve[];

  constructor(
    private readonly group: Group,
    private readonly settings: CurveSettings,
    priorCentre: number,
  ) {
    const played = group.rows.filter(({ counts }) => counts.episodes > 0);
    const curves = centresOf(group).map(({ centre, width }) => {
      const likelihoods = played.map(({ level, counts: { episodes, score } }) => {
        const logit = settings.slope * (centre - Math.log(level));
        return -score * softplus(-logit) - (episodes - score) * softplus(logit);
      });
      const prior = Math.log(width) - Math.abs(centre - priorCentre) / PRIOR_SCALE;
      return { centre, log: prior + sum(likelihoods) };
    });
    const highest = Math.max(...curves.map(({ log }) => log));
    const total = sum(curves.map(({ log }) => Math.exp(log - highest)));
    this.curves = curves.map(({ log, centre }) => ({
      centre,
      chance: Math.exp(log - highest) / total,
    }));
  }

  /** The expected log of the frontier. */
  get mean(): number {
    return sum(this.curves.map(({ centre, chance }) => centre * chance));
  }

  /** The expected score at a level. */
  success(level: number): number {
    return this.expect(level, (rate) => rate);
  }

  /** The expected variance of the score at a row, which for wins and losses is p(1 − p). */
  learnability({ level, counts }: Row): number {
    // The curve is only the prior for a row's own rate, since real tasks have cliffs and plateaus.
    const hasLevels = ["start", "parameters", "prefix"].includes(this.group.family);
    const most = hasLevels ? MAX_OWN_SHARE : 1;
    // A start that is mostly won is often lost only by chance, and practising it hardens habits.
    const headroom = hasLevels ? this.settings.headroom : 0;
    const share = Math.min(most, counts.episodes / (counts.episodes + this.settings.curve_weight));
    const observed = counts.episodes > 0 ? counts.score / counts.episodes : 0;
    const variance = this.expect(level, (rate) => {
      const own = share * observed + (1 - share) * rate;
      return own * (1 - own) * (2 * (1 - own)) ** headroom;
    });
    const { episodes, score, partial } = totalOf(this.group.rows);
    // Partial scores vary less than wins and losses with the same mean.
    const mean = (score + 0.5) / (episodes + 1);
    const spread = 1 - partial / (episodes + 1) / (mean * (1 - mean));
    return this.group.withinTasks * spread * variance;
  }

  private expect(level: number, of: (rate: number) => number): number {
    const rateOn = ({ centre }: Curve) =>
      1 / (1 + Math.exp(this.settings.slope * (Math.log(level) - centre)));
    return sum(this.curves.map((curve) => of(rateOn(curve)) * curve.chance));
  }
}

/** Each group's frontier. Starts along wins are expected to stand where those on other wins do. */
export function frontiersOf(
  groups: readonly Group[],
  settings: CurveSettings,
): Map<Group, Frontier> {
  const usual = usualFrontier(groups, settings);
  const centreOf = ({ family }: Group) => (family === "start" ? usual : 0);
  return new Map(groups.map((group) => [group, new Frontier(group, settings, centreOf(group))]));
}

/** The log of the median frontier along wins. */
export function usualFrontier(groups: readonly Group[], settings: CurveSettings): number {
  const means = groups
    .filter(
      ({ family, rows }) => family === "start" && totalOf(rows).episodes >= MIN_GUIDING_EPISODES,
    )
    .map((group) => new Frontier(group, settings, FIRST_FRONTIER).mean);
  return median(means) ?? FIRST_FRONTIER;
}

/** The frontiers to consider: at each level, between neighbours, and beyond both ends. */
function centresOf({ rows }: Group): { centre: number; width: number }[] {
  const logs = rows.map(({ level }) => Math.log(level));
  const tail = range(TAIL_STEPS).map((step) => (step + 1) * TAIL_STEP);
  const centres = [
    ...tail.map((step) => at(logs, 0) - step).reverse(),
    ...logs.flatMap((log, index) => (index > 0 ? [(at(logs, index - 1) + log) / 2, log] : [log])),
    ...tail.map((step) => at(logs, logs.length - 1) + step),
  ];
  return centres.map((centre, index) => ({
    centre,
    width: (centres[index + 1] ?? centre + TAIL_STEP) - (centres[index - 1] ?? centre - TAIL_STEP),
  }));
}

function softplus(value: number): number {
  return Math.max(value, 0) + Math.log1p(Math.exp(-Math.abs(value)));
}
