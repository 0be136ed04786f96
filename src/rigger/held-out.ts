import { asOutage, Outage } from "../core/errors.js";
import { Random } from "../core/random.js";
import type { Curriculum } from "../curriculum/curriculum.js";
import { heldOutView, summariseSample } from "../curriculum/evaluate.js";
import type { Evaluation } from "../evaluation/summary.js";
import type { Lanes } from "../lanes/lanes.js";
import { rollOut } from "../lanes/play-policy.js";
import type { RolloutOptions } from "../lanes/rollout.js";
import { counted } from "../util/text.js";
import type { RoundOptions } from "./round-options.js";

interface HeldOutOptions extends RolloutOptions {
  /** The budget is a small share of the trainer's steps, so it seldom covers every episode. */
  readonly followsTrainer: boolean;
  note(text: string): void;
}

/** The score for a round's report. `note` hears if the budget cut it short. */
export async function scoreHeldOut(
  curriculum: Curriculum,
  lanes: Lanes,
  { policy, skipsHeldOut, signal }: RoundOptions,
  { note, followsTrainer, ...options }: HeldOutOptions,
): Promise<Evaluation | undefined> {
  if (skipsHeldOut)
    return void note("No held-out task was played, since that needs the role evaluator.");
  if (!policy) return undefined;
  const { set, tasks } = heldOutView(curriculum, curriculum.settings.held_out_episodes);
  const jobs = tasks.map((task, index) => ({ task, set, random: new Random(0n, index) }));
  const rollouts = await rollOut(lanes, policy, jobs, { ...options, signal }).catch(asOutage);
  if (rollouts instanceof Outage)
    return void note(`There is no held-out score. ${rollouts.message}`);
  if (rollouts.some(({ isUnfinished }) => isUnfinished))
    note(
      "There is no held-out success rate, because some episodes never ended. Set max_episode_steps=.",
    );
  if (rollouts.length < (followsTrainer ? Math.min(1, jobs.length) : jobs.length)) {
    const longest = counted(lanes.longestEpisode(set), "step");
    note(
      `The budget covered ${rollouts.length} of ${counted(jobs.length, "held-out episode")}, each of ` +
        `which may take ${longest}. If they are shorter, say so with max_episode_steps=.`,
    );
  }
  return rollouts.length > 0 ? summariseSample(rollouts, curriculum.split.heldOut) : undefined;
}
