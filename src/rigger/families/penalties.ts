import { z } from "zod";
import type { Json } from "../../core/json.js";
import type { TrainingJournal } from "../../curriculum/journal.js";
import { isWin } from "../../lanes/episode.js";
import type { Rollout } from "../../lanes/rollout.js";
import { at, groupBy, median } from "../../util/arrays.js";
import type { Player } from "../player.js";

/** Actions that mostly cost more than the usual step. Training soon drives them out, even where a win needs them. */
export const penaltiesSchema = z.object({ actions: z.array(z.number()), usual: z.number() });

export type Penalties = z.output<typeof penaltiesSchema>;

const MIN_USES = 10;

/** A plain episode, and whether a loss ended it before its time was up. */
export interface PlainPath {
  readonly actions: readonly Json[];
  readonly rewards: readonly number[];
  readonly died: boolean;
}

export function pathOf(rollout: Rollout): PlainPath {
  const { actions = [], rewards = [] } = rollout.path ?? {};
  return { actions, rewards, died: rollout.terminated && !isWin(rollout) };
}

/** Plays the trainer's first lost episodes again, since their rewards were not kept step by step. */
export async function replayLosses(
  player: Player,
  losses: TrainingJournal["firstLosses"],
): Promise<PlainPath[]> {
  const played = await player.play(losses.map((loss) => ({ ...loss, set: player.base })));
  return played.map((path, index) => ({ ...path, died: at(losses, index).terminated }));
}

export function findPenalties(paths: readonly PlainPath[]): Penalties | undefined {
  const steps = paths.flatMap(({ actions, rewards }) =>
    rewards.map((reward, step) => ({ reward, action: actions[step] })),
  );
  const usualOf = (some: typeof steps) => median(some.map(({ reward }) => reward)) ?? 0;
  const usual = usualOf(steps);
  // A dense reward has no usual step, and half of its actions would seem penalised.
  if (2 * steps.filter(({ reward }) => reward === usual).length < steps.length) return undefined;
  const actions = [...groupBy(steps, ({ action }) => Number(action))].flatMap(([action, uses]) =>
    uses.length >= MIN_USES && usualOf(uses) < usual ? [action] : [],
  );
  return actions.length > 0 ? { actions: actions.sort((a, b) => a - b), usual } : undefined;
}

export function needsPenalisedAction(
  witness: readonly Json[],
  penalties: Penalties | undefined,
): boolean {
  return witness.some((action) => penalties?.actions.includes(Number(action)));
}
