import { z } from "zod";
import { randomPolicy } from "../../policies/random.js";
import { type Agent, defineAdapter } from "../adapters.js";

/** Ignores the state. */
export const randomAgent = defineAdapter(
  z.strictObject({}),
  (): Agent => ({ load: () => ({ policy: () => randomPolicy }) }),
);
