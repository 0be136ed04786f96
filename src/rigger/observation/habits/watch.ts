import { Random } from "../../../core/random.js";
import { rollOut } from "../../../lanes/play-policy.js";
import type { Rollout, RolloutJob } from "../../../lanes/rollout.js";
import type { Round } from "../../designer.js";

/** One episode for each start, with its path and no added noise, for as many as the player's budget covers. */
export function watch(
  { player, random, signal, policy: own }: Round,
  starts: readonly Pick<RolloutJob, "task" | "set">[],
  policy = own,
  keepsSeedLuck = true,
): Promise<Rollout[]> {
  const jobs = starts.map(({ task, set }) => ({
    task,
    set,
    keepsSeedLuck,
    random: new Random(random.seed()),
  }));
  return rollOut(player.lanes, policy, jobs, { budget: player.budget, signal, keepPaths: true });
}
