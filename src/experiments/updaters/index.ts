import type { Adapter, Updater } from "../adapters.js";
import { ace } from "./ace/updater.js";
import { ahe } from "./ahe/updater.js";
import { checkpoints } from "./checkpoints.js";
import { noUpdate } from "./none.js";
import { skillBank } from "./skill-bank/updater.js";
import { tfGrpo } from "./tf-grpo/updater.js";

/** What `updater: {use: NAME}` may name. */
export const UPDATERS: Readonly<Record<string, Adapter<Updater>>> = {
  none: noUpdate,
  ace,
  tf_grpo: tfGrpo,
  ahe,
  skill_bank: skillBank,
  checkpoints,
};
