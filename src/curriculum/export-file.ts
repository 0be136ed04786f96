import { notFound } from "../core/errors.js";
import { isObject, type Json, type JsonObject, show, stringifyJson } from "../core/json.js";
import type { Store } from "../store/store.js";
import { range } from "../util/arrays.js";
import { suggest } from "../util/text.js";
import { mapInTurns } from "../util/turns.js";
import { type Definition, definitionSchema, storedLessonsSchema } from "./definition.js";

export const CURRICULUM_FORMAT = "rigline.curriculum";
/** Version 2 adds `parameters`. A curriculum that has none is written as version 1. */
export const CURRICULUM_VERSIONS = [1, 2];

export function storedDefinition(store: Store, name: string): Definition {
  const stored = store.curriculum(name);
  if (stored !== undefined) return definitionSchema.parse(stored);
  const names = store.curricula().map((each) => each.name);
  throw notFound(`There is no curriculum ${show(name)}.${suggest(name, names)}`);
}

/**
 * A curriculum's definition and every epoch's lessons, as the text of a file. It loads no
 * environment. Reports and the designer's memory are about one policy, so they stay behind.
 */
export async function exportCurriculum(store: Store, name: string) {
  const definition = storedDefinition(store, name);
  const { env, identity, wrappers, seed, tasks, heldOut, witnesses, settings } = definition;
  const epoch = store.epoch(name)?.number ?? 0;
  const sets = new Map<string, string>();
  // Epoch 0 is always the plain environment.
  const epochs = await mapInTurns(range(epoch), async (before) => {
    const stored = storedLessonsSchema.parse(store.epoch(name, before + 1)?.lessons);
    const lessons = await mapInTurns(stored, ({ wrapperSet: hash, ...rest }) => {
      if (!sets.has(hash)) sets.set(hash, `"${hash}": ${stringifyJson(store.wrapperSet(hash))}`);
      return stringifyJson({ wrapper_set: hash, ...rest } as Json);
    });
    return `{"lessons": ${block("[]", lessons, 2)}}`;
  });
  const head = {
    format: CURRICULUM_FORMAT,
    version: definition.parameters ? 2 : 1,
    name,
    env: env.id,
    env_kwargs: env.kwargs,
    success: env.success,
    max_episode_steps: env.maxEpisodeSteps,
    spaces: identity[1],
    parameters: definition.parameters,
    seed,
    tasks,
    held_out: heldOut,
    wrappers,
    settings: withoutSiteSettings(settings),
  };
  const wins = witnesses.map(({ id, ...rest }) => stringifyJson({ task: id, ...rest } as Json));
  const entries = [
    ...Object.entries(head).flatMap(([key, value]) =>
      value === undefined ? [] : `"${key}": ${stringifyJson(value as Json)}`,
    ),
    `"witnesses": ${block("[]", wins, 1)}`,
    `"wrapper_sets": ${block("{}", [...sets.values()], 1)}`,
    `"epochs": ${block("[]", epochs, 1)}`,
  ];
  return { text: `${block("{}", entries, 0)}\n`, epoch };
}

/** A model's address and extra fields belong to one site. Imported ones could misuse another site's key. */
function withoutSiteSettings(settings: JsonObject): JsonObject {
  if (!isObject(settings.llm)) return settings;
  const { url: _, extra_body: __, ...llm } = settings.llm;
  return { ...settings, llm };
}

/** An item a line, so that two files can be compared. */
function block([open, close]: string, items: readonly string[], depth: number): string {
  const indent = "  ".repeat(depth);
  const lines = items.map((item) => `\n${indent}  ${item}`).join(",");
  return `${open}${lines}${lines && `\n${indent}`}${close}`;
}
