import type { z } from "zod";
import { isObject, type JsonObject } from "../../core/json.js";
import type { SuccessRule } from "../../core/verdict.js";
import type { LegOptions } from "../chain.js";
import type { AnyStockHook } from "../hooks/index.js";
import type { StageOptions } from "../stage.js";

/** One wrapper as plain data, the same as in a YAML or JSON file. */
export type WrapperData = JsonObject;

export type HookName = AnyStockHook["name"];

export type OptionsOf<Name extends HookName> = z.input<
  Extract<AnyStockHook, { name: Name }>["options"]
>;

export interface ChainLeg extends Omit<LegOptions, "success" | "wrappers"> {
  success?: SuccessRule | undefined;
  wrappers?: readonly WrapperData[] | undefined;
}

/** Replays actions after the reset, so that the episode starts elsewhere. */
export function stage(options: StageOptions): WrapperData {
  return { stage: plain(options) };
}

/** A Contract of JavaScript or TypeScript that exports onAction, onTransition or onObservation. */
export function code(source: string): WrapperData {
  return { contract: { code: source } };
}

/** Runs further environments in the same episode, under one budget. */
export function chain(options: {
  then: readonly ChainLeg[];
  budget?: number | undefined;
}): WrapperData {
  return { chain: plain(options) };
}

/** A hook whose options are all optional may be called with none. */
type Arguments<Options> =
  Partial<Options> extends Options ? [options?: Options] : [options: Options];

function contract<Name extends HookName>(use: Name) {
  return (...[options]: Arguments<OptionsOf<Name>>): WrapperData => ({
    contract: plain({ use, ...options }),
  });
}

export const blockActions = contract("block_actions");
export const blockPattern = contract("block_pattern");
export const blockTools = contract("block_tools");
export const blockInvalid = contract("block_invalid");
export const requireBefore = contract("require_before");
export const limitUses = contract("limit_uses");
export const remapActions = contract("remap_actions");
export const stickyActions = contract("sticky_actions");
export const rewriteResponse = contract("rewrite_response");
export const transientFailure = contract("transient_failure");
export const scaleReward = contract("scale_reward");
export const stepPenalty = contract("step_penalty");
export const clipReward = contract("clip_reward");
export const actionBonus = contract("action_bonus");
export const textBonus = contract("text_bonus");
export const maxSteps = contract("max_steps");
export const actionBudget = contract("action_budget");
export const truncateObservation = contract("truncate_observation");
export const redactObservation = contract("redact_observation");
export const maskObservation = contract("mask_observation");
export const observationNoise = contract("observation_noise");
export const delayObservation = contract("delay_observation");
export const addHint = contract("add_hint");
export const givePrefix = contract("give_prefix");

/** A copy without the options that are unset. */
function plain(options: object): JsonObject {
  const copy = (value: unknown): unknown => {
    if (Array.isArray(value)) return value.map(copy);
    if (!isObject(value)) return value;
    const set = Object.entries(value).filter(([, item]) => item !== undefined);
    return Object.fromEntries(set.map(([key, item]) => [key, copy(item)]));
  };
  return copy(options) as JsonObject;
}
