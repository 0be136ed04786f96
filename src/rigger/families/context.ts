import type { JsonObject } from "../../core/json.js";
import type { Curriculum } from "../../curriculum/curriculum.js";
import { isWin } from "../../lanes/episode.js";
import type { Rollout } from "../../lanes/rollout.js";
import { at } from "../../util/arrays.js";
import { Stage } from "../../wrappers/stage.js";
import type { WrapperSet } from "../../wrappers/wrapper-set.js";
import type { Round } from "../designer.js";
import type { Evidence } from "../observation/observe.js";
import type { Script } from "../player.js";
import { shorten } from "../search/shorten.js";
import type { Proposal } from "../validation/validator.js";
import type { Win } from "../wins/win-store.js";

/** Wrappers for one task, as plain data, and actions that should win under them. */
export interface Draft extends Win {
  readonly wrappers: readonly JsonObject[];
}

/** What shortening may cost here, in replays of each win, and as a share of hardening's steps. */
const SHORTENING_REPLAYS = 12;
const SHORTENING_SHARE = 0.25;

/** What the families work from: the policy's wins on mastered tasks, and a round with a small budget. */
export class FamilyContext {
  /** The policy's shortest on each task. */
  readonly wins: readonly Win[];
  /** The wins end by reaching something, and not by lasting. */
  readonly hasGoal: boolean;
  /** What a blocked step must pay, so that being blocked is never cheaper than an ordinary step. */
  readonly blockedReward: number | undefined;
  private shortened: Win[] | undefined;

  constructor(
    readonly round: Round,
    readonly curriculum: Curriculum,
    mastered: readonly Evidence[],
    /** The steps that all the families may spend. */
    private readonly allowance: number,
  ) {
    const best = mastered.flatMap(({ rollouts }) =>
      rollouts
        .filter((rollout) => isWin(rollout) && rollout.path)
        .toSorted((a, b) => a.steps - b.steps)
        .slice(0, 1),
    );
    this.wins = best.map(({ task, path }) => ({ task, actions: path?.actions ?? [] }));
    this.hasGoal = best.every(({ terminated }) => terminated);
    this.blockedReward = blockedReward(best);
  }

  /** The same wins, in the same order, without the actions that they can spare. */
  async shortest(): Promise<readonly Win[]> {
    if (this.shortened) return this.shortened;
    const { player, random } = this.round;
    const played = await player.play(this.wins.map((win) => ({ ...win, set: player.base })));
    this.shortened = [];
    for (const [index, { task, actions }] of this.wins.entries()) {
      // Shortening keeps one episode in hand, and half of the rest.
      const most = Math.min(
        SHORTENING_REPLAYS * actions.length,
        (SHORTENING_SHARE * this.allowance) / this.wins.length,
      );
      const steps = player.lanes.longestEpisode(player.base) + 2 * most;
      const shorter = played[index]?.won
        ? await shorten(player.within(steps), task, at(played, index), random)
        : actions;
      this.shortened.push({ task, actions: shorter });
    }
    return this.shortened;
  }

  /** The curriculum's own wrappers, with these around them. */
  async setOf(wrappers: readonly JsonObject[]): Promise<WrapperSet> {
    return this.curriculum.base.with(await this.round.compile(wrappers));
  }

  /** Each draft with the whole set that its lesson would have. */
  scriptsOf(drafts: readonly Draft[]): Promise<(Draft & Script)[]> {
    return Promise.all(
      drafts.map(async (draft) => ({ ...draft, set: await this.setOf(draft.wrappers) })),
    );
  }

  async propose(
    { task, wrappers: data, actions }: Draft,
    onFreshTasks: boolean,
  ): Promise<Proposal> {
    const own = await this.round.compile(data);
    // A lesson on a named task draws fresh seeds, which the witness may not hold for, unless a Stage binds it.
    const needsBinding = !onFreshTasks && task.id !== undefined && !(own.at(-1) instanceof Stage);
    const wrappers = needsBinding ? [...own, new Stage({ actions: [] })] : own;
    return { task, wrappers, witness: actions, direction: "harder", onFreshTasks };
  }
}

/** Where the usual step costs reward, a blocked one that cost less would pay the agent to be blocked. */
function blockedReward(rollouts: readonly Rollout[]): number | undefined {
  const rewards = rollouts.flatMap(({ path }) => path?.rewards ?? []).sort((a, b) => a - b);
  const usual = rewards[(rewards.length - 1) >> 1] ?? 0;
  return usual < 0 ? usual : undefined;
}
