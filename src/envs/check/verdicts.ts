import { show } from "../../core/json.js";
import { showTask } from "../../core/tasks.js";
import { SUCCESS_RULE_HELP } from "../../core/verdict.js";
import { hasEnded } from "./probe.js";
import type { CheckFailure, RandomEpisode } from "./random-episode.js";

const WAYS_TO_A_VERDICT =
  'it a verify() method, put "is_success" in the last step\'s info, or name a rule with ' +
  `--success: ${SUCCESS_RULE_HELP}.`;

/** Whether the rigger could tell which of the checker's episodes are won. */
export class VerdictEvidence {
  private hasVerdict = false;
  private unjudged: RandomEpisode | undefined;

  /** Fails on an episode that the rigger would refuse at once. */
  add(episode: RandomEpisode): CheckFailure | undefined {
    const { verdict, unreadable, lacksSuccessKey, records, task } = episode;
    if (unreadable) return { problem: unreadable, advice: "The rigger cannot judge this episode." };
    if (verdict === undefined && records.some(hasEnded)) {
      const problem = `On ${showTask(task)}, nothing says whether the episode was a success.`;
      return { problem, advice: `Give ${WAYS_TO_A_VERDICT}` };
    }
    if (verdict === undefined || lacksSuccessKey) this.unjudged ??= episode;
    else this.hasVerdict = true;
    return undefined;
  }

  /** An environment may be silent until it is won, so one episode with a verdict is enough. */
  conclude(): CheckFailure | undefined {
    if (this.hasVerdict || !this.unjudged) return undefined;
    const { lacksSuccessKey, probe, task, actions } = this.unjudged;
    if (lacksSuccessKey) {
      return {
        problem: `No episode had the info key of the success rule ${show(probe.ref.success)}.`,
        advice: "Check its spelling, and put it in the info of lost episodes too.",
      };
    }
    return {
      problem: `On ${showTask(task)}, the episode had no end and no verdict after ${actions.length} steps.`,
      advice: `Raise --max-episode-steps, give ${WAYS_TO_A_VERDICT}`,
    };
  }
}
