import type { Json } from "../../../../../core/json.js";
import { fingerprintOf } from "../../../../../core/row-hash.js";
import { sampleValue } from "../../../../../core/sample.js";
import { planFor } from "../../../../../lanes/episode.js";
import { at, range } from "../../../../../util/arrays.js";
import type { Round } from "../../../../designer.js";
import { kindOf } from "../../../../habits/actions.js";
import { isSearchable } from "../../../../search/moves.js";
import type { Actions, Family, Win } from "../family.js";
import { canResumeWins } from "../learnable.js";
import { witnessed } from "../witnesses.js";

const LENGTHS = [2, 3, 4, 6, 8, 11, 16, 23, 32, 45, 64];

/** A walk forks from the policy's own win, at most this far in. */
const LATEST_FORK = 20;

/** The chance of repeating an action that led somewhere new, where actions are not listed. */
const PERSISTENCE = 0.85;

/**
 * A Stage that follows the policy's win for a while and then wanders off. With listed commands, the
 * walk also carries things away and shuts them in.
 */
export const detour: Family = {
  async fit(workshop) {
    const { round } = workshop;
    if (!isSearchable(round.description)) return undefined;
    // The environment's limit counts replayed steps, so a longer walk would leave no time to win.
    const lengths = LENGTHS.filter(
      (length) => length <= round.player.lanes.longestEpisode(round.player.base) / 2,
    );
    if (lengths.length === 0 || !(await canResumeWins(workshop))) return undefined;
    return {
      levels: lengths.length,
      suitsAnyTask: false,
      async draft(level, wins) {
        const forks = wins.map(({ actions }) =>
          round.random.below(Math.min(LATEST_FORK, actions.length / 2)),
        );
        const starts = wins.map(({ task, actions }, index) => ({
          task,
          actions: actions.slice(0, forks[index]),
        }));
        const walks = await wander(round, starts, at(lengths, level));
        const guesses = walks.flatMap((walk, index) => {
          const { task, actions } = at(wins, index);
          const staged = [...at(starts, index).actions, ...walk];
          const wrappers = [{ stage: { actions: staged } }];
          return walk.length > 0 ? [{ task, wrappers, actions: actions.slice(forks[index]) }] : [];
        });
        return witnessed(workshop, guesses);
      },
    };
  },
};

/** Random walks from after each start's actions. One that ends its episode is cut back. */
async function wander(round: Round, starts: readonly Win[], length: number): Promise<Actions[]> {
  const { player, description, random } = round;
  const { lanes, budget } = player;
  const space = description.actionSpace;
  const most = player.base.bounds.replayed + LATEST_FORK + length;
  const covered = starts.slice(0, lanes.count).filter(() => budget.reserve(most));
  if (covered.length === 0) return [];
  const all = range(covered.length);
  await lanes.start(
    all,
    covered.map(({ task, actions }) => planFor(task, player.staged(actions))),
  );
  const walks = all.map((lane) => ({
    actions: [] as Json[],
    seen: new Set([fingerprintOf(lanes.observations, lane)]),
    again: undefined as Json | undefined,
  }));
  const fatalKinds = new Set<string>();
  let active = lanes.frame.sound(all);
  for (let step = 0; step < length && active.length > 0; step++) {
    const valid = description.hasValidActions ? await lanes.validActions(active) : [];
    const actions = active.map((lane, row) => {
      const listed = valid[row] ?? [];
      const safe = listed.filter((action) => !fatalKinds.has(kindOf(space, action)));
      if (listed.length > 0) return random.pick(safe.length > 0 ? safe : listed);
      const { again } = at(walks, lane);
      return again !== undefined && random.next() < PERSISTENCE
        ? again
        : sampleValue(space, random);
    });
    await player.step(active, actions);
    active = active.filter((lane, row) => {
      const [walk, action] = [at(walks, lane), at(actions, row)];
      if (lanes.frame.terminated[lane] && valid[row]?.length) fatalKinds.add(kindOf(space, action));
      // The last steps before a fall are often past saving.
      else if (lanes.frame.ended(lane)) walk.actions.length = Math.floor(walk.actions.length * 0.7);
      if (lanes.frame.ended(lane) || lanes.frame.invalid[lane]) return false;
      const here = fingerprintOf(lanes.observations, lane);
      walk.again = walk.seen.has(here) ? undefined : action;
      walk.seen.add(here);
      walk.actions.push(action);
      return true;
    });
  }
  player.settle(most * all.length, all.length);
  return walks.map(({ actions }) => actions);
}
