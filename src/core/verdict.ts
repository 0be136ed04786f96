import { suggest } from "../util/text.js";
import { invalid, RiglineError } from "./errors.js";
import { type Info, infoText } from "./info.js";
import {
  canonicalJson,
  isList,
  isObject,
  type Json,
  type JsonObject,
  parseObject,
  show,
} from "./json.js";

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

/** Reads a number or a bool from the info. `info` is a key, or a path of keys joined with dots. */
export type InfoRule = {
  readonly info: string;
  readonly at?: "any" | "last";
  readonly at_least?: number;
};

/** Stands in for the verifier of an environment that has none. */
export type SuccessRule =
  (typeof NAMED_RULES)[number] | { readonly return_at_least: number } | InfoRule;

export const SUCCESS_RULE_HELP =
  '"terminated", "truncated", "positive_reward", {"return_at_least": X} or {"info": KEY}';

/** What the rules on rewards and termination read of an episode's last step. */
export interface Outcome {
  readonly terminated: boolean;
  readonly reward: number;
  readonly envReturn: number;
}

/** The bare environment's last step. */
export interface Ending extends Outcome {
  readonly truncated: boolean;
  /** The time limit ended it, but blocked steps or other legs had used some of that time. */
  readonly isShort: boolean;
  readonly info: string;
  /** The step under the environment's own Gymnasium wrappers, where those may have reshaped it. */
  readonly unwrapped?: Outcome | undefined;
}

/** The highest value that an info key has had in an episode, or why one could not be read. */
export type Peak = number | RiglineError;

export const WIN: Verdict = { success: true, score: 1 };
export const LOSS: Verdict = { success: false, score: 0 };

const SUCCESS_KEYS = ["is_success", "success", "won"];
/** Meta-World and the Gymnasium-Robotics mazes report this key at each step, and any step wins. */
const ANY_STEP_KEY = "success";

export function parseSuccessRule(value: Json): SuccessRule {
  const named = NAMED_RULES.find((name) => name === value);
  if (named) return named;
  if (isObject(value) && typeof value.info === "string") return parseInfoRule(value, value.info);
  if (isObject(value) && Object.keys(value).length === 1 && isNumber(value.return_at_least))
    return { return_at_least: value.return_at_least };
  const hint = typeof value === "string" ? suggest(value, NAMED_RULES) : "";
  throw invalid(`success= must be ${SUCCESS_RULE_HELP}, not ${show(value)}.${hint}`);
}

function parseInfoRule({ info: _, at, at_least, ...others }: JsonObject, info: string): InfoRule {
  const [stranger] = Object.keys(others);
  if (stranger !== undefined)
    throw invalid(
      `A success rule with "info" may also have "at" and "at_least", but not ${show(stranger)}.`,
    );
  if (at !== undefined && at !== "any" && at !== "last")
    throw invalid(`A success rule's "at" must be "any" or "last", not ${show(at)}.`);
  if (at_least !== undefined && !isNumber(at_least))
    throw invalid(`A success rule's "at_least" must be a number, not ${show(at_least)}.`);
  return { info, ...(at !== undefined && { at }), ...(at_least !== undefined && { at_least }) };
}

function isNumber(value: Json | undefined): value is number {
  return typeof value === "number" && !Number.isNaN(value);
}

/** One environment's way from an episode to its verdict, where it has no verifier. */
export class Judge {
  /** The info key that must be read at every step, if there is one. */
  readonly watchedKey: string | undefined;
  /** What that key must reach for a win. */
  readonly goal: InfoGoal | undefined;
  /** Any info that holds the watched key has this in its text. */
  private readonly needle: string;

  constructor(
    private readonly chosen: SuccessRule | undefined,
    private readonly family: SuccessRule | undefined,
  ) {
    const rule = chosen ?? { info: ANY_STEP_KEY };
    this.watchedKey = isAnyStepRule(rule) ? rule.info : undefined;
    if (isAnyStepRule(rule))
      this.goal = { key: rule.info, atLeast: rule.at_least ?? Number.MIN_VALUE };
    this.needle = `"${/^\w*/.exec(this.watchedKey ?? "")?.[0]}`;
  }

  /** The peak of the watched key, after one more step. */
  peakAfter(peak: Peak | undefined, info: Info): Peak | undefined {
    const { watchedKey, needle } = this;
    if (watchedKey === undefined || peak instanceof RiglineError) return peak;
    // Most infos lack the key, and parsing each would slow a cheap environment down.
    if (!(typeof info === "string" ? info : info.layout.fieldsJson).includes(needle)) return peak;
    const value = readInfo(parseObject(infoText(info)), watchedKey);
    return typeof value === "number" && peak !== undefined
      ? Math.max(peak, value)
      : (value ?? peak);
  }

