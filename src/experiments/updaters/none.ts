import { z } from "zod";
import { defineAdapter, type Updater } from "../adapters.js";

/** The control: whatever changes under it is noise. */
export const noUpdate = defineAdapter(
  z.strictObject({}),
  (): Updater => ({ update: ({ state }) => ({ state }) }),
);
