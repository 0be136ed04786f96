// Keeps a curriculum's table in step with the trainer's episodes, the rollouts and the designer.

import { contentHash, type Json } from "../../core/json.js";
import { identityOf, type Task, taskKey } from "../../core/tasks.js";
import type { Curriculum } from "../../curriculum/curriculum.js";
import type { JournalEntry } from "../../curriculum/journal.js";
import type { SchedulerSettings } from "../../curriculum/scheduler-settings.js";
import { scoreOf } from "../../lanes/episode.js";
import type { Rollout } from "../../lanes/rollout.js";
import { at, groupBy, median, sum } from "../../util/arrays.js";
import { getOrSet } from "../../util/cache.js";
import { mapInTurns } from "../../util/turns.js";
import { Stage } from "../../wrappers/stage.js";
import type { WinProgress } from "../designer.js";
import { cliffOf, levelsOf } from "../families/starts.js";
import type { Evidence } from "../observation/observe.js";
import type { Assessment } from "../validation/judge.js";
import { maxRollouts, type Tally } from "../validation/protocol.js";
import type { Win } from "../wins/win-store.js";
import { type Frontier, frontiersOf, usualFrontier } from "./frontier.js";
import { noteProgress } from "./scheduler.js";
import {
  discount,
  type Group,
  newGroup,
  type Row,
  type RowLesson,
  type RowOutcome,
  record,
  rowAt,
  totalOf,
} from "./table.js";
import { RARE } from "./turns.js";

/** The level of a group that has only one row. */
const ONLY_LEVEL = 1;

/** With less evidence, the share of a pool's variance that lies within tasks is not measured. */
const MIN_REPEATED_TASKS = 3;
const MIN_WINS_AND_LOSSES = 3;

/** The earlier evidence counts as at most this many tasks, so that the figure follows the policy. */
const MAX_REPEATED_TASKS = 64;

export class LessonTable {
  /** The trainer's episodes on fresh tasks with no lesson, since the last round. */
  readonly plainEntries: JournalEntry[] = [];
  /** Its wins on starts along known wins, with their steps and the actions that were left. */
  readonly wonStarts: { played: number; level: number }[] = [];
  private readonly byKey: Map<string, Group>;
  /** The trainer's newest episodes on each row, since the last round. */
  private readonly newest = new Map<Row, boolean[]>();
  /** As the trainer's episodes left them, before this round's rollouts. */
  private frontiers = new Map<Group, Frontier>();
  /** Where most wins have stopped teaching, one more is unlikely to, so it starts with these. */
  private usualIdleEpochs = 0;

  constructor(
    private readonly curriculum: Curriculum,
    stored: readonly Group[],
    private readonly settings: SchedulerSettings,
  ) {
    this.byKey = new Map(stored.map((group) => [group.key, group]));
    if (!this.byKey.has("plain")) this.byKey.set("plain", newGroup("plain", "plain", true));
    rowAt(this.plain, ONLY_LEVEL);
  }

  get groups(): Group[] {
    return [...this.byKey.values()];
  }

  get plain(): Group {
    return this.byKey.get("plain") as Group;
  }

  get plainTally(): Tally {
    const { wins, episodes } = totalOf(this.plain.rows);
    return { wins, count: episodes };
  }

  /** Its mean score, in which partial scores count. */
  get plainScore(): number {
    const { score, episodes } = totalOf(this.plain.rows);
    return episodes > 0 ? score / episodes : 0;
  }

  /** Whether the plain task is won too seldom to teach much by itself. */
  get areWinsRare(): boolean {
    const { wins, count } = this.plainTally;
    return wins <= RARE * count;
  }

  /** The log of the median frontier along wins, if there are any. */
  get usualFrontier(): number | undefined {
    const hasWins = this.groups.some(({ family }) => family === "start");
    return hasWins ? usualFrontier(this.groups, this.settings) : undefined;
  }

