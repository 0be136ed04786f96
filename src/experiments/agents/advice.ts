// The parts of a harness that are lists of advice: ACE's playbook, and TF-GRPO's experiences.

import { z } from "zod";
import { groupBy } from "../../util/arrays.js";
import { storedAs } from "./stored.js";

export const SECTIONS = [
  "strategies",
  "formulas",
  "code_templates",
  "common_mistakes",
  "heuristics",
  "context_clues",
  "other",
] as const;

const bulletSchema = z.strictObject({
  id: z.string().regex(/^b\d+$/),
  section: z.enum(SECTIONS),
  text: z.string(),
  helpful: z.int().min(0).default(0),
  harmful: z.int().min(0).default(0),
});

const playbookSchema = z.strictObject({
  version: z.literal(1),
  /** An id is never used twice, so an old citation cannot credit a new bullet. */
  last_id: z.int().min(0).default(0),
  bullets: z.array(bulletSchema).default(() => []),
});

export type Bullet = z.output<typeof bulletSchema>;
export type Playbook = z.output<typeof playbookSchema>;

export const PLAYBOOK = storedAs("playbook.json", playbookSchema);

/** Present only while ACE has the agent try a lost task again. */
export const REFLECTION_FILE = "reflection.md";

export function showBullet({ id, helpful, harmful, text }: Bullet): string {
  return `[${id}] helpful=${helpful} harmful=${harmful}: ${text}`;
}

export function showPlaybook(bullets: readonly Bullet[]): string {
  const sections = [...groupBy(bullets, ({ section }) => section)];
  return sections.flatMap(([name, some]) => [`### ${name}`, ...some.map(showBullet)]).join("\n");
}

/** The ids in square brackets, as in "[b3]" or "[b3, b7]". */
export function citedIn(text: string): string[] {
  return (text.match(/\[b\d[b\d, ]*\]/g) ?? []).flatMap((ids) => ids.match(/b\d+/g) ?? []);
}

export const EXPERIENCES = storedAs(
  "experiences.json",
  z.strictObject({ version: z.literal(1), experiences: z.array(z.string()).default(() => []) }),
);

/** By id: G0, G1 and so on. */
export function numbered(experiences: readonly string[]): Map<string, string> {
  return new Map(experiences.map((text, index) => [`G${index}`, text]));
}
