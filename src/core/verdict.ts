import { RiglineError } from "./errors.js";
import { isObject, type Json, type JsonObject, parseObject, show } from "./json.js";
import { suggest } from "./text.js";

/** Success and score of an episode, from the bare environment's own verifier. */
export interface Verdict {
  readonly success: boolean;
  readonly score: number;
}

/** What an environment's verifier says. */
export interface Verified extends Verdict {
  /** For a task in several parts: each part, with its verdict if it was played. */
  readonly legs?: readonly { readonly name: string; readonly verdict?: Verdict }[] | undefined;
  /** Its grounds, for traces. No hook or policy sees them. */
  readonly info?: JsonObject | undefined;
}

const NAMED_RULES = ["terminated", "truncated", "positive_reward"] as const;

/** Stands in for the verifier of an environment that has none. */
export type SuccessRule =
  (typeof NAMED_RULES)[number] | { readonly return_at_least: number } | { readonly info: string };

export const SUCCESS_RULE_HELP =
  '"terminated", "truncated", "positive_reward", {"return_at_least": X} or {"info": KEY}';

/** The bare environment's last step. */
export interface Ending {
  readonly terminated: boolean;
  readonly truncated: boolean;
  readonly reward: number;
  readonly envReturn: number;
  readonly info: string;
}

const WIN: Verdict = { success: true, score: 1 };
export const LOSS: Verdict = { success: false, score: 0 };

const SUCCESS_KEYS = ["is_success", "success", "won"];

export function parseSuccessRule(value: Json): SuccessRule {
  const named = NAMED_RULES.find((name) => name === value);
  if (named) return named;
  if (isObject(value) && Object.keys(value).length === 1) {
    const { return_at_least, info } = value;
    if (typeof return_at_least === "number" && !Number.isNaN(return_at_least)) {
      return { return_at_least };
    }
    if (typeof info === "string") return { info };
  }
  const hint = typeof value === "string" ? suggest(value, NAMED_RULES) : "";
  throw new RiglineError(
    "invalid_argument",
    `success= must be ${SUCCESS_RULE_HELP}, not ${show(value)}.${hint}`,
  );
}

/** The caller's rule, else a usual info key, else the family's rule. */
export function ruleFor(
  info: string,
  chosen: SuccessRule | undefined,
  family: SuccessRule | undefined,
): SuccessRule | undefined {
  return chosen ?? usualInfoRule(info) ?? family;
}

export function judge(
  ending: Ending,
  chosen: SuccessRule | undefined,
  family: SuccessRule | undefined,
): Verdict | undefined {
  const rule = ruleFor(ending.info, chosen, family);
  if (rule === undefined) return undefined;
  return holds(rule, ending) ? WIN : LOSS;
}

/** What the rule's info key holds, if it has a key and the info has it too. */
export function flagIn(info: string, rule: SuccessRule | undefined): boolean | undefined {
  if (typeof rule !== "object" || !("info" in rule)) return undefined;
  const values = parseObject(info);
  return Object.hasOwn(values, rule.info) ? isTruthy(values[rule.info] ?? null) : undefined;
}

/** Whether the rule has anything to read in this info. A misspelt key never has. */
export function canJudge(rule: SuccessRule | undefined, info: string): boolean {
  if (typeof rule === "object" && "info" in rule) return flagIn(info, rule) !== undefined;
  return rule !== undefined;
}

function usualInfoRule(infoText: string): SuccessRule | undefined {
  if (infoText === "") return undefined;
  const info = parseObject(infoText);
  const key = SUCCESS_KEYS.find((name) => info[name] !== undefined && info[name] !== null);
  return key === undefined ? undefined : { info: key };
}

function holds(rule: SuccessRule, ending: Ending): boolean {
  if (rule === "terminated") return ending.terminated;
  if (rule === "truncated") return ending.truncated && !ending.terminated;
  if (rule === "positive_reward") return ending.reward > 0;
  if ("return_at_least" in rule) return ending.envReturn >= rule.return_at_least;
  return flagIn(ending.info, rule) === true;
}

/** An array of one element, as NumPy code often gives, counts as that element. */
function isTruthy(value: Json): boolean {
  return Array.isArray(value) ? value.length > 0 && value.every(isTruthy) : Boolean(value);
}
