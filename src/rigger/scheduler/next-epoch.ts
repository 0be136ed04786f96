// Turns the table's shares into the next epoch's lessons, and into the report's lists of them.

import { narrow } from "../../core/dtypes.js";
import { identityOf, type Task, type TaskSelection, taskKey } from "../../core/tasks.js";
import type { Curriculum } from "../../curriculum/curriculum.js";
import type { Lesson } from "../../curriculum/lesson.js";
import type { SchedulerSettings } from "../../curriculum/scheduler-settings.js";
import { at, groupBy, sum } from "../../util/arrays.js";
import { counted } from "../../util/text.js";
import { mapInTurns } from "../../util/turns.js";
import type { WrapperSet } from "../../wrappers/wrapper-set.js";
import type { Designer, Round } from "../designer.js";
import type { ParameterLessons } from "../families/parameters.js";
import type { PrefixLessons } from "../families/prefixes.js";
import { needsRail, startAlong } from "../families/starts.js";
import { isMastered } from "../observation/diagnose.js";
import { type Assessment, figuresOf, isTaught } from "../validation/judge.js";
import { isClear, placeInBand } from "../validation/protocol.js";
import { bindStage } from "../validation/validator.js";
import type { Win } from "../wins/win-store.js";
import type { Assistance } from "./assistance.js";
import type { LessonTable } from "./lesson-table.js";
import { type Share, schedule } from "./scheduler.js";
import { type Group, type Row, type RowLesson, totalOf } from "./table.js";
import { limitEachTask } from "./task-share.js";
import type { Taught } from "./taught.js";

export interface EpochInputs {
  readonly curriculum: Curriculum;
  readonly round: Round;
  readonly designer: Designer;
  readonly table: LessonTable;
  readonly assistance: Assistance;
  readonly parameters: ParameterLessons | undefined;
  readonly prefixes: PrefixLessons | undefined;
  readonly settings: SchedulerSettings;
  /** A budget or a failure stopped the round, so an old lesson may be better than none. */
  readonly wasCutShort: boolean;
}

export class NextEpoch {
  private readonly wins: Map<Group, Win>;
  /** The rows that this round has validated or proved. */
  private readonly judged = new Map<Row, readonly Assessment[]>();
  private readonly inForce: Map<string, WrapperSet>;

  /** None of the lessons in force is a row of the table, as when the user has set them. */
  private readonly isUsersEpoch: boolean;

  constructor(private readonly inputs: EpochInputs) {
    const { curriculum, table, designer } = inputs;
    const known = table.groups.flatMap(({ rows }) => rows.flatMap(({ lessons }) => lessons));
    const hashes = new Set(known.map(({ wrapperSet }) => wrapperSet));
    this.isUsersEpoch = curriculum.epoch.lessons.every(({ set }) => !hashes.has(set.hash));
    this.wins = table.setWins(designer.wins ?? []);
    // The user may have set other lessons since the last round.
    this.inForce = new Map(curriculum.epoch.lessons.map(({ set }) => [set.hash, set]));
  }

  /** Every lesson but the plain one, those that are accepted first. */
  async choose(): Promise<Taught[]> {
    const { table, round, assistance, settings } = this.inputs;
    const { validator, hasTrainer, isPlainsTurn } = round;
    this.readAssessments(validator.assessments);
    const isOld = this.oldRowsToKeep();
    const judgesStarts = hasTrainer && validator.settings.protocol !== "five_and_five";
    const isAnyStart = (group: Group) =>
      (judgesStarts || round.training !== undefined) && group.family === "start";
    const isWanted = (row: Row, group: Group) =>
      !(isPlainsTurn && group.family === "start") &&
      (isAnyStart(group) ||
        this.judged.has(row) ||
        (group.family !== "prefix" && isOld(row, group)));
    await this.proveStarts(schedule(table.groups, isWanted, settings));

    const isReady = (row: Row, group: Group) => row.lessons.length > 0 && isWanted(row, group);
    const scheduled = schedule(table.groups, isReady, settings);
    const { parameters, prefixes } = this.inputs;
    const [plain, ...shares] = parameters?.withReview(scheduled) ?? scheduled;
    const chosen = new Set(shares.map(({ group }) => group));
    table.drop((group) => ["harder", "written"].includes(group.family) && !chosen.has(group));

    // A share of the steps becomes a share of the episodes by what an episode costs.
    const episodesOf = (each: Share) => each.share / this.costOf(each);
    const total = sum([plain as Share, ...shares].map(episodesOf));
    const rows = await mapInTurns(shares, async (each) => {
      const starts = this.judged.get(each.row) ?? (await this.carryOver(each));
      const weight = episodesOf(each) / total / starts.length;
      return starts.map((start) => ({ ...start, weight: weight * assistance.strength(start) }));
    });
    const isWritten = (_: unknown, index: number) => at(shares, index).group.family === "written";
    const limit = Math.max(settings.task_share, 1 / this.inputs.curriculum.split.trainingSize);
    const pooled = [
      ...rows.filter((row, index) => !isWritten(row, index)).flat(),
      ...limitEachTask(rows.filter(isWritten).flat(), limit),
    ].filter(({ weight }) => weight > 0);
    const taught = (await prefixes?.byQuestion(pooled)) ?? pooled;
    const staged = taught.find(({ set }) => set.bounds.replayed > 0);
    if (staged && hasTrainer) await validator.confirmStart(staged);
    return taught
      .filter(({ set }) => !validator.doesNotReplay || set.bounds.replayed === 0)
      .sort((a, b) => Number(a.status !== "accepted") - Number(b.status !== "accepted"));
  }

