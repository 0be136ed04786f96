import { groupBy, sum } from "../core/arrays.js";
import { taskKey } from "../core/tasks.js";
import { counted } from "../core/text.js";
import { SUCCESS_RULE_HELP } from "../core/verdict.js";
import { isWin, type Rollout } from "./rollouts.js";

/** Faulted episodes count in `faults`, `faultCauses` and the steps, and nowhere else. */
export type Evaluation = {
  readonly episodes: number;
  readonly successes: number;
  /** These two are undefined when no episode had a verdict. */
  readonly successRate?: number | undefined;
  readonly interval?: readonly [low: number, high: number] | undefined;
  readonly meanSteps?: number | undefined;
  readonly meanReturn?: number | undefined;
  readonly faults: number;
  readonly faultCauses: readonly string[];
  readonly steps: number;
  readonly replayedSteps: number;
  readonly notes: readonly string[];
};

const Z_95 = 1.959963984540054;
const MOST_CAUSES = 10;

export function wilsonInterval(rate: number, trials: number): [low: number, high: number] {
  const pull = Z_95 ** 2 / trials;
  const middle = (rate + pull / 2) / (1 + pull);
  const reach = (Z_95 * Math.sqrt((rate * (1 - rate)) / trials + pull / (4 * trials))) / (1 + pull);
  return [rate === 0 ? 0 : middle - reach, rate === 1 ? 1 : middle + reach];
}

function byTask(rollouts: readonly Rollout[]): Rollout[][] {
  return [...groupBy(rollouts, ({ task }) => taskKey(task)).values()];
}

/** Whether some task was played twice, and no task was ever played two ways. */
export function areIdentical(rollouts: readonly Rollout[]): boolean {
  return areAllAlike(byTask(rollouts.filter((rollout) => !rollout.fault)));
}

function areAllAlike(groups: readonly Rollout[][]): boolean {
  const sameAs = (first: Rollout | undefined) => (other: Rollout) =>
    other.actionsPrint === first?.actionsPrint && isWin(other) === isWin(first);
  return (
    groups.some((group) => group.length > 1) &&
    groups.every((group) => group.every(sameAs(group[0])))
  );
}

/**
 * How many independent trials the rollouts are worth. Episodes on one task tend to end alike, so
 * their number is divided by the design effect, as for a clustered sample.
 */
function effectiveTrials(groups: readonly Rollout[][], count: number, rate: number): number {
  if (areAllAlike(groups)) return groups.length;
  if (groups.length === 1 || groups.length === count) return count;
  if (rate === 0 || rate === 1) return groups.length;
  const spread = sum(
    groups.map((group) => (group.filter(isWin).length - rate * group.length) ** 2),
  );
  const variance = (spread / count ** 2) * (groups.length / (groups.length - 1));
  return Math.max(groups.length, Math.min(count, (rate * (1 - rate)) / variance));
}

export function summarise(rollouts: readonly Rollout[]): Evaluation {
  const sound = rollouts.filter((rollout) => !rollout.fault);
  const causes = rollouts.flatMap(({ fault }) => (fault ? [fault.cause] : []));
  const successes = sound.filter(isWin).length;
  // An environment may report success only when it happens, so silence beside a verdict is a loss.
  const unjudged = sound.filter(({ result }) => !result?.verdict).length;
  const hasJudge = sound.some(({ result }) => result?.hasJudge);
  const isUnknown = sound.length === 0 || (unjudged > 0 && !hasJudge);
  const successRate = isUnknown ? undefined : successes / sound.length;
  const mean = (values: number[]) => (values.length > 0 ? sum(values) / values.length : undefined);
  const notes: string[] = [];
  if (unjudged > 0) {
    const effect =
      successRate === undefined ? "so there is no success rate" : "and count as failures";
    notes.push(
      `${counted(unjudged, "episode")} had no verdict, ${effect}. Set success= to ${SUCCESS_RULE_HELP}.`,
    );
  }
  const cut = sound.filter(({ result }) => result?.isLostByDefault).length;
  if (cut > 0 && !isUnknown) {
    notes.push(
      `A wrapper or a step budget ended ${counted(cut, "episode")} before the environment did, which is a failure.`,
    );
  }
  if (!hasJudge && !isUnknown)
    notes.push("No episode ended with a success key in its info. Check success=.");
  const groups = byTask(sound);
  if (areAllAlike(groups)) {
    notes.push("The rollouts on each task were identical, so the interval counts each task once.");
  }
  return {
    episodes: sound.length,
    successes,
    successRate,
    interval:
      successRate === undefined
        ? undefined
        : wilsonInterval(successRate, effectiveTrials(groups, sound.length, successRate)),
    meanSteps: mean(sound.map(({ steps }) => steps)),
    meanReturn: mean(sound.map(({ result }) => result?.envReturn ?? 0)),
    faults: causes.length,
    faultCauses: [...new Set(causes)].slice(0, MOST_CAUSES),
    steps: sum(rollouts.map(({ steps }) => steps)),
    replayedSteps: sum(rollouts.map(({ replayed }) => replayed)),
    notes,
  };
}
