import { checkStepTimeout } from "../core/deadlines.js";
import { fileDocument, inlineDocument, type UserDocument, withDocument } from "../core/document.js";
import type { EnvironmentRef } from "../core/environment.js";
import { RiglineError } from "../core/errors.js";
import { parseJson, parseObject } from "../core/json.js";
import type { SeedRange, TaskSelection } from "../core/tasks.js";
import { parseSuccessRule } from "../core/verdict.js";
import type { EnvironmentRef__Output } from "../wire/generated/rigline/v1/EnvironmentRef.js";
import type { TaskSelection__Output } from "../wire/generated/rigline/v1/TaskSelection.js";
import type { Wrappers__Output } from "../wire/generated/rigline/v1/Wrappers.js";
import { compileWrappers, type Target, targetOf } from "../wrappers/compile.js";
import type { WrapperSet } from "../wrappers/wrapper-set.js";
import type { Context } from "./context.js";

export function invalid(message: string): RiglineError {
  return new RiglineError("invalid_argument", message);
}

export function decodeRef(message: EnvironmentRef__Output | null | undefined): EnvironmentRef {
  if (!message) throw invalid("The request names no environment.");
  const { id, kwargsJson, successJson, pythonCallable, maxEpisodeSteps } = message;
  const hasKwargs = Object.keys(parseObject(kwargsJson, "env_kwargs")).length > 0;
  return {
    id,
    kwargs: hasKwargs ? kwargsJson : undefined,
    success: successJson === "" ? undefined : parseSuccessRule(parseJson(successJson, "success=")),
    pythonCallable: pythonCallable.length > 0 ? pythonCallable : undefined,
    maxEpisodeSteps: maxEpisodeSteps || undefined,
    stepTimeout: checkStepTimeout(message.stepTimeout),
  };
}

export function decodeWrappers(message: Wrappers__Output | null): UserDocument {
  if (message && (message.fileName !== "" || message.file.length > 0)) {
    return fileDocument(message.file, message.fileName || "The file", "invalid_wrappers");
  }
  return inlineDocument(parseJson(message?.json || "[]", "The wrapper set"), "wrappers");
}

/** The environment that a request names, with its wrappers checked against it. */
export async function decodeWrapped(
  { catalog }: Context,
  request: { environment: EnvironmentRef__Output | null; wrappers: Wrappers__Output | null },
): Promise<{ target: Target; set: WrapperSet }> {
  const document = decodeWrappers(request.wrappers);
  const target = await targetOf(catalog, decodeRef(request.environment));
  return { target, set: await withDocument(document, (data) => compileWrappers(data, target)) };
}

export function decodeSelection(message: TaskSelection__Output | null): TaskSelection | undefined {
  if (!message) return undefined;
  const { seeds, ids, filterJson } = message;
  if ([seeds, ids, filterJson].filter((each) => each.length > 0).length !== 1) {
    throw invalid("Choose tasks by one means: some seeds, some ids, or a filter.");
  }
  if (ids.length > 0) return { ids };
  if (filterJson !== "") return { filter: parseObject(filterJson, "The task filter") };
  return {
    seeds: seeds.map(({ first, last }): SeedRange => {
      if (BigInt(first) <= BigInt(last)) return [BigInt(first), BigInt(last)];
      throw invalid(`The seeds from ${first} to ${last} are in the wrong order.`);
    }),
  };
}
