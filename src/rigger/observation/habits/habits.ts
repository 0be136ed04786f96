import { narrow } from "../../../core/dtypes.js";
import { type Json, show } from "../../../core/json.js";
import { showTask, type Task, taskKey } from "../../../core/tasks.js";
import { HABIT_KINDS, type HabitKind } from "../../../curriculum/objectives.js";
import { isWin } from "../../../lanes/episode.js";
import type { Rollout } from "../../../lanes/rollout.js";
import { at, groupBy } from "../../../util/arrays.js";
import { counted } from "../../../util/text.js";
import type { Round } from "../../designer.js";
import type { Finding, Flaw } from "../../report.js";
import { kindOf } from "./actions.js";
import { findNeglect, type Neglect } from "./neglect.js";
import { type Sign, type Spotter, spotterFor } from "./spot.js";

export type SpottedKind = Parameters<typeof spotterFor>[0];

/** A habit on one task. */
export interface Sighting {
  readonly kind: HabitKind;
  readonly task: Task;
  readonly flaw: Flaw;
  /** The lesson that brought it out, if the plain task did not. */
  readonly under: string | undefined;
  /** Whether another lost episode is down to the same habit, given actions that would have won it. */
  explains(loss: Rollout, witness: readonly Json[]): boolean;
}

const SPOTTED: readonly SpottedKind[] = ["repeats_failures", "ignores_blocks", "stops_early"];

/** Of the steps that are left, for the experiment that finds what the policy never tries. */
const EXPERIMENT_SHARE = 0.1;

/** The habits that one round has seen, with the steps that show them. */
export class Habits {
  readonly sightings: Sighting[] = [];
  private neglects: readonly Neglect[] = [];

  /** Wins that the experiment came by, on a task that the policy loses. */
  winsOn(task: Task): Json[][] {
    return this.neglects.filter((each) => each.task === task).map(({ win }) => [...win]);
  }

  get findings(): Finding[] {
    return this.byKind().map((group) => {
      const { kind, under } = at(group, 0);
      const does = {
        never_tries: `never tries ${show(this.neglects[0]?.kind)}, which its wins need,`,
        repeats_failures: "repeats an action that has failed",
        ignores_blocks: "repeats an action that is blocked",
        stops_early: "stops while the goal is not met",
      }[kind];
      const when = under === undefined ? "" : `, under ${under}`;
      const text = `The policy ${does} on ${counted(group.length, "task")}${when}.`;
      return { kind, tasks: group.length, text };
    });
  }

  /** One of each kind comes first, since a summary has room for few. */
  get flaws(): Flaw[] {
    const groups = this.byKind().map((group) => group.map(({ flaw }) => flaw));
    return [...groups.map((flaws) => at(flaws, 0)), ...groups.flatMap((flaws) => flaws.slice(1))];
  }

  /** Looks at the policy on the plain tasks. */
  async examine(round: Round): Promise<void> {
    const { evidence, player, description } = round;
    this.neglects = await findNeglect({
      ...round,
      player: player.within(player.budget.left * EXPERIMENT_SHARE),
    });
    for (const { task, kind, sign } of this.neglects) {
      const first = evidence.find((each) => each.task === task)?.rollouts[0];
      const needsIt = (_: Rollout, witness: readonly Json[]) =>
        witness.some((action) => kindOf(description.actionSpace, action) === kind);
      if (first) this.note("never_tries", first, 1, sign, undefined, needsIt);
    }
    const rollouts = evidence.flatMap((each) => each.rollouts);
    for (const kind of SPOTTED) this.read(round, kind, rollouts);
  }

  /** Notes the tasks on which most lost episodes show a habit. `under` names their lesson. */
  read(
    { description }: Round,
    kind: SpottedKind,
    rollouts: readonly Rollout[],
    under?: string,
  ): void {
    if (this.sightings.some((each) => each.kind === kind)) return;
    const spot: Spotter = spotterFor(kind, description.actionSpace, rollouts);
    for (const episodes of groupBy(rollouts, ({ task }) => taskKey(task)).values()) {
      const signs = episodes.map(spot);
      const losses = episodes.filter((each) => !each.fault && !isWin(each));
      if (signs.filter(Boolean).length <= losses.length / 2) continue;
      const index = signs.findIndex(Boolean);
      const explains = (loss: Rollout) => spot(loss) !== undefined;
      this.note(kind, at(episodes, index), index + 1, signs[index] as Sign, under, explains);
    }
  }

  private note(
    kind: HabitKind,
    { task, path }: Rollout,
    episode: number,
    { does, steps }: Sign,
    under: string | undefined,
    explains: Sighting["explains"],
  ): void {
    const flaw: Flaw = {
      kind,
      text: `On ${showTask(task)}${under === undefined ? "" : `, under ${under},`} the policy ${does}`,
      task: task.id,
      seed: narrow(task.seed),
      citations: steps.map((step) => ({
        episode,
        step: step + 1,
        action: path?.actions[step] ?? null,
      })),
    };
    this.sightings.push({ kind, task, flaw, under, explains });
  }

  private byKind(): Sighting[][] {
    const groups = groupBy(this.sightings, ({ kind }) => kind);
    return HABIT_KINDS.map((kind) => groups.get(kind) ?? []).filter(({ length }) => length > 0);
  }
}
