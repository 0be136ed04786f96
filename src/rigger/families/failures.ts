import type { Json } from "../../core/json.js";
import { toolsOf } from "../../core/tool-calls.js";
import { planFor } from "../../lanes/episode.js";
import { actionWriter } from "../../lanes/play-actions.js";
import { chanceBelow } from "../../stats/distributions.js";
import { at, range, sum } from "../../util/arrays.js";
import type { WrapperSet } from "../../wrappers/wrapper-set.js";
import { kindOf } from "../observation/habits/actions.js";
import type { Player } from "../player.js";
import type { Win } from "../wins/win-store.js";
import type { FamilyContext } from "./context.js";
import { type Family, hook, type Levels } from "./family.js";

const CHANCES = range(18).map((level) => (level + 1) / 20);

/** Below this, a policy that does everything right would lose too often by bad luck alone. */
const MIN_SUCCESS_WITH_RETRIES = 0.95;

/** Any action may fail, and trying again may work. */
export const failures: Family = {
  probes: { kind: "stops_early", under: "actions that sometimes fail" },
  // A blocked step uses up the limit, so a win by lasting cannot be had.
  fit: (context) => (context.hasGoal ? levelsOf(context, CHANCES, undefined) : undefined),
};

/** Only the tools that finish a task may fail, which costs an attentive policy hardly a step. */
export const failedFinish: Family = {
  probes: { kind: "stops_early", under: "finishing actions that sometimes fail" },
  fit(context) {
    const space = context.round.description.actionSpace;
    const last = new Set(context.wins.map(({ actions }) => kindOf(space, actions.at(-1) ?? "")));
    const tools = toolsOf(space).flatMap(({ name }) =>
      last.has(name.toLowerCase()) ? [name] : [],
    );
    // Any more, and a policy would lose for want of steps and not of attention.
    const chances = CHANCES.filter((chance) => chance >= 0.2 && chance <= 0.6);
    return tools.length > 0 ? levelsOf(context, chances, tools) : undefined;
  },
};

function levelsOf(
  context: FamilyContext,
  all: readonly number[],
  tools: string[] | undefined,
): Levels | undefined {
  const chances = all.filter(
    (chance) => successWithRetries(context, chance, tools) >= MIN_SUCCESS_WITH_RETRIES,
  );
  if (chances.length === 0) return undefined;
  return {
    count: chances.length,
    suitsAnyTask: true,
    async draft(level, wins) {
      const options = { probability: at(chances, level), tools, reward: context.blockedReward };
      const wrappers = [hook("transient_failure", options)];
      const won = await persist(context.round.player, await context.setOf(wrappers), wins);
      // The first stands for the lesson in a report, so it should be one that meets failures.
      return won.toSorted((a, b) => b.retries - a.retries).map((win) => ({ ...win, wrappers }));
    },
  };
}

/** The chance that the policy's wins end within the step limit, if it sends each failed action again. */
function successWithRetries(
  { round, wins }: FamilyContext,
  chance: number,
  tools: string[] | undefined,
): number {
  const { player, description } = round;
  const limit = player.lanes.longestEpisode(player.base);
  const canFail = (action: Json) =>
    tools?.some((tool) => tool.toLowerCase() === kindOf(description.actionSpace, action)) ?? true;
  const chances = wins.map(({ actions }) => {
    const needed = actions.filter(canFail).length;
    const tries = limit - (actions.length - needed);
    // This is the binomial tail: at least `needed` of the tries pass.
    return chanceBelow(1 - chance, { wins: needed - 1, count: tries - 1 });
  });
  return sum(chances) / chances.length;
}

/** Plays each win, sending a blocked action again until it passes, and returns those that still win. */
async function persist(player: Player, set: WrapperSet, wins: readonly Win[]) {
  const { lanes } = player;
  const maxCost = lanes.longestEpisode(set) + set.bounds.replayed;
  const runs = wins.map(({ task }) => ({ task, actions: [] as Json[], retries: 0 }));
  const nextOn = (lane: number, step: number) =>
    at(wins, lane).actions[step - at(runs, lane).retries];
  const write = actionWriter(lanes);
  const results = await player.run(
    wins.map(({ task }) => ({ plan: planFor(task, set), maxCost })),
    {
      hasNext: (lane, step) =>
        step === 0 || (lanes.cost(lane) < maxCost && nextOn(lane, step) !== undefined),
      next: (active, step) => write(active, (lane) => nextOn(lane, step) ?? null),
    },
    {
      onStep(stepped, step) {
        for (const lane of step > 0 ? stepped : []) {
          at(runs, lane).actions.push(nextOn(lane, step - 1) ?? null);
          if (lanes.frame.blocked[lane] !== undefined) at(runs, lane).retries++;
        }
      },
    },
  );
  return results.flatMap(({ won }, lane) => (won ? [{ ...at(runs, lane), won }] : []));
}
