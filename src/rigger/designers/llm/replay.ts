import type { Awaitable } from "../../../core/environment.js";
import { planFor } from "../../../lanes/episode.js";
import { at, range, sum } from "../../../util/arrays.js";
import type { Player, Script } from "../../player.js";

/**
 * Plays script i on lane i, and calls `look` with the sound lanes after the reset, which is step 0,
 * and after each step. It returns how many of the scripts the lanes and the budget covered.
 */
export async function replay(
  player: Player,
  scripts: readonly Script[],
  look: (lanes: readonly number[], step: number) => Awaitable<void>,
): Promise<number> {
  const { lanes, budget } = player;
  const costs = scripts
    .slice(0, lanes.count)
    .map(({ actions, set }) => actions.length + set.bounds.replayed);
  const unaffordable = costs.findIndex((cost) => !budget.reserve(cost));
  const all = range(unaffordable < 0 ? costs.length : unaffordable);
  if (all.length === 0) return 0;
  await lanes.start(
    all,
    scripts.slice(0, all.length).map(({ task, set, hookSeed }) => planFor(task, set, hookSeed)),
  );
  let active = lanes.frame.sound(all);
  for (let step = 0; active.length > 0; step++) {
    await look(active, step);
    active = active.filter(
      (lane) =>
        step < at(scripts, lane).actions.length &&
        !lanes.frame.ended(lane) &&
        !lanes.frame.faults[lane],
    );
    const actions = active.map((lane) => at(at(scripts, lane).actions, step));
    if (active.length > 0) await player.step(active, actions);
    active = lanes.frame.sound(active);
  }
  player.settle(sum(costs.slice(0, all.length)), all.length);
  return all.length;
}
