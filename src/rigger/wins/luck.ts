// Tells a win that its actions earn from one that the luck of its seed gave them.

import { Random } from "../../core/random.js";
import { drawHookSeed } from "../../lanes/episode.js";
import { Stage } from "../../wrappers/stage.js";
import type { Player, Script } from "../player.js";

const MAJORITY = 5;
/** Where nothing is left to chance every trial wins, so that many without a loss are enough. */
const CLEAN_WINS = 3;

/** Those of the winning scripts that lose most of up to nine trials, each with fresh chance. */
export async function findLucky<Each extends Script>(
  player: Player,
  scripts: readonly Each[],
): Promise<Set<Each>> {
  const tallies = scripts.map((script) => ({
    script,
    set: script.set.with([new Stage({ actions: [] })]),
    random: new Random(script.task.seed),
    wins: 0,
    losses: 0,
  }));
  const isOpen = ({ wins, losses }: (typeof tallies)[number]) =>
    losses === 0 ? wins < CLEAN_WINS : Math.max(wins, losses) < MAJORITY;
  for (let open = tallies; open.length > 0; open = open.filter(isOpen)) {
    const played = await player.play(
      open.map(({ script, set, random }) => ({
        ...script,
        set,
        hookSeed: drawHookSeed(set, random),
      })),
    );
    for (const [row, tally] of open.entries()) tally[played[row]?.won ? "wins" : "losses"]++;
  }
  return new Set(tallies.filter(({ losses }) => losses >= MAJORITY).map(({ script }) => script));
}
