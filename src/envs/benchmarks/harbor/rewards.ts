import { invalid } from "../../../core/errors.js";
import { isObject, show, tryParseJson } from "../../../core/json.js";
import { at, sum } from "../../../util/arrays.js";
import type { Judgement } from "../../single/interface.js";
import type { HarborStep, HarborTask } from "./task.js";

export type Rewards = Readonly<Record<string, number>>;

export interface Scoring {
  /** By default "reward", or the only key that there is. */
  readonly reward_key?: string | undefined;
  readonly success_threshold: number;
}

const NUMBER = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;

/** The content of reward.txt or reward.json. For anything but finite numbers, what is wrong. */
export function parseRewards(file: string, text: string): Rewards | string {
  const isJson = file.endsWith(".json");
  const value = isJson ? tryParseJson(text) : NUMBER.test(text.trim()) && { reward: Number(text) };
  if (isObject(value)) {
    const entries = Object.entries(value).map(([key, each]) => [
      key,
      typeof each === "boolean" ? Number(each) : each,
    ]);
    if (entries.every(([, each]) => Number.isFinite(each))) return Object.fromEntries(entries);
  }
  const wanted = isJson ? "an object of finite numbers" : "one finite number";
  return `The tests wrote ${show(text)} to ${file}, and not ${wanted}.`;
}

export function mainReward(rewards: Rewards, { reward_key }: Scoring): number {
  const keys = Object.keys(rewards);
  const key = reward_key ?? (keys.length === 1 ? at(keys, 0) : "reward");
  if (keys.includes(key)) return rewards[key] as number;
  // Tests that fail often write less than those that pass, and then the choice of key is moot.
  if (Object.values(rewards).every((reward) => reward === 0)) return 0;
  const fix = "Name the one to score by as reward_key, in env_kwargs.";
  const why = `The rewards ${show(rewards)} lack ${show(key)}.`;
  throw invalid(`${why} ${fix}`);
}

export function mayGoOn({ minRewards }: Pick<HarborStep, "minRewards">, rewards: Rewards): boolean {
  return Object.entries(minRewards).every(([key, least]) => (rewards[key] ?? -Infinity) >= least);
}

/**
 * Harbor's score for the steps that were graded. Steps that `min_reward` ruled out do not count.
 * As in a Chain, those that were still to come when the episode was cut short count as lost.
 */
export function judgeSteps(
  { steps, strategy }: Pick<HarborTask, "steps" | "strategy">,
  graded: readonly Rewards[],
  scoring: Scoring,
): Judgement {
  const scores = graded.map((rewards) => mainReward(rewards, scoring));
  const last = graded.length - 1;
  const unplayed = mayGoOn(at(steps, last), at(graded, last)) ? steps.length - graded.length : 0;
  const final = unplayed > 0 ? 0 : at(scores, last);
  const score = strategy === "final" ? final : sum(scores) / (graded.length + unplayed);
  const passes = (each: number) => each >= scoring.success_threshold;
  const hasRewards = graded.map((rewards) => Object.keys(rewards).length > 0);
  const isWhole = graded.length === steps.length && at(hasRewards, last);
  const verdict = { success: isWhole && passes(score), score };
  if (at(steps, 0).name === undefined) return verdict;
  const legs = steps.map(({ name = "" }, index) => {
    const each = scores[index];
    if (each === undefined) return { name };
    return { name, success: at(hasRewards, index) && passes(each), score: each };
  });
  return { ...verdict, legs };
}
