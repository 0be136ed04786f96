import type { StockHook } from "../hook.js";
import { actionBudget } from "./action-budget.js";
import { addHint } from "./add-hint.js";
import {
  blockActions,
  blockInvalid,
  blockPattern,
  blockTools,
  limitUses,
  requireBefore,
  transientFailure,
} from "./blocking.js";
import { actionBonus, textBonus } from "./bonus.js";
import { clipReward } from "./clip-reward.js";
import { delayObservation } from "./delay-observation.js";
import { maskObservation } from "./mask-observation.js";
import { maxSteps } from "./max-steps.js";
import { observationNoise } from "./observation-noise.js";
import { redactObservation } from "./redact-observation.js";
import { remapActions } from "./remap-actions.js";
import { rewriteResponse } from "./rewrite-response.js";
import { scaleReward } from "./scale-reward.js";
import { stepPenalty } from "./step-penalty.js";
import { stickyActions } from "./sticky-actions.js";
import { truncateObservation } from "./truncate-observation.js";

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
] as const;

/** Each stock hook, with the types of its own name and options. */
export type AnyStockHook = (typeof HOOKS)[number];

export const STOCK_HOOKS: ReadonlyMap<string, StockHook> = new Map(
  HOOKS.map((hook) => [hook.name, hook]),
);