  /** The plain environment on fresh tasks, with all the weight that the others leave, and then those. */
  lessonsOf(taught: readonly Taught[]): readonly Lesson[] {
    const { curriculum, round } = this.inputs;
    const mayStay = this.isUsersEpoch && !round.validator.doesNotReplay && !round.isPlainsTurn;
    if (taught.length === 0 && this.isStuck && mayStay && !this.inputs.prefixes)
      return curriculum.epoch.lessons;
    const lessons = taught.flatMap(({ set, task, candidate, weight, portions }) => {
      const whole = { tasks: candidate.onFreshTasks ? undefined : onlyTask(task), weight };
      return (portions ?? [whole]).map((each) => curriculum.lesson(set, each.tasks, each.weight));
    });
    const rest = 1 - sum(lessons.map(({ weight }) => weight));
    return [curriculum.lesson(curriculum.base, undefined, rest), ...lessons];
  }

  /** The round has nothing new for a policy that needs help, so the old lessons are the best there are. */
  private get isStuck(): boolean {
    const { round, wasCutShort } = this.inputs;
    const neverWins = round.evidence.every(({ successRate }) => successRate === 0);
    return this.judged.size === 0 && (wasCutShort || neverWins);
  }

  private readAssessments(assessments: readonly Assessment[]): void {
    const { table, parameters, prefixes } = this.inputs;
    for (const [row, each] of [parameters, prefixes].flatMap((family) => family?.assessments ?? []))
      this.judged.set(row, [each]);
    const groups = new Map([...this.wins].map(([group, { task }]) => [taskKey(task), group]));
    for (const each of assessments) {
      const group = each.actionsLeft === undefined ? undefined : groups.get(taskKey(each.task));
      const row = group && table.addStart(group, each);
      if (row && isTaught(each)) this.judged.set(row, [each]);
    }
    const own = assessments.filter((each) => isTaught(each) && each.actionsLeft === undefined);
    for (const starts of groupBy(own, (each) => each.rollouts ?? each).values())
      this.judged.set(table.addLesson(starts), starts);
  }

  /** Lessons in force stay while a trainer judges them, or the round found nothing in their place. */
  private oldRowsToKeep(): (row: Row, group: Group) => boolean {
    const { round, wasCutShort, curriculum } = this.inputs;
    const { evidence, validator, hasTrainer, note } = round;
    const { isStuck } = this;
    if (!hasTrainer && !isStuck && !wasCutShort) return () => false;
    const settled = [
      ...validator.assessments.filter((each) => isTaught(each) || each.status === "faulted"),
      ...evidence.filter((each) => !hasTrainer && isMastered(each, curriculum.settings)),
    ];
    const replaced = new Set(settled.map(({ task }) => identityOf(task)));
    const hasNewHarder = validator.assessments.some(
      (each) => isTaught(each) && each.candidate.direction === "harder",
    );
    const isOld = ({ lessons }: Row, { family }: Group) =>
      lessons.length > 0 &&
      !(hasNewHarder && family === "harder") &&
      lessons.every((each) => this.inForce.has(each.wrapperSet) && !replaced.has(identityOf(each)));
    const kept = this.inputs.table.groups.flatMap((group) =>
      group.rows.filter((row) => !this.judged.has(row) && isOld(row, group)),
    );
    if (!hasTrainer && kept.length > 0)
      note(
        isStuck
          ? "No candidate was accepted, so the lessons stay as they were."
          : `The round did not get to ${counted(kept.length, "old lesson")}, left in place.`,
      );
    return isOld;
  }

