import type { JsonObject } from "../../core/json.js";
import { isTensorSpace, isWritten, leavesOf, sizeOf } from "../../core/spaces.js";
import { at, range } from "../../util/arrays.js";
import { isMaskOrGoal } from "../../wrappers/hooks/observed.js";
import { spellingOf } from "../observation/habits/actions.js";
import type { FamilyContext } from "./context.js";
import { type Family, hook, type Levels } from "./family.js";

// Less to see. These change no dynamics, so a win of the plain task is a witness. JSON data is left
// alone, since a policy that reads it would crash on a missing field and not learn from it.

/** From 0.01 to about 40, since nothing says what scale an observation has. */
const NOISES = range(25).map((level) => Number((0.01 * Math.SQRT2 ** level).toPrecision(2)));
const DELAYS = [1, 2, 3, 4, 6, 8, 12];
const HIDDEN_SHARES = [0.05, 0.1, 0.2, 0.3, 0.45, 0.6, 0.75];
const LENGTHS = [2000, 1000, 700, 500, 350, 250, 170, 120, 80, 50];

function levelsOf(hooks: readonly JsonObject[]): Levels | undefined {
  if (hooks.length === 0) return undefined;
  return {
    count: hooks.length,
    suitsAnyTask: true,
    draft: async (level, wins) => wins.map((win) => ({ ...win, wrappers: [at(hooks, level)] })),
  };
}

function leavesIn({ round }: FamilyContext) {
  return leavesOf(round.description.observationSpace).filter((leaf) => !isMaskOrGoal(leaf));
}

/** The first text that can hold anything. */
function freeText(context: FamilyContext): { key: string | undefined } | undefined {
  const leaf = leavesIn(context).find(
    ({ space }) => space.kind === "text" && !space.charset && space.minLength === 0,
  );
  return leaf && { key: leaf.path || undefined };
}

/** How many of some things to hide at each level: at least one, and never all. */
function countsOf(size: number): number[] {
  const counts = HIDDEN_SHARES.map((share) => Math.ceil(share * size));
  return [...new Set(counts)].filter((count) => count < size);
}

/** Whole numbers may be codes, as MiniGrid's are, and noise would make codes that no policy can read. */
export const noise: Family = {
  altersObservations: true,
  fit(context) {
    const boxes = leavesIn(context).filter(({ space }) => space.kind === "box");
    const real = boxes.filter(
      ({ space }) => isTensorSpace(space) && space.dtype.startsWith("float"),
    );
    if (real.length === 0) return undefined;
    const key = real.length === boxes.length ? undefined : real[0]?.path;
    return levelsOf(NOISES.map((std) => hook("observation_noise", { std, key })));
  },
};

export const delay: Family = {
  altersObservations: true,
  needsObjective: true,
  fit: () => levelsOf(DELAYS.map((steps) => hook("delay_observation", { steps }))),
};

/** Hides elements of the largest tensor, and other ones each round. */
export const mask: Family = {
  altersObservations: true,
  needsObjective: true,
  fit(context) {
    const [largest] = leavesIn(context)
      .flatMap(({ space, path }) =>
        isTensorSpace(space) ? [{ path, size: sizeOf(space.shape) }] : [],
      )
      .toSorted((a, b) => b.size - a.size);
    if (!largest) return undefined;
    const order = context.round.random.shuffled(range(largest.size));
    const key = largest.path || undefined;
    return levelsOf(
      countsOf(largest.size).map((count) =>
        hook("mask_observation", { key, indices: order.slice(0, count).sort((a, b) => a - b) }),
      ),
    );
  },
};

export const truncate: Family = {
  altersObservations: true,
  needsObjective: true,
  fit(context) {
    const text = isWritten(context.round.description.actionSpace) && freeText(context);
    if (!text) return undefined;
    return levelsOf(
      LENGTHS.map((characters) => hook("truncate_observation", { characters, ...text })),
    );
  },
};

/** Hides words that the policy's own commands hold. */
export const redact: Family = {
  altersObservations: true,
  needsObjective: true,
  fit(context) {
    const { description, random } = context.round;
    const text = isWritten(description.actionSpace) && freeText(context);
    if (!text) return undefined;
    const used = context.wins
      .flatMap(({ actions }) => actions)
      .flatMap((action) => spellingOf(description.actionSpace, action).split(" ").slice(1));
    const words = random
      .shuffled([...new Set(used)].filter((word) => /^\w{3,30}$/.test(word)))
      .slice(0, 60);
    return levelsOf(
      countsOf(words.length).map((count) =>
        hook("redact_observation", { find: `\\b(${words.slice(0, count).join("|")})\\b`, ...text }),
      ),
    );
  },
};
