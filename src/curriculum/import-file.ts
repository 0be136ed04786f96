import { z } from "zod";
import type { EnvironmentRef } from "../core/environment.js";
import { invalid, RiglineError } from "../core/errors.js";
import {
  fileDocument,
  inlineDocument,
  type UserDocument,
  withDocument,
} from "../core/input/document.js";
import { checkBytes, checkNesting, type Limits, overLimit } from "../core/input/limits.js";
import { invalidAt, LocatedError, parseWith, under } from "../core/input/located.js";
import { readPlainJson } from "../core/input/plain-json.js";
import { isObject, type Json, parseObject, show } from "../core/json.js";
import type { TaskSelection } from "../core/tasks.js";
import { parseSuccessRule } from "../core/verdict.js";
import { decodeText } from "../util/decode-text.js";
import { counted } from "../util/text.js";
import { checkWrapperSize } from "../wrappers/config/size.js";
import { anyValue } from "../wrappers/options.js";
import { seed } from "./config.js";
import type { Imported, OpenRequest } from "./curricula.js";
import { parseSettings } from "./definition.js";
import { CURRICULUM_FORMAT, CURRICULUM_VERSIONS } from "./export-file.js";
import { parseDeclared } from "./parameters.js";

const seedRange = z
  .tuple([seed, seed], "expected a range of seeds, [first, last]")
  .refine(([first, last]) => first <= last, "expected the lower seed first");

const selection = z
  .strictObject({
    seeds: z.array(seedRange).min(1).optional(),
    ids: z.array(z.string()).min(1).optional(),
    filter: z.record(z.string(), anyValue).optional(),
  })
  .refine((given) => Object.keys(given).length === 1, "expected one of seeds, ids and filter")
  .transform((given) => given as TaskSelection);

const lesson = z.strictObject({
  wrapper_set: z.string(),
  tasks: selection.optional(),
  weight: z.number().optional(),
});

const witness = z.strictObject({
  seed: seed.optional(),
  task: z.string().optional(),
  actions: z.array(anyValue),
});

/** It is strict, because a misspelt `held_out` must not pass for none. */
const fileSchema = z.strictObject({
  format: z.string(),
  version: z.int(),
  name: z.string(),
  env: z.string().min(1),
  /** Typed JSON, kept as text so that its types survive. */
  env_kwargs: z.string().optional(),
  success: anyValue.optional(),
  max_episode_steps: z
    .int()
    .min(1)
    .max(2 ** 32 - 1)
    .optional(),
  spaces: z.string().optional(),
  parameters: anyValue.optional(),
  seed: seed.optional(),
  tasks: selection.optional(),
  held_out: selection.optional(),
  wrappers: z.array(anyValue).default([]),
  settings: z.record(z.string(), anyValue).default({}),
  witnesses: z.array(witness).default([]),
  wrapper_sets: z.record(z.string(), anyValue),
  epochs: z.array(z.strictObject({ lessons: z.array(lesson) })),
});

export type ImportRequest = OpenRequest & {
  readonly ref: EnvironmentRef;
  readonly imported: Imported;
};

/** The request that creates a file's curriculum. It checks the form and the limits, and loads nothing. */
export function readCurriculumFile(
  bytes: Uint8Array,
  fileName: string,
  limits: Limits,
): Promise<ImportRequest> {
  checkBytes(limits, "document_mb", fileName, bytes.length);
  return withDocument(documentOf(bytes, fileName), (data) => {
    checkNesting(limits, fileName, data);
    checkFormat(data, fileName);
    return requestOf(parseWith(fileSchema, data), limits);
  });
}

/** A long history is too much for the reader that knows lines, so that takes only the odd files. */
function documentOf(bytes: Uint8Array, name: string): UserDocument {
  try {
    return {
      data: readPlainJson(decodeText(bytes)),
      explain: (error) =>
        error instanceof LocatedError
          ? new RiglineError(error.code, `${name}: ${error.message}`)
          : error,
    };
  } catch {
    return fileDocument(bytes, name, "invalid_argument");
  }
}

function checkFormat(data: Json, name: string): void {
  const { format, version } = isObject(data) ? data : { format: null, version: null };
  if (format !== CURRICULUM_FORMAT) {
    const hint = format === "rigline.lessons" ? " Give these lessons to curriculum.set()." : "";
    const problem = `${name} is not a curriculum file, which has "format": "${CURRICULUM_FORMAT}".`;
    throw invalid(problem + hint);
  }
  if (typeof version !== "number" || CURRICULUM_VERSIONS.includes(version)) return;
  const problem = `${name} has version ${version}, and this release reads versions ${CURRICULUM_VERSIONS.join(" and ")}.`;
  throw new RiglineError("version_mismatch", `${problem} Upgrade Rigline.`);
}

function requestOf(file: z.output<typeof fileSchema>, limits: Limits): ImportRequest {
  const { name, seed, tasks, settings, success, env_kwargs: kwargs } = file;
  under(["env_kwargs"], () => checkNesting(limits, "It", parseObject(kwargs ?? "", "It")));
  const { llm } = under(["settings"], () => parseSettings(settings));
  for (const key of ["url", "extra_body"] as const) {
    if (llm?.[key] === undefined) continue;
    throw invalidAt(
      ["settings", "llm", key],
      `a curriculum file may not set a model's ${key === "url" ? "URL" : key}. Remove it, and give it when you reopen the curriculum.`,
    );
  }
  const sized = (path: string[], data: Json) => {
    under(path, () => checkWrapperSize(data, limits));
    return inlineDocument(data, path.join("."));
  };
  const sets = new Map(
    Object.entries(file.wrapper_sets).map(([key, data]) => [
      key,
      sized(["wrapper_sets", key], data),
    ]),
  );
  const epochs = file.epochs.map(({ lessons }, index) => {
    const path = ["epochs", index, "lessons"];
    if (lessons.length > limits.lessons) {
      throw invalidAt(
        path,
        overLimit(limits, "lessons", `it has ${counted(lessons.length, "lesson")}`),
      );
    }
    return lessons.map(({ wrapper_set: key, ...rest }, place) => {
      const wrappers = sets.get(key);
      if (wrappers) return { ...rest, wrappers };
      throw invalidAt([...path, place, "wrapper_set"], `"wrapper_sets" has no ${show(key)}.`);
    });
  });
  return {
    name,
    ref: {
      id: file.env,
      kwargs: kwargs || undefined,
      success:
        success === undefined ? undefined : under(["success"], () => parseSuccessRule(success)),
      maxEpisodeSteps: file.max_episode_steps,
    },
    parameters: under(["parameters"], () => parseDeclared(file.parameters ?? {})),
    wrappers: sized(["wrappers"], file.wrappers),
    seed,
    tasks,
    heldOut: file.held_out,
    settings,
    witnesses: file.witnesses.map(({ task, ...rest }) => ({ ...rest, id: task })),
    imported: { spaces: file.spaces, epochs },
  };
}
