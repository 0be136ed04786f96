import { z } from "zod";
import { isWritten } from "../../../core/spaces.js";
import type { Curriculum } from "../../../curriculum/curriculum.js";
import type { FamilyName } from "../../../curriculum/objectives.js";
import { at, range, sum } from "../../../util/arrays.js";
import type { Round } from "../../designer.js";
import type { Draft } from "../../families/context.js";
import { FamilyContext } from "../../families/context.js";
import type { Family, Levels } from "../../families/family.js";
import { FAMILIES } from "../../families/index.js";
import {
  checkLookAlikes,
  checkLosses,
  checkWrongAnswers,
  type Objection,
  SAMPLED_EPISODES,
} from "../../families/learnable.js";
import type { Habits } from "../../observation/habits/habits.js";
import { watch } from "../../observation/habits/watch.js";
import type { Evidence } from "../../observation/observe.js";
import type { Assessment, Status } from "../../validation/judge.js";
import { LevelSearch, outcomeOf } from "../../validation/level-search.js";

/** Where each family stood when it was last tried, and the epoch that was then in force. */
export const progressSchema = z.record(
  z.string(),
  z.object({ level: z.int().optional(), epoch: z.int(), wasAccepted: z.boolean() }),
);

export type FamilyProgress = z.output<typeof progressSchema>[string];

/** Tasks that a lesson of its own wrappers for each is built on, and that one on fresh tasks is proved on. */
const MAX_TASKS = 12;
const TASKS_TO_PROVE = 3;

const MIN_EPISODES = 20;

/** Levels that a family tries in one round. The next round goes on from where it stopped. */
const MAX_TRIES = 5;

/** The tasks observed may be ones that the policy has learnt by heart, so the trainer's own record counts too. */
export function plainSuccess({ evidence, trained }: Round): number {
  const observed = sum(evidence.map(({ successRate }) => successRate)) / evidence.length;
  const { wins, count } = trained;
  return count >= MIN_EPISODES ? Math.min(observed, wins / count) : observed;
}

/** One round's harder lessons. Each family in turn is bisected into the band, until the steps are spent. */
export class Hardener {
  private readonly context: FamilyContext;
  /** A lesson on fresh tasks is only known to be harder if the policy wins those without it. */
  private readonly winsFreshTasks: boolean;
  private readonly stopsAt: number;

  constructor(
    private readonly round: Round,
    curriculum: Curriculum,
    mastered: readonly Evidence[],
    steps: number,
    private readonly progress: Map<string, FamilyProgress>,
    private readonly habits: Habits,
  ) {
    const { player, validator } = round;
    this.context = new FamilyContext(round, curriculum, mastered.slice(0, MAX_TASKS), steps);
    this.winsFreshTasks = plainSuccess(round) > validator.settings.band_high;
    this.stopsAt = player.budget.left - steps;
  }

  /** Returns the families that applied. */
  async harden(names: readonly FamilyName[]): Promise<FamilyName[]> {
    const applied: FamilyName[] = [];
    const { objective = "band" } = this.context.curriculum.settings.search ?? {};
    const hasObjective = objective !== "band" && objective !== "difficulty";
    const wanted = names.filter((name) => hasObjective || !FAMILIES[name].needsObjective);
    for (const name of this.inTurn(wanted)) {
      if (this.isSpent || this.context.wins.length === 0) break;
      const levels = await FAMILIES[name].fit(this.context);
      if (!levels) continue;
      applied.push(name);
      await this.tune(name, levels);
    }
    return applied;
  }

  private get isSpent(): boolean {
    const { player, validator } = this.round;
    return player.budget.left <= this.stopsAt || validator.isSpent(player.base);
  }

