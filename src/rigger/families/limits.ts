import type { Json } from "../../core/json.js";
import { at, groupBy } from "../../util/arrays.js";
import { spellingOf } from "../observation/habits/actions.js";
import type { Win } from "../wins/win-store.js";
import type { FamilyContext } from "./context.js";
import { type Family, hook, type Levels } from "./family.js";

// Each of these takes away what the policy often uses and a known win does not, so that win is the witness.

/** What the policy is allowed, as a multiple of what its own shortest win takes. */
const SLACKS = [3, 2.4, 2, 1.7, 1.5, 1.35, 1.2, 1.1, 1];
const BLOCKED_COUNTS = [1, 2, 3, 5, 8];

export const deadline: Family = {
  fit: (context) =>
    levelsOfSlack(context, ({ actions }, slack) =>
      hook("max_steps", { steps: Math.ceil(actions.length * slack) }),
    ),
};

/** Rations the action that the policy takes most. */
export const limit: Family = {
  fit(context) {
    const { round, wins, blockedReward: reward } = context;
    if (round.description.actionSpace.kind !== "discrete") return undefined;
    const favourite = mostCommon(wins.flatMap(({ actions }) => actions))[0] ?? null;
    return levelsOfSlack(context, ({ actions }, slack) => {
      const needed = actions.filter((action) => action === favourite).length;
      return hook("limit_uses", { actions: [favourite], uses: Math.ceil(needed * slack), reward });
    });
  },
};

/** Blocks the commands that the policy most often leans on, in the tasks that can be won without them. */
export const block: Family = {
  blocksCommands: true,
  probes: { kind: "ignores_blocks", under: "a block on commands that a win does not need" },
  async fit(context) {
    const space = context.round.description.actionSpace;
    if (space.kind !== "agent_action") return undefined;
    const commandsOf = ({ actions }: Win) =>
      new Set(actions.map((each) => spellingOf(space, each)));
    const shortest = await context.shortest();
    const needs = shortest.map(commandsOf);
    const spare = mostCommon(
      context.wins.flatMap((win, index) =>
        [...commandsOf(win)].filter((command) => !at(needs, index).has(command)),
      ),
    );
    if (spare.length === 0) return undefined;
    const counts = BLOCKED_COUNTS.filter((count) => count <= spare.length);
    return {
      count: counts.length,
      suitsAnyTask: false,
      draft: async (level) =>
        shortest.flatMap((win, index) => {
          const actions = spare
            .slice(0, at(counts, level))
            .filter((each) => !at(needs, index).has(each));
          const wrappers = [hook("block_actions", { actions, reward: context.blockedReward })];
          return actions.length > 0 ? [{ ...win, wrappers }] : [];
        }),
    };
  },
};

/** It measures by the policy's own wins. A shortened one may skip the looking that found the way. */
function levelsOfSlack(
  context: FamilyContext,
  wrap: (shortest: Win, slack: number) => ReturnType<typeof hook>,
): Levels | undefined {
  if (!context.hasGoal) return undefined;
  return {
    count: SLACKS.length,
    suitsAnyTask: false,
    draft: async (level, wins) =>
      wins.map((win) => ({ ...win, wrappers: [wrap(win, at(SLACKS, level))] })),
  };
}

function mostCommon<T extends Json>(items: readonly T[]): T[] {
  return [...groupBy(items, (item) => item)]
    .sort(([, a], [, b]) => b.length - a.length)
    .map(([item]) => item);
}
