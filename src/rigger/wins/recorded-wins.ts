import type { Curriculum } from "../../curriculum/curriculum.js";
import { hookSeedOf } from "../../lanes/traces/replay.js";
import { parseTrace } from "../../lanes/traces/trace.js";
import type { Store } from "../../store/store.js";
import { compileWrappers } from "../../wrappers/config/compile.js";
import { assistsByName } from "../designers/llm/assisted.js";
import { storedReports } from "../export/lessons.js";
import type { OwnWin } from "./own-wins.js";

/** The episodes that a trainer recorded on a curriculum, and won. */
export async function recordedWins(curriculum: Curriculum, store: Store): Promise<OwnWin[]> {
  const { name, base, target } = curriculum;
  const judged = storedReports(curriculum).flatMap(({ accepted, onTrial = [] }) => [
    ...accepted,
    ...onTrial,
  ]);
  const helps = new Map(judged.map((each) => [each.wrapperSet, each.assisted === true]));
  const wins: OwnWin[] = [];
  const won = store.episodes.each({ curriculum: name, source: "recorded", outcome: "success" });
  for (const { id } of won) {
    const stored = store.episodes.trace(id);
    // The server may have pruned it since it was listed.
    if (stored === undefined) continue;
    const { seed, task, epoch = 0, wrappers, steps, hook_seed } = parseTrace(stored);
    const set = await compileWrappers(wrappers, target);
    if (!helps.has(set.hash)) {
      // Code that the rigger never watched may be help.
      helps.set(set.hash, assistsByName(set.wrappers.slice(base.wrappers.length)) !== false);
    }
    wins.push({
      task: { seed: BigInt(seed), id: task },
      wrappers: set.hash === base.hash ? undefined : set.data,
      actions: steps.map(({ action }) => action),
      hookSeed: hookSeedOf({ hook_seed }),
      assisted: helps.get(set.hash) === true,
      epoch,
      isGuess: false,
    });
  }
  return wins;
}