  /** Families that gave a lesson last time alternate with the rest, and each group takes turns. */
  private inTurn(names: readonly FamilyName[]): FamilyName[] {
    const triedIn = (name: FamilyName) => this.progress.get(name)?.epoch ?? -1;
    const sorted = names.toSorted((a, b) => triedIn(a) - triedIn(b));
    const fruitful = sorted.filter((name) => this.progress.get(name)?.wasAccepted);
    const others = sorted.filter((name) => !fruitful.includes(name));
    return sorted.flatMap((_, index) => [fruitful[index] ?? [], others[index] ?? []].flat());
  }

  private async tune(name: FamilyName, levels: Levels): Promise<void> {
    const search = new LevelSearch(levels.count, this.progress.get(name)?.level);
    let status: Status | undefined;
    let lost: readonly Assessment[] = [];
    let tries = 0;
    do {
      const assessments = await this.attempt(FAMILIES[name], levels, search.level);
      const proved = assessments.filter((each) => each.status !== "unwinnable");
      status = proved[0]?.status ?? "unwinnable";
      if (status === "accepted" || status === "impossible") lost = proved;
      search.learn(outcomeOf(status));
    } while (!search.isOver && ++tries < MAX_TRIES && !this.isSpent);
    const { epoch } = this.context.curriculum;
    this.progress.set(name, {
      level: search.level,
      epoch: epoch.number,
      wasAccepted: status === "accepted",
    });
    await this.probe(name, levels, lost);
  }

  private async attempt(family: Family, levels: Levels, level: number): Promise<Assessment[]> {
    const { context } = this;
    const { validator } = this.round;
    const isFresh = levels.suitsAnyTask && this.winsFreshTasks;
    const needsAllWins = !isFresh || family.altersObservations;
    const drafts = await levels.draft(
      level,
      context.wins.slice(0, needsAllWins ? undefined : TASKS_TO_PROVE),
    );
    if (drafts.length === 0) return [];
    const objection = await this.objectionTo(family, levels, drafts);
    if (objection) {
      const { task, wrappers } = at(drafts, 0);
      const set = await context.setOf(wrappers);
      return [validator.refuse({ task, set }, objection.reason, objection.status)];
    }
    if (isFresh) return validator.validate([await context.propose(at(drafts, 0), true)]);
    return validator.validateTogether(
      await Promise.all(drafts.map((each) => context.propose(each, false))),
    );
  }

  private async objectionTo(
    family: Family,
    levels: Levels,
    drafts: readonly Draft[],
  ): Promise<Objection | undefined> {
    // Such a lesson shows all that the plain task does, and its witnesses use no hindsight.
    if (levels.suitsAnyTask && !family.altersObservations) return undefined;
    const { context } = this;
    const scripts = await context.scriptsOf(drafts);
    const objection = await checkLookAlikes(context, scripts);
    if (objection) return objection;
    if (family.blocksCommands) return checkWrongAnswers(context, scripts);
    if (!family.altersObservations) return undefined;
    const { set } = at(scripts, 0);
    const tasks = this.winsFreshTasks
      ? range(SAMPLED_EPISODES).map(() => context.curriculum.drawTask({ set }, this.round.random))
      : range(Math.max(SAMPLED_EPISODES, drafts.length)).map(
          (index) => at(drafts, index % drafts.length).task,
        );
    return checkLosses(context, set, tasks);
  }

  /** Watches the policy under a lesson that it often loses, for the habit that the family brings out. */
  private async probe(
    name: FamilyName,
    levels: Levels,
    lesson: readonly Assessment[],
  ): Promise<void> {
    const { probes } = FAMILIES[name];
    const [first] = lesson;
    // Elsewhere there is no stop and no command to block, so there would be nothing to see.
    if (!probes || !first || !isWritten(this.round.description.actionSpace)) return;
    const starts =
      levels.suitsAnyTask && this.winsFreshTasks
        ? this.context.wins.map(({ task }) => ({ task, set: first.set }))
        : lesson;
    this.habits.read(this.round, probes.kind, await watch(this.round, starts), probes.under);
  }
}
