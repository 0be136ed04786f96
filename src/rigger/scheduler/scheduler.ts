// Gives the trainer's steps to the lessons whose outcome is most uncertain, as in "Sampling for
// Learnability" (Rutherford et al., 2024). It is a pure function of the table and the settings.
//
// A row is one way to start an episode, and its level is its difficulty. A group holds related
// rows, such as all the starts along one win. Its frontier is the level that the policy wins half
// the time. A pool is a group that draws fresh tasks, and the plain row is the task with no lesson.

import type { SchedulerSettings } from "../../curriculum/scheduler-settings.js";
import { sum } from "../../util/arrays.js";
import { type Frontier, frontiersOf } from "./frontier.js";
import { type Group, type Row, totalOf } from "./table.js";

export interface Share {
  readonly group: Group;
  readonly row: Row;
  /** The row's fraction of the trainer's simulated steps. All the shares add up to 1. */
  readonly share: number;
}

/** Avoids a division by zero when every row is always won or always lost. */
const MIN_LEARNABILITY = 1e-6;

/** A row with less than this much of the weight of its group's best is left out. */
const MIN_RELATIVE_WEIGHT = 0.1;

/** A lesson with less than this share of the steps would hardly ever be drawn. */
const MIN_SHARE = 0.0005;

/** A rise in the log of the frontier that is more than noise. */
export const MIN_PROGRESS = 0.15;

/** Divides the steps among the plain row, which comes first, and those that `isOffered` accepts. */
export function schedule(
  groups: readonly Group[],
  isOffered: (row: Row, group: Group) => boolean,
  settings: SchedulerSettings,
): Share[] {
  const byGroup = [...frontiersOf(groups, settings)].map(([group, frontier]) => {
    const rows = group.rows.filter((row) => group.family === "plain" || isOffered(row, group));
    return weigh(group, rows, frontier, settings);
  });
  const onStarts = totalShare(byGroup.flat().filter(({ group }) => group.family === "start"));
  const weighted = byGroup.flatMap((rows) => spreadOut(rows, onStarts / settings.spread));
  const isPlain = ({ group }: Share) => group.family === "plain";
  const isHarder = ({ group }: Share) => group.family === "harder";
  const whole = scaled(weighted, 1 / totalShare(weighted));
  const capped = [
    ...whole.filter((each) => !isPlain(each) && !isHarder(each)),
    ...atMost(whole.filter(isHarder), settings.harder_share),
  ];
  const lessons = atMost(capped, 1 - settings.plain_floor).filter(
    ({ share }) => share >= MIN_SHARE,
  );
  const plain = whole.filter(isPlain).map((each) => ({ ...each, share: 1 - totalShare(lessons) }));
  return [...plain, ...lessons];
}

/** A group weighs as much as its best row, however many levels it has. */
export function weigh(
  group: Group,
  offered: readonly Row[],
  frontier: Frontier,
  { sharpness, pool_weight, patience }: SchedulerSettings,
): Share[] {
  const rows = offered.map((row) => ({
    group,
    row,
    share: Math.max(frontier.learnability(row), MIN_LEARNABILITY) ** sharpness,
  }));
  const best = Math.max(...rows.map(({ share }) => share));
  const kept = rows.map((each) =>
    each.share < MIN_RELATIVE_WEIGHT * best ? { ...each, share: 0 } : each,
  );
  // The plain task is the goal itself, so it never fades.
  const fading = group.family === "plain" ? 1 : 1 / (1 + (group.idleEpochs / patience) ** 2);
  return scaled(kept, (fading * (group.isPool ? pool_weight : 1) * best) / totalShare(kept));
}

/**
 * A few short starts show the policy a few states, and it would learn one action for all of them.
 * So a start gets at most `perAction` for each action that it leaves, and the next one gets the rest.
 */
function spreadOut(rows: readonly Share[], perAction: number): Share[] {
  // Along a short win that would leave nearly all to the last start, which may never be won.
  const limit = Math.max(perAction, totalShare(rows) / sum(rows.map(({ row }) => row.level)));
  let excess = 0;
  return rows.map((each, index) => {
    const isCapped = each.group.family === "start" && index < rows.length - 1;
    const wanted = each.share + excess;
    const share = isCapped ? Math.min(wanted, limit * each.row.level) : wanted;
    excess = wanted - share;
    return { ...each, share };
  });
}

/** Notes which groups' frontiers have risen. `played` gives a group's episodes in the last epoch. */
export function noteProgress(
  frontiers: ReadonlyMap<Group, Frontier>,
  played: (group: Group) => number,
  { memory }: SchedulerSettings,
): void {
  for (const [group, { mean }] of frontiers) {
    if (played(group) === 0 || totalOf(group.rows).episodes < memory / 4) continue;
    group.best ??= mean;
    if (mean - group.best < MIN_PROGRESS)
      group.idleEpochs += Math.min(1, played(group) / (memory / 4));
    else Object.assign(group, { best: mean, idleEpochs: 0 });
  }
}

function totalShare(shares: readonly Share[]): number {
  return sum(shares.map(({ share }) => share));
}

function scaled(shares: readonly Share[], factor: number): Share[] {
  return shares.map((each) => ({ ...each, share: each.share * factor }));
}

function atMost(shares: readonly Share[], limit: number): Share[] {
  return scaled(shares, Math.min(1, limit / totalShare(shares)));
}
