import { z } from "zod";
import { show } from "../core/json.js";
import { suggest } from "../util/text.js";

/** The ways in which the search designer makes a task harder. The cheap ones get their turn first. */
export const FAMILY_NAMES = [
  "failed_finish",
  "block",
  "deadline",
  "limit",
  "failures",
  "noise",
  "chain",
  "detour",
  "delay",
  "mask",
  "truncate",
  "redact",
] as const;

/** Flaws that show in single steps of an episode, which a diagnosis cites. */
export const HABIT_KINDS = [
  "never_tries",
  "repeats_failures",
  "ignores_blocks",
  "stops_early",
] as const;

const FINDING_KINDS = [
  "never_succeeds",
  "stalls",
  "loops",
  "runs_out_of_time",
  "mastered",
  ...HABIT_KINDS,
] as const;

export type FamilyName = (typeof FAMILY_NAMES)[number];
export type HabitKind = (typeof HABIT_KINDS)[number];
export type FindingKind = (typeof FINDING_KINDS)[number];

const OBJECTIVES = ["band", "difficulty", ...FINDING_KINDS, ...FAMILY_NAMES] as const;

/** What the search designer aims at: the band, which is also called difficulty, or one weakness. */
export type Objective = (typeof OBJECTIVES)[number];

export const objectiveSchema = z.custom<Objective>(
  (given) => OBJECTIVES.some((name) => name === given),
  {
    error: ({ input }) =>
      `the search designer has no objective ${show(String(input))}.${suggest(String(input), OBJECTIVES)} ` +
      `It takes "band", a finding (${FINDING_KINDS.join(", ")}), ` +
      `or a family of harder lessons (${FAMILY_NAMES.join(", ")})`,
  },
);
