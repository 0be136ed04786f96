import { z } from "zod";
import type { Description } from "../../core/environment.js";
import type { Json } from "../../core/json.js";
import { isWin } from "../../lanes/episode.js";
import type { Rollout } from "../../lanes/rollout.js";
import { groupBy, median } from "../../util/arrays.js";

/** Actions that mostly cost more than the usual step. Training soon drives them out, even where a win needs them. */
export const finesSchema = z.object({ actions: z.array(z.number()), usual: z.number() });

export type Fines = z.output<typeof finesSchema>;

const TELLING_USES = 10;

export function findFines({
  description,
  plainRollouts,
}: {
  readonly description: Description;
  readonly plainRollouts: readonly Rollout[];
}): Fines | undefined {
  // Where a loss ends the episode, sparing the policy its price could make losing pay.
  const canDie = plainRollouts.some((each) => each.terminated && !isWin(each));
  if (description.actionSpace.kind !== "discrete" || canDie) return undefined;
  const steps = plainRollouts.flatMap(
    ({ path }) =>
      path?.rewards.map((reward, step) => ({ reward, action: path.actions[step] })) ?? [],
  );
  const usualOf = (some: typeof steps) => median(some.map(({ reward }) => reward)) ?? 0;
  const usual = usualOf(steps);
  const actions = [...groupBy(steps, ({ action }) => Number(action))].flatMap(([action, uses]) =>
    uses.length >= TELLING_USES && usualOf(uses) < usual ? [action] : [],
  );
  return actions.length > 0 ? { actions: actions.sort((a, b) => a - b), usual } : undefined;
}

/** The rungs of a witness's ladder that start on a fined action. */
export function finedRungs(witness: readonly Json[], fines: Fines | undefined): number[] {
  return witness.flatMap((action, step) =>
    fines?.actions.includes(Number(action)) ? [witness.length - step] : [],
  );
}
