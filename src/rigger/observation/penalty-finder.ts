// Remembers which actions are penalised, since a policy that has learnt to avoid them no longer shows it.

import { z } from "zod";
import type { Curriculum } from "../../curriculum/curriculum.js";
import type { Rollout } from "../../lanes/rollout.js";
import {
  findPenalties,
  needsPenalisedAction,
  type Penalties,
  pathOf,
  penaltiesSchema,
  replayLosses,
} from "../families/penalties.js";
import type { Player } from "../player.js";
import type { Win } from "../wins/win-store.js";

const memorySchema = z.object({
  fines: penaltiesSchema.optional(),
  hasReplayedLosses: z.boolean().default(false),
  /** A loss has been seen to end an episode. */
  canDie: z.boolean().default(false),
  /** False once there are wins, and none of them takes a penalised action. */
  mayNeedPenalised: z.boolean().default(true),
});

export class PenaltyFinder {
  private readonly stored: z.output<typeof memorySchema>;

  constructor(private readonly curriculum: Curriculum) {
    this.stored = memorySchema.parse(curriculum.memory ?? {});
    if (!curriculum.settings.scheduler.clip_penalties) this.stored.fines = undefined;
  }

  get penalties(): Penalties | undefined {
    return this.stored.fines;
  }

  get mayBlockWins(): boolean {
    return this.penalties !== undefined && this.stored.mayNeedPenalised;
  }

  /**
   * The round's rollouts obey action masks, which a trainer may ignore. So where there are masks, or
   * no policy to roll out, it also looks once at the trainer's episodes.
   */
  async read(rollouts: readonly Rollout[], player: Player, hasPolicy: boolean): Promise<void> {
    const { stored } = this;
    const { settings, target, journal } = this.curriculum;
    const applies =
      settings.scheduler.clip_penalties &&
      settings.designer === "search" &&
      target.description.actionSpace.kind === "discrete";
    if (!applies || stored.fines || stored.canDie) return;
    const paths = rollouts.map(pathOf);
    const isBlind = !hasPolicy || player.lanes.actionMasks([0]) !== undefined;
    const replays = isBlind && !stored.hasReplayedLosses;
    const replayed = replays ? await replayLosses(player, journal.firstLosses) : [];
    stored.hasReplayedLosses ||= replayed.length > 0;
    // Where a loss ends the episode, sparing the policy its price could make losing pay.
    stored.canDie = [...paths, ...replayed].some(({ died }) => died);
    if (!stored.canDie) stored.fines = findPenalties(replayed.length > 0 ? replayed : paths);
  }

  memory(wins: readonly Win[]): z.output<typeof memorySchema> {
    const needsOne = ({ actions }: Win) => needsPenalisedAction(actions, this.penalties);
    return { ...this.stored, mayNeedPenalised: wins.length === 0 || wins.some(needsOne) };
  }
}
