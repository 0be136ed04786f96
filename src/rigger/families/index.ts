import type { FamilyName } from "../../curriculum/objectives.js";
import { chain } from "./chain.js";
import { detour } from "./detour.js";
import { failedFinish, failures } from "./failures.js";
import type { Family } from "./family.js";
import { block, deadline, limit } from "./limits.js";
import { delay, mask, noise, redact, truncate } from "./observations.js";

export const FAMILIES: Readonly<Record<FamilyName, Family>> = {
  failed_finish: failedFinish,
  block,
  noise,
  detour,
  failures,
  deadline,
  delay,
  mask,
  limit,
  truncate,
  redact,
  chain,
};
