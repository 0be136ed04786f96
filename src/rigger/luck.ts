import { z } from "zod";
import { groupBy } from "../core/arrays.js";
import { canonicalJson } from "../core/json.js";
import { type Evidence, startOf } from "./observe.js";
import type { Tally } from "./protocol.js";

/** A lesson holds its seed, so where tasks differ only by chance it teaches that seed's luck. */
export const luckSchema = z.object({
  tasksDifferByChance: z.boolean().default(false),
  /** The trainer has won a fresh task unaided, so it has something better to learn from. */
  hasWon: z.boolean().default(false),
});

export type Luck = z.output<typeof luckSchema>;

const TELLING_TASKS = 8;
const MOST_SHARE_BEFORE_A_WIN = 0.5;
const MOST_SHARE = 0.1;

export function updateLuck(old: Luck, evidence: readonly Evidence[], fresh: Tally): Luck {
  return {
    tasksDifferByChance: old.tasksDifferByChance || differByChance(evidence),
    hasWon: old.hasWon || fresh.wins > 0,
  };
}

/** The most that lessons on single tasks should have of the steps. */
export function shareDespite({ tasksDifferByChance, hasWon }: Luck): number {
  if (!tasksDifferByChance) return 1;
  return hasWon ? MOST_SHARE : MOST_SHARE_BEFORE_A_WIN;
}

/** Every task starts alike, and yet one first action leads to different places. */
function differByChance(evidence: readonly Evidence[]): boolean {
  if (evidence.length < TELLING_TASKS || new Set(evidence.map(startOf)).size > 1) return false;
  const paths = evidence.flatMap(({ rollouts }) => rollouts.flatMap(({ path }) => path ?? []));
  const byAction = groupBy(paths, ({ actions }) => canonicalJson(actions[0] ?? null));
  return [...byAction.values()].some(
    (alike) => new Set(alike.map(({ observations }) => observations[1])).size > 1,
  );
}
