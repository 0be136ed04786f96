import { z } from "zod";
import { invalidAt, parseWith } from "../core/input/located.js";
import type { JsonObject } from "../core/json.js";
import type { TaskSelection } from "../core/tasks.js";
import { parseSuccessRule } from "../core/verdict.js";
import { modelOptionsSchema } from "../llm/options.js";
import { anyValue } from "../wrappers/options.js";
import { FAMILY_NAMES, objectiveSchema } from "./objectives.js";
import { declaredSchema } from "./parameters.js";
import { schedulerSchema } from "./scheduler-settings.js";

const seed = z.union([z.int(), z.bigint()]).transform(BigInt);

/** A task as it is stored. */
export const taskSchema = z.object({ seed, id: z.string().optional() });
const rollouts = z.int().min(1).max(10_000);

const selectionSchema: z.ZodType<TaskSelection> = z.union([
  z.object({ seeds: z.array(z.tuple([seed, seed])) }),
  z.object({ ids: z.array(z.string()) }),
  z.object({ filter: z.record(z.string(), anyValue) }),
]);

const settingsSchema = z.strictObject({
  /** "none" makes a control: its rounds score the held-out tasks, and write no lessons. */
  designer: z.enum(["search", "llm", "none"]).default("search"),
  /** One value, so that a new model never inherits an old one's URL. */
  llm: z
    .strictObject({
      model: z.string().optional(),
      url: z.string().optional(),
      ...modelOptionsSchema.shape,
      objective: z.string().trim().min(1).max(2000).optional(),
      instructions: z.string().trim().min(1).max(20_000).optional(),
    })
    .optional(),
  search: z
    .strictObject({ objective: objectiveSchema.optional(), harder: z.boolean().optional() })
    .optional(),
  band_low: z.number().gt(0).lt(1).default(0.2),
  band_high: z.number().gt(0).lt(1).default(0.8),
  baseline_rollouts: rollouts.default(5),
  validation_rollouts: rollouts.default(5),
  protocol: z.enum(["sequential", "five_and_five"]).default("sequential"),
  max_validation_rollouts: rollouts.optional(),
  tasks_per_round: z.int().min(1).max(10_000).default(16),
  held_out_episodes: z.int().min(0).max(100_000).default(20),
  scheduler: schedulerSchema.prefault({}),
  /** The most that the rigger may spend while a trainer is playing, as a share of all steps. */
  overhead: z.number().min(0).lt(1).default(0.3),
  /** The parts of the observation or info that tell places apart in search. With none, search chooses. */
  cell: z.array(z.string().min(1).max(200)).max(100).optional(),
});

export type Settings = z.output<typeof settingsSchema>;

/** Fills in the defaults, and refuses a band that no measurement could land in. */
export function parseSettings(given: JsonObject): Settings {
  const settings = parseWith(settingsSchema, given);
  const { band_low: low, band_high: high, validation_rollouts: count } = settings;
  if (/^[^/]*\/\/[^/]*@|\?/.test(settings.llm?.url ?? "")) {
    const problem =
      "the URL is stored with the curriculum, so it must hold no password and no query. Put the key in the provider's environment variable.";
    throw invalidAt(["url"], problem);
  }
  const { objective, harder } = settings.search ?? {};
  if (
    harder === false &&
    (objective === "mastered" || FAMILY_NAMES.some((name) => name === objective))
  ) {
    const problem = `"${objective}" asks for harder lessons, which are turned off. Turn harder on, or choose another objective.`;
    throw invalidAt(["search", "objective"], problem);
  }
  if (low > high) {
    throw invalidAt(["band"], `its low end, ${low}, is above its high end, ${high}.`);
  }
  if ((settings.max_validation_rollouts ?? count) < count) {
    const problem = `it is below validation_rollouts, which is ${count}.`;
    throw invalidAt(["max_validation_rollouts"], problem);
  }
  if (Math.ceil(low * count - 1e-9) > Math.floor(high * count + 1e-9)) {
    const problem = `no success rate that ${count} rollouts can give lies between ${low} and ${high}. Widen the band, or raise validation_rollouts.`;
    throw invalidAt(["band"], problem);
  }
  return settings;
}

/** A curriculum as it is stored. Only its witnesses, settings and step timeout can change. */
export const definitionSchema = z.object({
  env: z.object({
    id: z.string(),
    kwargs: z.string().optional(),
    probeOptions: z.string().optional(),
    success: anyValue.transform(parseSuccessRule).optional(),
    maxEpisodeSteps: z.int().optional(),
    stepTimeout: z.number().optional(),
  }),
  /** The environment's own name and a hash of its spaces, which tell callables of one name apart. */
  identity: z.tuple([z.string(), z.string()]),
  /** With parameters, `env.kwargs` and the first entry of `wrappers` hold their targets. */
  parameters: declaredSchema.optional(),
  wrappers: z.array(anyValue),
  seed,
  tasks: selectionSchema.optional(),
  heldOut: selectionSchema.optional(),
  witnesses: z.array(z.object({ seed, id: z.string().optional(), actions: z.array(anyValue) })),
  /** Only what the user set, so that the rest follow the defaults. */
  settings: z.record(z.string(), anyValue),
});

export type Definition = z.output<typeof definitionSchema>;

/** Followers copy the definition alone, so a new fingerprint does not disturb their streams. */
export const storedDefinitionSchema = definitionSchema.extend({
  /** The environment's code and data, when the curriculum was last opened. */
  fingerprint: z.record(z.string(), z.string()).default({}),
});

export type StoredDefinition = z.output<typeof storedDefinitionSchema>;

export const storedLessonSchema = z.object({
  wrapperSet: z.string(),
  tasks: selectionSchema.optional(),
  weight: z.number(),
});

export const storedLessonsSchema = z.array(storedLessonSchema);
