// TF-GRPO's part of the harness.
import { z } from "zod";
import { storedAs } from "./stored.js";

export const EXPERIENCES = storedAs(
  "experiences.json",
  z.strictObject({ version: z.literal(1), experiences: z.array(z.string()).default(() => []) }),
);

/** By id: G0, G1 and so on. */
export function numbered(experiences: readonly string[]): Map<string, string> {
  return new Map(experiences.map((text, index) => [`G${index}`, text]));
}
