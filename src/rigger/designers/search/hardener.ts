import { isWritten } from "../../../core/spaces.js";
import type { Curriculum } from "../../../curriculum/curriculum.js";
import type { FamilyName } from "../../../curriculum/objectives.js";
import { at, range, sum } from "../../../util/arrays.js";
import type { Round } from "../../designer.js";
import type { Draft } from "../../families/context.js";
import { Workshop } from "../../families/context.js";
import type { Dial, Family } from "../../families/family.js";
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
import { LevelSearch } from "../../validation/level-search.js";
import type { Fate, Judgement } from "../../validation/validator.js";

/** Where a family stood when it was last tried. */
export interface Standing {
  readonly level?: number | undefined;
  /** The epoch that was in force. */
  readonly epoch: number;
  readonly wasAccepted: boolean;
}

/** Tasks that a lesson of its own wrappers for each is built on, and that one on fresh tasks is proved on. */
const MOST_TASKS = 12;
const TASKS_TO_PROVE = 3;

const TELLING_EPISODES = 20;

/** Levels that a family tries in one round. The next round goes on from where it stopped. */
const MAX_TRIES = 5;

const OUTCOMES: Partial<Record<Fate, "easy" | "hard">> = {
  trivial: "easy",
  impossible: "hard",
  unwinnable: "hard",
};

/** The tasks observed may be ones that the policy has learnt by heart, so the trainer's own record counts too. */
export function plainSuccess({ evidence, trained }: Round): number {
  const observed = sum(evidence.map(({ successRate }) => successRate)) / evidence.length;
  const { wins, count } = trained;
  return count >= TELLING_EPISODES ? Math.min(observed, wins / count) : observed;
}

/** One round's harder lessons. Each family in turn is bisected into the band, until the steps are spent. */
export class Hardener {
  private readonly workshop: Workshop;
  /** A lesson on fresh tasks is only known to be harder if the policy wins those without it. */
  private readonly winsFreshTasks: boolean;
  private readonly stopsAt: number;

  constructor(
    private readonly round: Round,
    curriculum: Curriculum,
    mastered: readonly Evidence[],
    steps: number,
    private readonly standings: Map<string, Standing>,
    private readonly habits: Habits,
  ) {
    const { player, validator } = round;
    this.workshop = new Workshop(round, curriculum, mastered.slice(0, MOST_TASKS), steps);
    this.winsFreshTasks = plainSuccess(round) > validator.settings.band_high;
    this.stopsAt = player.budget.left - steps;
  }

  /** Returns the families that applied. */
  async harden(names: readonly FamilyName[]): Promise<FamilyName[]> {
    const applied: FamilyName[] = [];
    const { objective = "band" } = this.workshop.curriculum.settings.search ?? {};
    const hasObjective = objective !== "band" && objective !== "difficulty";
    const wanted = names.filter((name) => hasObjective || !FAMILIES[name].needsObjective);
    for (const name of this.inTurn(wanted)) {
      if (this.isSpent || this.workshop.wins.length === 0) break;
      const dial = await FAMILIES[name].fit(this.workshop);
      if (!dial) continue;
      applied.push(name);
      await this.tune(name, dial);
    }
    return applied;
  }

  private get isSpent(): boolean {
    const { player, validator } = this.round;
    return player.budget.left <= this.stopsAt || validator.isSpent(player.base);
  }

  /** Families that gave a lesson last time alternate with the rest, and each group takes turns. */
  private inTurn(names: readonly FamilyName[]): FamilyName[] {
    const triedIn = (name: FamilyName) => this.standings.get(name)?.epoch ?? -1;
    const sorted = names.toSorted((a, b) => triedIn(a) - triedIn(b));
    const fruitful = sorted.filter((name) => this.standings.get(name)?.wasAccepted);
    const others = sorted.filter((name) => !fruitful.includes(name));
    return sorted.flatMap((_, index) => [fruitful[index] ?? [], others[index] ?? []].flat());
  }

  private async tune(name: FamilyName, dial: Dial): Promise<void> {
    const search = new LevelSearch(dial.levels, this.standings.get(name)?.level);
    let fate: Fate | undefined;
    let lost: readonly Judgement[] = [];
    let tries = 0;
    do {
      const judgements = await this.attempt(FAMILIES[name], dial, search.level);
      const proved = judgements.filter((each) => each.fate !== "unwinnable");
      fate = proved[0]?.fate ?? "unwinnable";
      if (fate === "accepted" || fate === "impossible") lost = proved;
      search.learn(OUTCOMES[fate] ?? "stop");
    } while (!search.isOver && ++tries < MAX_TRIES && !this.isSpent);
    const { epoch } = this.workshop.curriculum;
    this.standings.set(name, {
      level: search.level,
      epoch: epoch.number,
      wasAccepted: fate === "accepted",
    });
    await this.probe(name, dial, lost);
  }

  private async attempt(family: Family, dial: Dial, level: number): Promise<Judgement[]> {
    const { workshop } = this;
    const { validator } = this.round;
    const isFresh = dial.suitsAnyTask && this.winsFreshTasks;
    const needsAllWins = !isFresh || family.altersObservations;
    const drafts = await dial.draft(
      level,
      workshop.wins.slice(0, needsAllWins ? undefined : TASKS_TO_PROVE),
    );
    if (drafts.length === 0) return [];
    const objection = await this.objectionTo(family, dial, drafts);
    if (objection) {
      const { task, wrappers } = at(drafts, 0);
      const set = await workshop.setOf(wrappers);
      return [validator.refuse({ task, set }, objection.reason, objection.fate)];
    }
    if (isFresh) return validator.validate([await workshop.propose(at(drafts, 0), true)]);
    return validator.validateTogether(
      await Promise.all(drafts.map((each) => workshop.propose(each, false))),
    );
  }

  private async objectionTo(
    family: Family,
    dial: Dial,
    drafts: readonly Draft[],
  ): Promise<Objection | undefined> {
    // Such a lesson shows all that the plain task does, and its witnesses use no hindsight.
    if (dial.suitsAnyTask && !family.altersObservations) return undefined;
    const { workshop } = this;
    const scripts = await workshop.scriptsOf(drafts);
    const objection = await checkLookAlikes(workshop, scripts);
    if (objection) return objection;
    if (family.blocksCommands) return checkWrongAnswers(workshop, scripts);
    if (!family.altersObservations) return undefined;
    const { set } = at(scripts, 0);
    const tasks = this.winsFreshTasks
      ? range(SAMPLED_EPISODES).map(() => workshop.curriculum.drawTask({ set }, this.round.random))
      : range(Math.max(SAMPLED_EPISODES, drafts.length)).map(
          (index) => at(drafts, index % drafts.length).task,
        );
    return checkLosses(workshop, set, tasks);
  }

  /** Watches the policy under a lesson that it often loses, for the habit that the family brings out. */
  private async probe(name: FamilyName, dial: Dial, lesson: readonly Judgement[]): Promise<void> {
    const { probes } = FAMILIES[name];
    const [first] = lesson;
    // Elsewhere there is no stop and no command to block, so there would be nothing to see.
    if (!probes || !first || !isWritten(this.round.description.actionSpace)) return;
    const starts =
      dial.suitsAnyTask && this.winsFreshTasks
        ? this.workshop.wins.map(({ task }) => ({ task, set: first.set }))
        : lesson;
    this.habits.read(this.round, probes.kind, await watch(this.round, starts), probes.under);
  }
}
