import { show } from "../../../core/json.js";
import type { Space } from "../../../core/spaces.js";
import { isWritten } from "../../../core/spaces.js";
import type { HabitKind } from "../../../curriculum/objectives.js";
import { isWin } from "../../../lanes/episode.js";
import type { Rollout } from "../../../lanes/rollout.js";
import { at } from "../../../util/arrays.js";
import { kindOf, spellingOf } from "./actions.js";

/** A habit in one lost episode. */
export interface Sign {
  /** Completes "The policy ...". */
  readonly does: string;
  /** Places in the episode's actions. */
  readonly steps: readonly number[];
}

export type Spotter = (rollout: Rollout) => Sign | undefined;

/** Trying again a few times is good sense. */
const MIN_REPEATED_TRIES = 5;

/** How far before a stop a failure may lie, to be cited with it. */
const STEPS_TO_NOTICE = 2;

/** Each habit that an episode can show by itself. `rollouts` are all those that will be looked at. */
export function spotterFor(
  kind: Exclude<HabitKind, "never_tries">,
  space: Space,
  rollouts: readonly Rollout[],
): Spotter {
  const spot =
    kind === "stops_early"
      ? stopsEarly(space, rollouts)
      : repeats(space, kind === "ignores_blocks" ? "blocked" : "invalid");
  return (rollout) => (rollout.fault || isWin(rollout) ? undefined : spot(rollout));
}

function repeats(space: Space, failure: "invalid" | "blocked"): Spotter {
  return ({ path }) => {
    if (!path) return undefined;
    const spelt = (step: number) => spellingOf(space, at(path.actions, step));
    let [longest, run]: [number[], number[]] = [[], []];
    for (const step of path[failure]) {
      const goesOn = run.at(-1) === step - 1 && spelt(step) === spelt(step - 1);
      if (goesOn) run.push(step);
      else run = [step];
      if (run.length > longest.length) longest = run;
    }
    if (longest.length < MIN_REPEATED_TRIES) return undefined;
    const action = show(path.actions[at(longest, 0)]);
    return {
      does: `sends ${action} ${longest.length} times in a row, and each time it is ${failure}`,
      steps: [at(longest, 0), at(longest, 1), at(longest, longest.length - 1)],
    };
  };
}

/** A stop is a kind of action that has ended the episode whenever it was carried out. */
function stopsEarly(space: Space, rollouts: readonly Rollout[]): Spotter {
  if (!isWritten(space)) return () => undefined;
  const ordinary = new Set(
    rollouts.flatMap(({ path }) => {
      if (!path) return [];
      const failed = new Set([...path.invalid, ...path.blocked]);
      const goneOn = path.actions.slice(0, -1).filter((_, step) => !failed.has(step));
      return goneOn.map((action) => kindOf(space, action));
    }),
  );
  return ({ path, terminated }) => {
    const last = (path?.actions.length ?? 0) - 1;
    if (!path || !terminated || last < 0) return undefined;
    const stop = at(path.actions, last);
    if (ordinary.has(kindOf(space, stop))) return undefined;
    const does = `ends the episode with ${show(stop)} while the goal is not met`;
    const failures = [...path.invalid, ...path.blocked].filter((step) => step < last);
    const failed = Math.max(-Infinity, ...failures);
    if (last - failed > STEPS_TO_NOTICE) return { does, steps: [last] };
    return {
      does: `${does}, just after ${show(path.actions[failed])} failed`,
      steps: [failed, last],
    };
  };
}
