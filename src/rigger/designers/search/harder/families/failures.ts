import type { Json } from "../../../../../core/json.js";
import { toolsOf } from "../../../../../core/tool-calls.js";
import { isWin, planFor } from "../../../../../lanes/episode.js";
import { at, range, sum } from "../../../../../util/arrays.js";
import type { WrapperSet } from "../../../../../wrappers/wrapper-set.js";
import { kindOf } from "../../../../habits/actions.js";
import type { Player } from "../../../../player.js";
import { chanceBelow } from "../../../../protocol.js";
import { type Dial, type Family, hook, type Win } from "../family.js";
import type { Workshop } from "../workshop.js";

const CHANCES = range(18).map((level) => (level + 1) / 20);

/** Below this, a policy that does everything right would lose too often by bad luck alone. */
const MIN_SUCCESS_WITH_RETRIES = 0.95;

/** Any action may fail, and trying again may work. */
export const failures: Family = {
  probes: { kind: "stops_early", under: "actions that sometimes fail" },
  // A blocked step uses up the limit, so a win by lasting cannot be had.
  fit: (workshop) => (workshop.hasGoal ? dialOf(workshop, CHANCES, undefined) : undefined),
};

/** Only the tools that finish a task may fail, which costs an attentive policy hardly a step. */
export const failedFinish: Family = {
  probes: { kind: "stops_early", under: "finishing actions that sometimes fail" },
  fit(workshop) {
    const space = workshop.round.description.actionSpace;
    const last = new Set(workshop.wins.map(({ actions }) => kindOf(space, actions.at(-1) ?? "")));
    const tools = toolsOf(space).flatMap(({ name }) =>
      last.has(name.toLowerCase()) ? [name] : [],
    );
    // Any more, and a policy would lose for want of steps and not of attention.
    const chances = CHANCES.filter((chance) => chance >= 0.2 && chance <= 0.6);
    return tools.length > 0 ? dialOf(workshop, chances, tools) : undefined;
  },
};

function dialOf(
  workshop: Workshop,
  all: readonly number[],
  tools: string[] | undefined,
): Dial | undefined {
  const chances = all.filter(
    (chance) => successWithRetries(workshop, chance, tools) >= MIN_SUCCESS_WITH_RETRIES,
  );
  if (chances.length === 0) return undefined;
  return {
    levels: chances.length,
    suitsAnyTask: true,
    async draft(level, wins) {
      const options = { probability: at(chances, level), tools, reward: workshop.blockedReward };
      const wrappers = [hook("transient_failure", options)];
      const won = await persist(workshop.round.player, await workshop.setOf(wrappers), wins);
      // The first stands for the lesson in a report, so it should be one that meets failures.
      return won.toSorted((a, b) => b.retries - a.retries).map((win) => ({ ...win, wrappers }));
    },
  };
}

/** The chance that the policy's wins end within the step limit, if it sends each failed action again. */
function successWithRetries(
  { round, wins }: Workshop,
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
  const { lanes, budget } = player;
  const most = lanes.longestEpisode(set) + set.bounds.replayed;
  const covered = wins.slice(0, lanes.count).filter(() => budget.reserve(most));
  const runs = covered.map(({ task }) => ({ task, actions: [] as Json[], retries: 0, won: false }));
  if (runs.length === 0) return [];
  const all = range(runs.length);
  await lanes.start(
    all,
    runs.map(({ task }) => planFor(task, set)),
  );
  const nextOn = (lane: number) => {
    const { actions, retries } = at(runs, lane);
    return at(covered, lane).actions[actions.length - retries];
  };
  for (let active = lanes.frame.sound(all); active.length > 0; ) {
    const actions = active.map((lane) => nextOn(lane) ?? null);
    for (const episode of await player.step(active, actions))
      at(runs, episode.lane).won = isWin(episode);
    for (const [row, lane] of active.entries()) {
      at(runs, lane).actions.push(at(actions, row));
      if (lanes.frame.blocked[lane] !== undefined) at(runs, lane).retries++;
    }
    active = active.filter(
      (lane) => !lanes.frame.ended(lane) && lanes.cost(lane) < most && nextOn(lane) !== undefined,
    );
  }
  player.settle(most * runs.length, runs.length);
  return runs.filter(({ won }) => won);
}
