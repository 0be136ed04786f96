// An agent that looks each dial up in its state, and the updater that fills the state in.

import { jsonIn, withJson } from "../../../dist/experiments/state.js";
import { eachEpisode } from "../../../dist/policies/each-episode.js";

const dialOf = ({ text }) => text.split(":")[0];
const keysIn = (state) => jsonIn(state, "keys.json") ?? {};

export function rememberer(onAct = () => {}) {
  return {
    load(state) {
      const keys = keysIn(state);
      const policy = eachEpisode((random) => (observation) => {
        onAct();
        return keys[dialOf(observation)] ?? random.pick(["a", "b", "c"]);
      });
      return { policy: () => policy };
    },
  };
}

export function learn({ state, trajectories }) {
  const keys = keysIn(state);
  for (const { start, steps } of trajectories) {
    for (const [index, { action, observation }] of steps.entries()) {
      const before = steps[index - 1]?.observation ?? start;
      keys[dialOf(before)] = /wanted (.)/.exec(observation.text)?.[1] ?? action;
    }
  }
  return { state: withJson(state, "keys.json", keys) };
}

/** Every key that it knew is now wrong. */
export function spoil({ state }) {
  const keys = Object.keys(keysIn(state)).map((dial) => [dial, "z"]);
  return { state: withJson(state, "keys.json", Object.fromEntries(keys)) };
}