  /** Proves the witnesses of starts that have never been lessons, as far as the budget goes. */
  private async proveStarts(shares: readonly Share[]): Promise<void> {
    const { round, table } = this.inputs;
    const unproved = shares
      .filter(({ group, row }) => this.wins.has(group) && row.lessons.length === 0)
      .sort((a, b) => b.share - a.share);
    const proposals = await mapInTurns(unproved, (each) => this.proposalFor(each));
    for (const [index, assessment] of (await round.validator.putOnTrial(proposals)).entries()) {
      const row = table.addStart(at(unproved, index).group, assessment);
      if (isTaught(assessment)) this.judged.set(row, [assessment]);
    }
  }

  private proposalFor({ group, row }: Share) {
    const { round, curriculum } = this.inputs;
    const win = this.wins.get(group) as Win;
    const railed = needsRail(group, row.level, curriculum.epoch.number) ? group : undefined;
    return startAlong(round, win, row.level, railed);
  }

  /** A row's lessons from an earlier round, with the trainer's figures. */
  private async carryOver(share: Share): Promise<Assessment[]> {
    const { table, curriculum } = this.inputs;
    const { row, group } = share;
    const tally = table.tallyOn(row);
    const { settings } = curriculum;
    const isAccepted = isClear(tally, settings) && placeInBand(tally, settings) === "accepted";
    const reason =
      tally.count === 0
        ? "On trial: the trainer has not played it since the last round."
        : `${isAccepted ? "Kept" : "On trial"}: the trainer won ${tally.wins} of its last ${counted(tally.count, "episode")} on it.`;
    return mapInTurns(row.lessons, async (lesson) => {
      const { set, witness, direction } = await this.rebuild(share, lesson);
      const { seed, id, assisted } = lesson;
      const candidate = {
        wrappers: set.data,
        wrapperSet: set.hash,
        task: id,
        seed: narrow(seed),
        ...figuresOf(tally),
        witness,
        reason,
        assisted,
        direction,
        onFreshTasks: group.isPool || undefined,
        kept: true,
      };
      return { status: isAccepted ? "accepted" : "on_trial", task: { seed, id }, set, candidate };
    });
  }

  private async rebuild(share: Share, lesson: RowLesson) {
    if (!this.wins.has(share.group))
      return { ...lesson, set: this.inForce.get(lesson.wrapperSet) as WrapperSet };
    const { task, wrappers, limits = [], witness, direction } = await this.proposalFor(share);
    const bound = bindStage(wrappers, task, lesson.reaches ?? "");
    const set = this.inputs.curriculum.base.with([...bound, ...limits]);
    lesson.wrapperSet = set.hash;
    return { set, witness, direction };
  }

  /** The simulated steps of one episode: the row's own mean, or else a guess from its group. */
  private costOf({ group, row }: Share): number {
    const { parameters } = this.inputs;
    if (parameters && group.family === "parameters") return parameters.costOf(row);
    // Until it is played, a reply with a prefix is taken to cost as much as one with none.
    const { plain } = this.inputs.table;
    if (group.family === "prefix" && row.counts.episodes === 0)
      return this.costOf({ group: plain, row: at(plain.rows, 0), share: 0 });
    const { lanes, base } = this.inputs.round.player;
    const win = this.wins.get(group);
    const { episodes, steps } = row.counts;
    if (!win) return episodes > 0 ? Math.max(1, steps / episodes) : lanes.longestEpisode(base);
    const all = totalOf(group.rows);
    const actionsLeft = sum(group.rows.map(({ level, counts }) => level * counts.episodes));
    const stepsPerAction = (all.steps - all.replayed + 2 * row.level) / (actionsLeft + row.level);
    const replayed = all.episodes > 0 ? all.replayed / all.episodes : 0;
    return Math.max(1, (steps + stepsPerAction * row.level + replayed) / (episodes + 1));
  }
}

export function plainShareOf({ base }: Curriculum, lessons: readonly Lesson[]): number {
  const weigh = (some: readonly Lesson[]) => sum(some.map(({ weight }) => weight));
  return (
    weigh(lessons.filter(({ set, tasks }) => !tasks && set.hash === base.hash)) / weigh(lessons)
  );
}

export function onlyTask({ id, seed }: Task): TaskSelection {
  return id === undefined ? { seeds: [[seed, seed]] } : { ids: [id] };
}
