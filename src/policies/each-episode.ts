import { batchOf, readValue } from "../core/batch.js";
import type { Json } from "../core/json.js";
import type { Random } from "../core/random.js";
import { at } from "../util/arrays.js";
import type { Policy } from "./policy.js";

/** A policy of plain values. `begin` is called for each episode, and what it returns chooses its actions. */
export function eachEpisode<Observation = Json>(
  begin: (random: Random) => (observation: Observation) => Json | Promise<Json>,
): Policy {
  const players = new WeakMap<Random, ReturnType<typeof begin>>();
  return {
    async act({ description, observations, randoms, episodeStarts }) {
      const actions = randoms.map(async (random, row) => {
        const choose = (!at(episodeStarts, row) && players.get(random)) || begin(random);
        players.set(random, choose);
        return choose(readValue(description.observationSpace, observations, row) as Observation);
      });
      return batchOf(description.actionSpace, await Promise.all(actions));
    },
  };
}