  /** Starts that were paused keep their counts, so that they can go on from where they stood. */
  async readTraining(entries: readonly JournalEntry[], werePaused = false): Promise<void> {
    const rows = new Map(
      this.groups.flatMap((group) =>
        group.rows.flatMap((row) =>
          row.lessons.map((each) => [lessonKey(each, group.isPool), [group, row] as const]),
        ),
      ),
    );
    const played = new Map<Group, number>();
    const plain = this.plainEntries;
    // An epoch of a few episodes has changed the policy little.
    const { decay, memory } = this.settings;
    const aged = this.groups.filter(({ family }) => !(werePaused && family === "start"));
    for (const group of aged) discount(group, decay ** Math.min(1, entries.length / memory));
    await mapInTurns(entries, (entry) => {
      const { task, wrapperSet, isPicked } = entry;
      const isPlain = wrapperSet === this.curriculum.base.hash && !isPicked;
      const lesson = { wrapperSet, ...task };
      const found = rows.get(lessonKey(lesson, false)) ?? rows.get(lessonKey(lesson, true));
      const [group, row] = isPlain ? [this.plain, at(this.plain.rows, 0)] : (found ?? []);
      if (!group || !row) return;
      if (isPlain) plain.push(entry);
      if (entry.won && group.family === "start")
        this.wonStarts.push({ played: entry.played, level: row.level });
      record(group, row.level, outcomeOfEntry(entry), memory);
      played.set(group, (played.get(group) ?? 0) + 1);
      if (!this.newest.get(row)?.push(entry.won)) this.newest.set(row, [entry.won]);
    });
    // A trainer that does not repeat tasks cannot renew the figure, so it fades.
    if (
      plain.length > 1 &&
      new Set(plain.map(({ task }) => identityOf(task))).size === plain.length
    )
      this.plain.withinTasks += (1 - decay) * (1 - this.plain.withinTasks);
    this.measureWithinTasks(plain);
    this.frontiers = frontiersOf(this.groups, this.settings);
    noteProgress(this.frontiers, (group) => played.get(group) ?? 0, this.settings);
    const starts = this.groups.filter(({ family }) => family === "start");
    this.usualIdleEpochs =
      median(starts.map((group) => (this.isMastered(group) ? 0 : group.idleEpochs))) ?? 0;
  }

  /** The trainer's last episodes on a row. */
  tallyOn(row: Row): Tally {
    const newest = this.newest.get(row)?.slice(-maxRollouts(this.curriculum.settings)) ?? [];
    return { wins: newest.filter(Boolean).length, count: newest.length };
  }

  readObserved(evidence: readonly Evidence[]): void {
    const rollouts = evidence.flatMap((each) => each.rollouts);
    this.readRollouts(this.plain, ONLY_LEVEL, rollouts);
    this.measureWithinTasks(rollouts.map((each) => ({ task: each.task, ...outcomeOf(each) })));
  }

  progressOn(task: Task): WinProgress {
    const group = this.groups.find((each) => each.task === taskKey(task));
    const mean =
      (group && this.frontiers.get(group)?.mean) ?? usualFrontier(this.groups, this.settings);
    const overdue = (group?.idleEpochs ?? 0) - this.settings.patience;
    const isStuck = overdue > this.usualIdleEpochs;
    const isSettled = group !== undefined && (isStuck || this.isMastered(group));
    return { frontier: Math.exp(mean), isSettled, isAdvancing: !isSettled && overdue <= 0 };
  }

  private isMastered(group: Group): boolean {
    const success = this.frontiers.get(group)?.success(group.rows.at(-1)?.level ?? 1) ?? 0;
    return group.best !== undefined && success > this.curriculum.settings.band_high;
  }

  /** Gives each win its rows, and drops those of any other. Returns the wins by their groups. */
  setWins(wins: readonly Win[]): Map<Group, Win> {
    const byGroup = new Map<Group, Win>();
    for (const win of wins) {
      const key = `start ${contentHash(win.actions as Json)} ${taskKey(win.task)}`;
      const group = this.byKey.get(key) ?? this.addWin(key, win);
      const cliff = cliffOf(group);
      if (cliff) rowAt(group, Math.ceil((cliff.won + cliff.lost) / 2));
      byGroup.set(group, win);
    }
    this.drop((group) => group.family === "start" && !byGroup.has(group));
    return byGroup;
  }

  /** The trainer's plain episodes on the win's task are the first outcomes of its hardest row. */
  private addWin(key: string, win: Win): Group {
    const idleEpochs = this.usualIdleEpochs;
    const group = { ...newGroup(key, "start", false), task: taskKey(win.task), idleEpochs };
    this.byKey.set(key, group);
    for (const level of levelsOf(win)) rowAt(group, level);
    for (const entry of this.plainEntries.filter(({ task }) => taskKey(task) === taskKey(win.task)))
      record(group, win.actions.length, outcomeOfEntry(entry), this.settings.memory);
    return group;
  }

