import { type ActionMask, maskAllows } from "../../core/action-masks.js";
import type { Json } from "../../core/json.js";
import { fingerprintOf } from "../../core/row-hash.js";
import { sampleAction } from "../../core/sample.js";
import { planFor } from "../../lanes/episode.js";
import { type ActionSource, actionWriter } from "../../lanes/play-actions.js";
import { at } from "../../util/arrays.js";
import type { Round } from "../designer.js";
import { kindOf } from "../observation/habits/actions.js";
import { isSearchable } from "../search/moves.js";
import type { Actions, Win } from "../wins/win-store.js";
import type { Family } from "./family.js";
import { canResumeWins } from "./learnable.js";
import { witnessed } from "./witnesses.js";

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
  async fit(context) {
    const { round } = context;
    if (!isSearchable(round.description)) return undefined;
    // The environment's limit counts replayed steps, so a longer walk would leave no time to win.
    const lengths = LENGTHS.filter(
      (length) => length <= round.player.lanes.longestEpisode(round.player.base) / 2,
    );
    if (lengths.length === 0 || !(await canResumeWins(context))) return undefined;
    return {
      count: lengths.length,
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
        return witnessed(context, guesses);
      },
    };
  },
};

/** Random walks from after each start's actions. One that ends its episode is cut back. */
async function wander(round: Round, starts: readonly Win[], length: number): Promise<Actions[]> {
  const { player, description, random } = round;
  const { lanes } = player;
  const { frame, observations } = lanes;
  const space = description.actionSpace;
  const walks = starts.map(() => ({
    actions: [] as Json[],
    seen: new Set<number>(),
    last: null as Json,
    wasListed: false,
    /** The last action, if it led somewhere new. */
    again: undefined as Json | undefined,
  }));
  const fatalKinds = new Set<string>();
  const choose = (again: Json | undefined, listed: readonly Json[], mask: ActionMask) => {
    const safe = listed.filter((action) => !fatalKinds.has(kindOf(space, action)));
    if (listed.length > 0) return random.pick(safe.length > 0 ? safe : listed);
    const repeats = again !== undefined && random.next() < PERSISTENCE;
    return repeats && maskAllows(space, mask, again)
      ? again
      : sampleAction(space, [], random, mask);
  };
  const write = actionWriter(lanes);
  const source: ActionSource = {
    hasNext: (lane, step) => step < length && !frame.invalid[lane],
    async next(active) {
      const valid = description.hasValidActions ? await lanes.validActions(active) : [];
      return write(active, (lane, row) => {
        const [walk, listed] = [at(walks, lane), valid[row] ?? []];
        [walk.last, walk.wasListed] = [
          choose(walk.again, listed, lanes.actionMask(lane)),
          listed.length > 0,
        ];
        return walk.last;
      });
    },
  };
  const onStep = (stepped: readonly number[], step: number) => {
    for (const lane of stepped) {
      const [walk, here] = [at(walks, lane), fingerprintOf(observations, lane)];
      if (frame.terminated[lane] && walk.wasListed) fatalKinds.add(kindOf(space, walk.last));
      // The last steps before a fall are often past saving.
      else if (frame.ended(lane)) walk.actions.length = Math.floor(walk.actions.length * 0.7);
      else if (step > 0 && !frame.invalid[lane]) {
        walk.again = walk.seen.has(here) ? undefined : walk.last;
        walk.actions.push(walk.last);
      }
      walk.seen.add(here);
    }
  };
  const maxCost = player.base.bounds.replayed + LATEST_FORK + length;
  const episodes = starts
    .slice(0, lanes.count)
    .map(({ task, actions }) => ({ plan: planFor(task, player.staged(actions)), maxCost }));
  const results = await player.run(episodes, source, { onStep });
  return results.map((_, lane) => at(walks, lane).actions);
}
