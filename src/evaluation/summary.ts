import { taskKey } from "../core/tasks.js";
import { SUCCESS_RULE_HELP } from "../core/verdict.js";
import { isWin } from "../lanes/episode.js";
import type { Rollout } from "../lanes/rollout.js";
import type { Meter } from "../llm/meter.js";
import { rateInterval } from "../stats/intervals.js";
import { groupBy, sum } from "../util/arrays.js";
import { counted } from "../util/text.js";

/** A faulted episode is among `episodes`, as a loss with a score of 0. */
export type Evaluation = {
  readonly episodes: number;
  readonly successes: number;
  /** These three are undefined when no episode had a verdict, or one was unfinished. */
  readonly successRate?: number | undefined;
  readonly interval?: readonly [low: number, high: number] | undefined;
  readonly meanScore?: number | undefined;
  readonly meanSteps?: number | undefined;
  readonly meanReturn?: number | undefined;
  readonly faults: number;
  readonly faultCauses: readonly string[];
  readonly steps: number;
  readonly replayedSteps: number;
  readonly notes: readonly string[];
};

const MAX_CAUSES = 10;

/** Whether some task was played twice, and no task was ever played two ways. */
export function areIdentical(rollouts: readonly Rollout[]): boolean {
  return areAllAlike([...groupBy(rollouts, ({ task }) => taskKey(task)).values()]);
}

function areAllAlike(groups: readonly Rollout[][]): boolean {
  const sameAs = (first: Rollout | undefined) => (other: Rollout) =>
    other.actionsPrint === first?.actionsPrint && isWin(other) === isWin(first);
  return (
    groups.some((group) => group.length > 1) &&
    groups.every((group) => group.every(sameAs(group[0])))
  );
}

/** Identical rollouts on a task say no more than one. */
function intervalOf(groups: readonly Rollout[][]): [low: number, high: number] {
  const isOneTrial = groups.length === 1 && areAllAlike(groups);
  return rateInterval(
    groups.map((group) => {
      const kept = isOneTrial ? group.slice(0, 1) : group;
      return { episodes: kept.length, successes: kept.filter(isWin).length };
    }),
  );
}

function mean(values: readonly number[]): number | undefined {
  return values.length > 0 ? sum(values) / values.length : undefined;
}

/** The mean of a figure that may be negative. An episode that faulted or was given up gets no more than the worst whole one. */
function meanWithFaults(
  rollouts: readonly Rollout[],
  figureOf: (rollout: Rollout) => number,
): number | undefined {
  const whole = rollouts.filter(isWhole);
  const worst = whole.reduce((low, each) => Math.min(low, figureOf(each)), Infinity);
  return mean(rollouts.map((each) => Math.min(figureOf(each), isWhole(each) ? Infinity : worst)));
}

const isWhole = ({ result, wasGivenUp }: Rollout) => result !== undefined && !wasGivenUp;
const scoreOf = ({ result }: Rollout) => result?.verdict?.score ?? 0;
const returnOf = ({ result, returnAtFault = 0 }: Rollout) => result?.envReturn ?? returnAtFault;

export function summarise(rollouts: readonly Rollout[]): Evaluation {
  const results = rollouts.flatMap(({ result }) => result ?? []);
  const causes = rollouts.flatMap(({ fault }) => (fault ? [fault.cause] : []));
  const successes = rollouts.filter(isWin).length;
  // An environment may report success only when it happens, so silence beside a verdict is a loss.
  const unjudged = results.filter(({ verdict }) => !verdict).length;
  const hasJudge = results.some((result) => result.hasJudge);
  const unfinished = rollouts.filter(({ isUnfinished }) => isUnfinished).length;
  const isKnown = rollouts.length > 0 && unfinished === 0 && (unjudged === 0 || hasJudge);
  const successRate = isKnown ? successes / rollouts.length : undefined;
  const notes: string[] = [];
  if (causes.length > 0) {
    notes.push(
      `${causes.length} of ${counted(rollouts.length, "episode")} faulted, and count as not won.`,
    );
  }
  const givenUp = rollouts.filter(({ wasGivenUp }) => wasGivenUp).length;
  if (givenUp > 0)
    notes.push(`The agent left ${counted(givenUp, "episode")} early. Such episodes are not won.`);
  if (unfinished > 0) {
    notes.push(
      `${counted(unfinished, "episode")} had not ended when the step budget ran out, so there is no success rate. ` +
        "The environment declares no step limit: set one with max_episode_steps=.",
    );
  }
  if (unjudged > 0) {
    const effect = isKnown ? "and count as failures" : "so there is no success rate";
    notes.push(
      `${counted(unjudged, "episode")} had no verdict, ${effect}. Set success= to ${SUCCESS_RULE_HELP}.`,
    );
  }
  const cut = results.filter(({ isLostByDefault }) => isLostByDefault).length;
  if (cut > 0 && isKnown) {
    notes.push(
      `A wrapper ended or shortened ${counted(cut, "episode")} before the environment could judge the outcome. Such episodes count as failures.`,
    );
  }
  if (results.length > givenUp && !hasJudge && isKnown)
    notes.push("No episode ended with a success key in its info. Check success=.");
  // A named task's episodes tend to end alike under any seed.
  const groups = [...groupBy(rollouts, ({ task }) => task.id ?? task.seed).values()];
  if (areAllAlike(groups)) {
    notes.push("The rollouts on each task were identical, so the interval counts each task once.");
  }
  return {
    episodes: rollouts.length,
    successes,
    successRate,
    interval: isKnown ? intervalOf(groups) : undefined,
    meanScore: isKnown ? meanWithFaults(rollouts, scoreOf) : undefined,
    meanSteps: mean(rollouts.map(({ steps }) => steps)),
    meanReturn: rollouts.some(isWhole) ? meanWithFaults(rollouts, returnOf) : undefined,
    faults: causes.length,
    faultCauses: [...new Set(causes)].slice(0, MAX_CAUSES),
    steps: sum(rollouts.map(({ steps }) => steps)),
    replayedSteps: sum(rollouts.map(({ replayed }) => replayed)),
    notes,
  };
}

/** Adds what a reader should know about the calls to a model that lie behind the figures. */
export function withModelNotes(evaluation: Evaluation, { spent, usage }: Meter): Evaluation {
  const notes = [...evaluation.notes];
  if (spent)
    notes.push(
      `${spent} The first unfinished episode and all later ones are left out of the results.`,
    );
  if (usage.cacheHits > 0) {
    notes.push(
      `The cache answered ${counted(usage.cacheHits, "request")}. Turn it off if the model has changed under the same name.`,
    );
  }
  return { ...evaluation, notes };
}
