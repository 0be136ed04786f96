import { isWin } from "../../lanes/episode.js";
import { withActionNoise } from "../../policies/random.js";
import { at } from "../../util/arrays.js";
import { watch } from "../observation/habits/watch.js";
import type { Actions } from "../wins/win-store.js";
import type { Draft, FamilyContext } from "./context.js";

/** Noise gets a policy out of a rut that it would never leave, so starts that it loses can be proved too. */
const NOISES = [0, 0.1, 0.2];

/** Those of the drafts for which a witness is found: the draft's own actions, or a win of the policy's. */
export async function witnessed(
  context: FamilyContext,
  drafts: readonly Draft[],
): Promise<Draft[]> {
  const { round } = context;
  const scripts = await context.scriptsOf(drafts);
  const found = new Map<Draft, Actions>();
  const guesses = scripts.map((script) => ({ ...script, ifMasked: "stop" as const }));
  for (const [index, { won, actions }] of (await round.player.play(guesses)).entries())
    if (won) found.set(at(scripts, index), actions);
  for (const noise of NOISES) {
    const wanting = scripts.filter((script) => !found.has(script));
    const rollouts = await watch(round, wanting, withActionNoise(round.policy, noise));
    for (const [index, rollout] of rollouts.entries())
      if (isWin(rollout)) found.set(at(wanting, index), rollout.path?.actions ?? []);
  }
  return [...found].map(([{ task, wrappers }, actions]) => ({ task, wrappers, actions }));
}
