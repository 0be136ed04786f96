import type { Adapter, Updater } from "../adapters.js";
import { noUpdate } from "./none.js";

/** What `updater: {use: NAME}` may name. */
export const UPDATERS: Readonly<Record<string, Adapter<Updater>>> = {
  none: noUpdate,
};