  /** The user's rule, else a usual info key, else the family's rule. */
  ruleFor(info: string, peak?: Peak): SuccessRule | undefined {
    if (this.chosen) return this.chosen;
    const values = parseObject(info);
    const key = SUCCESS_KEYS.find(
      (name) => (values[name] ?? (name === ANY_STEP_KEY ? peak : null) ?? null) !== null,
    );
    return key === undefined ? this.family : { info: key };
  }

  /** Whether a rule has anything to read in this episode. One with a misspelt key never has. */
  canJudge(info: string, peak: Peak | undefined): boolean {
    const rule = this.ruleFor(info, peak);
    return isInfoRule(rule) ? valueFor(rule, info, peak) !== undefined : rule !== undefined;
  }

  /**
   * Undefined with no rule, or one that cannot judge an episode this short. Throws if the rule's
   * info key holds something that it cannot read.
   */
  verdictOf(ending: Ending, peak: Peak | undefined): Verdict | undefined {
    const rule = this.ruleFor(ending.info, peak);
    if (rule === undefined) return undefined;
    if (isInfoRule(rule)) return isMet(rule, valueFor(rule, ending.info, peak)) ? WIN : LOSS;
    if (ending.isShort && isEasierWhenShort(rule)) return undefined;
    const unshaped = ending.unwrapped ?? ending;
    if (canonicalJson(rule) !== canonicalJson(this.family ?? null))
      return holds(rule, { ...unshaped, terminated: ending.terminated }, ending.truncated)
        ? WIN
        : LOSS;
    // In these families a win ends the episode, whatever other steps are made to pay.
    if (rule === "positive_reward" && !unshaped.terminated) return LOSS;
    return holds(rule, unshaped, ending.truncated) ? WIN : LOSS;
  }

  /** For an episode that a wrapper cut short, which is won only if an earlier step already won it. */
  verdictWhenCut(info: string, peak: Peak | undefined): Verdict | undefined {
    const rule = this.ruleFor(info, peak);
    if (!isAnyStepRule(rule)) return undefined;
    return isMet(rule, peak) ? WIN : undefined;
  }
}

export interface InfoGoal {
  readonly key: string;
  readonly atLeast: number;
}

function isInfoRule(rule: SuccessRule | undefined): rule is InfoRule {
  return typeof rule === "object" && "info" in rule;
}

function isAnyStepRule(rule: SuccessRule | undefined): rule is InfoRule & { at?: "any" } {
  return isInfoRule(rule) && (rule.at ?? (rule.info === ANY_STEP_KEY ? "any" : "last")) === "any";
}

/** Whether this one info shows what the rule asks for. */
export function showsSuccess(info: string, rule: SuccessRule | undefined): boolean {
  if (!isInfoRule(rule)) return false;
  const value = readInfo(parseObject(info), rule.info);
  return typeof value === "number" && isMet(rule, value);
}

function valueFor(rule: InfoRule, lastInfo: string, peak: Peak | undefined): Peak | undefined {
  const key = rule.info;
  return isAnyStepRule(rule) ? peak : readInfo(parseObject(lastInfo), key);
}

function isMet({ at_least }: InfoRule, value: Peak | undefined): boolean {
  if (value instanceof RiglineError) throw value;
  if (value === undefined) return false;
  return at_least === undefined ? value > 0 : value >= at_least;
}

/** Rules that blocking every action could satisfy. */
function isEasierWhenShort(rule: Exclude<SuccessRule, InfoRule>): boolean {
  return typeof rule === "object" ? rule.return_at_least <= 0 : rule !== "terminated";
}

function holds(rule: Exclude<SuccessRule, InfoRule>, outcome: Outcome, truncated: boolean) {
  if (rule === "terminated") return outcome.terminated;
  if (rule === "truncated") return truncated && !outcome.terminated;
  if (rule === "positive_reward") return outcome.reward > 0;
  return outcome.envReturn >= rule.return_at_least;
}

/** A bool reads as 0 or 1, and an array of one element as that element. None is as good as absent. */
function readInfo(info: JsonObject, path: string): Peak | undefined {
  const found = lookUp(info, path);
  let value = found;
  while (isList(value) && value.length === 1) value = value[0];
  if (value === undefined || value === null) return undefined;
  if (typeof value !== "object" && typeof value !== "string")
    return Number.isNaN(Number(value)) ? -Infinity : Number(value);
  return new RiglineError(
    "no_verdict",
    `info[${show(path)}] is ${show(found)}, but a success rule needs a number or a bool. ` +
      "Change the environment, or choose another rule with success=.",
  );
}

/** A key may hold dots itself, so the whole path is tried first. */
function lookUp(value: Json | undefined, path: string): Json | undefined {
  if (!isObject(value)) return undefined;
  if (Object.hasOwn(value, path)) return value[path];
  const [first = "", ...rest] = path.split(".");
  return Object.hasOwn(value, first) ? lookUp(value[first], rest.join(".")) : undefined;
}
