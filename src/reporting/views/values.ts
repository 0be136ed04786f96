import { isList, isObject, type Json } from "../../core/json.js";
import type { Evaluation } from "../../evaluation/summary.js";
import type { Candidate } from "../../rigger/report.js";
import { wilsonInterval } from "../../stats/intervals.js";
import { shorten } from "../../util/text.js";
import type { PlainValue, Rate } from "../api/common.js";

const MAX_TEXT_LENGTH = 8000;
const DIGITS = 5;

/** The rate on a single task. `trials` is how many independent trials the episodes are worth. */
export function rateOf(
  successes: number,
  episodes: number,
  faults: number | null,
  trials = episodes,
): Rate | null {
  if (episodes === 0) return null;
  const rate = successes / episodes;
  return { episodes, successes, faults, rate, interval: wilsonInterval(rate, trials) };
}

/** It keeps the evaluation's own interval, which allows for repeats of a task. */
export function rateIn(evaluation: Evaluation | undefined): Rate | null {
  const { episodes = 0, successes = 0, faults = 0, successRate: rate, interval } = evaluation ?? {};
  return rate === undefined || !interval ? null : { episodes, successes, faults, rate, interval };
}

export function validationOf({
  successRate,
  rollouts,
  faults = 0,
  interval,
}: Candidate): Rate | null {
  if (successRate === undefined) return null;
  const rate = rateOf(Math.round(successRate * rollouts), rollouts, faults);
  return rate && { ...rate, interval: interval ?? rate.interval };
}

/** A number that JSON cannot hold becomes text. */
export function plainValue(value: Json): PlainValue {
  if (typeof value === "bigint") return String(value);
  if (typeof value === "number") return Number.isFinite(value) ? value : String(value);
  if (isList(value)) return value.map(plainValue);
  if (!isObject(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, plainValue(item)]));
}

/** An action or an observation, for a person. An agent's observation starts with its text. */
export function printed(value: Json): string {
  return shorten(
    typeof value === "string" ? value : (agentText(value) ?? compact(value)),
    MAX_TEXT_LENGTH,
  );
}

function agentText(value: Json): string | undefined {
  if (!isObject(value)) return undefined;
  const { text, data = null, ...others } = value;
  if (typeof text !== "string" || Object.keys(others).length > 0) return undefined;
  const isEmpty = data === null || (typeof data === "object" && Object.keys(data).length === 0);
  return isEmpty ? text : `${text}\n\ndata: ${compact(data)}`;
}

function compact(value: Json): string {
  if (typeof value === "string") return JSON.stringify(value);
  if (typeof value === "number" && !Number.isInteger(value))
    return String(Number(value.toPrecision(DIGITS)));
  if (isList(value)) return `[${value.slice(0, MAX_TEXT_LENGTH).map(compact).join(",")}]`;
  if (!isObject(value)) return String(value);
  return `{${Object.entries(value)
    .map(([key, item]) => `${key}: ${compact(item)}`)
    .join(", ")}}`;
}
