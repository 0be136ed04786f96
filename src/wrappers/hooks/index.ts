import type { StockHook } from "../hook.js";
import { remapActions, stickyActions } from "./actions.js";
import {
  blockActions,
  blockInvalid,
  blockPattern,
  blockTools,
  limitUses,
  requireBefore,
  transientFailure,
} from "./blocking.js";
import { actionBudget, maxSteps } from "./budgets.js";
import { delayObservation, maskObservation, observationNoise } from "./observations.js";
import { givePrefix } from "./prefix.js";
import { actionBonus, clipReward, scaleReward, stepPenalty, textBonus } from "./rewards.js";
import { addHint, redactObservation, rewriteResponse, truncateObservation } from "./texts.js";

const HOOKS = [
  blockActions,
  blockPattern,
  blockTools,
  blockInvalid,
  requireBefore,
  limitUses,
  remapActions,
  stickyActions,
  rewriteResponse,
  transientFailure,
  scaleReward,
  stepPenalty,
  clipReward,
  actionBonus,
  textBonus,
  maxSteps,
  actionBudget,
  truncateObservation,
  redactObservation,
  maskObservation,
  observationNoise,
  delayObservation,
  addHint,
  givePrefix,
] as const;

/** Each stock hook, with the types of its own name and options. */
export type AnyStockHook = (typeof HOOKS)[number];

export const STOCK_HOOKS: ReadonlyMap<string, StockHook> = new Map(
  HOOKS.map((hook) => [hook.name, hook]),
);
