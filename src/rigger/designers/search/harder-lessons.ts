import { type Json, show } from "../../../core/json.js";
import { taskKey } from "../../../core/tasks.js";
import type { Curriculum } from "../../../curriculum/curriculum.js";
import { FAMILY_NAMES, type FamilyName, type FindingKind } from "../../../curriculum/objectives.js";
import { groupBy, sum } from "../../../util/arrays.js";
import type { Round } from "../../designer.js";
import { diagnose, isMastered } from "../../observation/diagnose.js";
import { Habits } from "../../observation/habits/habits.js";
import type { Evidence } from "../../observation/observe.js";
import type { WinStore } from "../../wins/win-store.js";
import { teachEdges } from "./edges.js";
import { type FamilyProgress, Hardener, plainSuccess, progressSchema } from "./hardener.js";

/** The families whose lessons train each weakness. */
const FAMILIES_FOR_WEAKNESS: Readonly<Record<FindingKind, readonly FamilyName[]>> = {
  never_succeeds: [],
  stalls: ["block", "limit", "failures"],
  loops: ["detour", "delay"],
  runs_out_of_time: ["deadline"],
  mastered: FAMILY_NAMES,
  never_tries: ["detour"],
  repeats_failures: ["block"],
  ignores_blocks: ["block"],
  stops_early: ["failed_finish", "failures"],
};

/** With everything mastered, hardening may spend this share of the steps, or this many of the policy's episodes. */
const MAX_SHARE = 0.5;
const MAX_EPISODES = 600;

/** With fewer of the tasks mastered, the steps are better spent on the others. */
const MIN_MASTERED = 0.5;

/** Of the steps, kept back from search for the lesson on a habit. */
const EDGES_SHARE = 0.1;

/** The search designer's other work: it finds bad habits, and makes mastered tasks harder. */
export class HarderLessons {
  readonly habits = new Habits();
  private readonly progress: Map<string, FamilyProgress>;
  /** Undefined when the objective is the band. */
  private readonly weakness: FindingKind | FamilyName | undefined;

  constructor(
    private readonly curriculum: Curriculum,
    memory: Json | undefined,
  ) {
    this.progress = new Map(Object.entries(progressSchema.parse(memory ?? {})));
    const objective = curriculum.settings.search?.objective;
    this.weakness = objective === "band" || objective === "difficulty" ? undefined : objective;
  }

  get memory(): Json {
    return Object.fromEntries(this.progress) as unknown as Json;
  }

  /** Runs `ease` on the tasks that the objective covers, with steps kept back for the work that follows it. */
  async around(
    round: Round,
    wins: WinStore,
    ease: (tasks: readonly Evidence[]) => Promise<void>,
  ): Promise<void> {
    const { evidence, player, validator } = round;
    await this.habits.examine(round);
    const mastered = evidence.filter((each) => isMastered(each, validator.settings));
    const open = evidence.filter((each) => !mastered.includes(each) && this.covers(round, each));
    const forHardening = this.allowance(round, mastered);
    const forEdges = this.persistentHabits(round).length > 0 ? player.budget.left * EDGES_SHARE : 0;
    const kept = Math.floor(forHardening + forEdges);
    player.budget.reserve(kept);
    await ease(open);
    player.budget.settle(kept, 0);

    for (const sightings of groupBy(this.persistentHabits(round), ({ kind }) => kind).values()) {
      const cases = sightings.flatMap((sighting) => {
        const witness = wins.on(sighting.task)?.actions;
        return witness ? [{ sighting, witness }] : [];
      });
      await teachEdges({ ...round, player: player.within(forEdges / 2) }, cases);
    }
    const { curriculum, progress, habits, families } = this;
    const hardener = () =>
      new Hardener(round, curriculum, mastered, forHardening, progress, habits);
    const applied = forHardening > 0 ? await hardener().harden(families) : [];
    if (this.weakness === undefined || open.length + applied.length > 0) return;
    round.note(
      `The objective ${show(this.weakness)} gave nothing to work on: no task shows it, and ` +
        (forHardening > 0
          ? `no harder lesson for it suits ${round.description.name}.`
          : "no mastered task could be made harder for it."),
    );
  }

  private get families(): readonly FamilyName[] {
    const { weakness } = this;
    if (this.curriculum.settings.search?.harder === false) return [];
    if (weakness === undefined) return FAMILY_NAMES;
    return weakness in FAMILIES_FOR_WEAKNESS
      ? FAMILIES_FOR_WEAKNESS[weakness as FindingKind]
      : [weakness as FamilyName];
  }

  private covers({ validator }: Round, evidence: Evidence): boolean {
    const own = this.habits.sightings.filter(
      ({ task }) => taskKey(task) === taskKey(evidence.task),
    );
    const shown = [...diagnose([evidence], validator.settings), ...own];
    return this.weakness === undefined || shown.some(({ kind }) => kind === this.weakness);
  }

  /** Habits that lose a plain task every time. Where chance has a part, ordinary starts teach them. */
  private persistentHabits({ validator }: Round) {
    const isDeterministic = validator.actionNoise > 0;
    return this.habits.sightings.filter(
      ({ kind, under }) =>
        under === undefined &&
        kind === (this.weakness ?? kind) &&
        (kind === "never_tries" || isDeterministic),
    );
  }

  private allowance(round: Round, mastered: readonly Evidence[]): number {
    const { evidence, player } = round;
    if (mastered.length === 0 || this.families.length === 0) return 0;
    const share =
      this.weakness === undefined
        ? Math.min(mastered.length / evidence.length, plainSuccess(round))
        : 1;
    if (share < MIN_MASTERED) return 0;
    const steps = mastered.flatMap(({ rollouts }) =>
      rollouts.map((each) => each.steps + each.replayed),
    );
    const episodes = (MAX_EPISODES * sum(steps)) / steps.length;
    return share ** 3 * Math.min(player.budget.left * MAX_SHARE, episodes, round.hardeningSteps);
  }
}