  /** A group whose rows all draw fresh tasks. It is added if it is missing. */
  poolOf(family: Group["family"], key: string = family): Group {
    return getOrSet(this.byKey, key, () => newGroup(key, family, true));
  }

  /** Takes in a judged start along a win, and returns its row. */
  addStart(group: Group, assessment: Assessment): Row {
    const { task, set, actionsLeft = 0, rollouts = [], candidate } = assessment;
    const rewards = assessment.rewards?.filter(Number.isFinite) ?? [];
    group.stepCost = Math.max(group.stepCost, -(median(rewards) ?? 0));
    group.bestReward = rewards.reduce((a, b) => Math.max(a, b), group.bestReward);
    const row = rowAt(group, actionsLeft);
    this.readRollouts(group, actionsLeft, rollouts);
    const reaches = set.wrappers.findLast((each) => each instanceof Stage)?.options.reaches;
    if (candidate.witness) row.lessons = [{ wrapperSet: set.hash, ...task, reaches }];
    return row;
  }

  /** Takes in a designer's own lesson, which may have several starts, and returns its row. */
  addLesson(starts: readonly Assessment[]): Row {
    const lessons = starts.map(({ task, set, candidate: { witness, assisted, direction } }) => ({
      wrapperSet: set.hash,
      ...task,
      witness,
      assisted,
      direction,
    }));
    const { candidate, rollouts = [] } = at(starts, 0);
    const isPool = candidate.onFreshTasks === true;
    const family = candidate.direction === "harder" ? "harder" : "written";
    const group = newGroup(`${family} ${lessonKey(at(lessons, 0), isPool)}`, family, isPool);
    this.byKey.set(group.key, group);
    this.readRollouts(group, ONLY_LEVEL, rollouts);
    return Object.assign(rowAt(group, ONLY_LEVEL), { lessons });
  }

  /** With no trainer, the next round's policy may be any other, so no outcome of this one's counts. */
  forgetOutcomes(): void {
    for (const group of this.groups) discount(group, 0);
    this.plain.repeatedTasks = 0;
  }

  drop(isUnwanted: (group: Group) => boolean): void {
    for (const group of this.groups) if (isUnwanted(group)) this.byKey.delete(group.key);
  }

  readRollouts(group: Group, level: number, rollouts: readonly Rollout[]): void {
    for (const each of rollouts) record(group, level, outcomeOf(each), this.settings.memory);
  }

  /** Tasks that are always won and tasks that are always lost average to a half, and teach nothing. */
  private measureWithinTasks(episodes: readonly { task: Task; score: number }[]): void {
    const repeated = [...groupBy(episodes, ({ task }) => identityOf(task)).values()]
      .map((same) => same.map(({ score }) => score))
      .filter(({ length }) => length > 1);
    const scores = repeated.flat();
    const fewest = Math.min(sum(scores), scores.length - sum(scores));
    if (repeated.length < MIN_REPEATED_TASKS || fewest < MIN_WINS_AND_LOSSES) return;
    const overall = varianceOf(scores);
    const within = sum(repeated.map(varianceOf)) / repeated.length;
    const measured = overall > 0 ? Math.min(1, within / overall) : 1;
    // An epoch may repeat only a few tasks, so its figure counts beside the earlier ones.
    const { plain } = this;
    plain.repeatedTasks = Math.min(plain.repeatedTasks, MAX_REPEATED_TASKS) + repeated.length;
    plain.withinTasks += ((measured - plain.withinTasks) * repeated.length) / plain.repeatedTasks;
  }
}

/** Tells apart the lessons of an epoch. A pool's is the same on any task. */
export function lessonKey(lesson: RowLesson, isPool: boolean): string {
  return isPool ? lesson.wrapperSet : `${lesson.wrapperSet} ${identityOf(lesson)}`;
}

function outcomeOf({ result, steps, replayed }: Rollout): RowOutcome {
  const score = scoreOf(result?.verdict?.success, result?.verdict?.score);
  return { score, steps: steps + replayed, replayed };
}

function outcomeOfEntry({ won, score, steps, played }: JournalEntry): RowOutcome {
  return { score: scoreOf(won, score), steps, replayed: steps - played };
}

function varianceOf(values: readonly number[]): number {
  const mean = sum(values) / values.length;
  return sum(values.map((value) => (value - mean) ** 2)) / (values.length - 1);
}
