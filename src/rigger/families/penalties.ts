import { z } from "zod";
import type { Description } from "../../core/environment.js";
import type { Json } from "../../core/json.js";
import { isWin } from "../../lanes/episode.js";
import type { Rollout } from "../../lanes/rollout.js";
import { groupBy, median } from "../../util/arrays.js";

/** Actions that mostly cost more than the usual step. Training soon drives them out, even where a win needs them. */
export const penaltiesSchema = z.object({ actions: z.array(z.number()), usual: z.number() });

export type Penalties = z.output<typeof penaltiesSchema>;

const MIN_USES = 10;

export function findPenalties(
  description: Description,
  plainRollouts: readonly Rollout[],
): Penalties | undefined {
  // Where a loss ends the episode, sparing the policy its price could make losing pay.
  const canDie = plainRollouts.some((each) => each.terminated && !isWin(each));
  if (description.actionSpace.kind !== "discrete" || canDie) return undefined;
  const steps = plainRollouts.flatMap(
    ({ path }) =>
      path?.rewards.map((reward, step) => ({ reward, action: path.actions[step] })) ?? [],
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
