import { checkStepTimeout } from "../../core/deadlines.js";
import type { Awaitable, EnvironmentRef } from "../../core/environment.js";
import { invalid } from "../../core/errors.js";
import { inlineDocument, type UserDocument, withDocument } from "../../core/input/document.js";
import { checkBytes, checkNesting, type Limits } from "../../core/input/limits.js";
import { type Json, type JsonObject, parseJson, parseObject } from "../../core/json.js";
import type { SeedRange, TaskSelection } from "../../core/tasks.js";
import { parseSuccessRule } from "../../core/verdict.js";
import type { EnvironmentRef__Output } from "../../wire/generated/rigline/v1/EnvironmentRef.js";
import type { TaskSelection__Output } from "../../wire/generated/rigline/v1/TaskSelection.js";
import type { Wrappers__Output } from "../../wire/generated/rigline/v1/Wrappers.js";
import { compileWrappers, type Target, targetOf } from "../../wrappers/config/compile.js";
import { checkWrapperSize } from "../../wrappers/config/size.js";
import type { WrapperSet } from "../../wrappers/wrapper-set.js";
import { environmentsFor } from "../access/held-out.js";
import type { Context } from "../context.js";
import { uploadedDocument } from "./uploaded-file.js";

/** JSON from a client, within the limits. */
export function decodeJson(text: string, what: string, limits: Limits): Json {
  checkBytes(limits, "document_mb", what, text.length);
  const data = parseJson(text, what);
  checkNesting(limits, what, data);
  return data;
}

/** The same for an object, for which "" stands for {}. */
export function decodeObject(text: string, what: string, limits: Limits): JsonObject {
  if (text !== "") decodeJson(text, what, limits);
  return parseObject(text, what);
}

export function decodeRef(
  message: EnvironmentRef__Output | null | undefined,
  limits: Limits,
): EnvironmentRef {
  if (!message) throw invalid("The request names no environment.");
  const { id, kwargsJson, successJson, pythonCallable, maxEpisodeSteps } = message;
  const hasKwargs = Object.keys(decodeObject(kwargsJson, "env_kwargs", limits)).length > 0;
  return {
    id,
    kwargs: hasKwargs ? kwargsJson : undefined,
    success:
      successJson === ""
        ? undefined
        : parseSuccessRule(decodeJson(successJson, "success=", limits)),
    pythonCallable: pythonCallable.length > 0 ? pythonCallable : undefined,
    maxEpisodeSteps: maxEpisodeSteps || undefined,
    stepTimeout: checkStepTimeout(message.stepTimeout),
  };
}

export async function decodeWrappers(
  message: Wrappers__Output | null,
  limits: Limits,
): Promise<UserDocument> {
  const document = await documentOf(message, limits);
  try {
    checkWrapperSize(document.data, limits);
  } catch (error) {
    throw document.explain(error);
  }
  return document;
}

function documentOf(message: Wrappers__Output | null, limits: Limits): Awaitable<UserDocument> {
  if (message && (message.fileName !== "" || message.file.length > 0)) {
    checkBytes(limits, "document_mb", "The wrapper file", message.file.length);
    return uploadedDocument(message.file, message.fileName || "The file", "invalid_wrappers");
  }
  return inlineDocument(decodeJson(message?.json || "[]", "The wrapper set", limits), "wrappers");
}

/** The environment that a request names, with its wrappers checked against it. */
export async function decodeWrapped(
  context: Context,
  request: { environment: EnvironmentRef__Output | null; wrappers: Wrappers__Output | null },
): Promise<{ target: Target; set: WrapperSet }> {
  const document = await decodeWrappers(request.wrappers, context.limits);
  const target = await targetOf(
    environmentsFor(context),
    decodeRef(request.environment, context.limits),
  );
  return { target, set: await withDocument(document, (data) => compileWrappers(data, target)) };
}

export function decodeSelection(
  message: TaskSelection__Output | null,
  limits: Limits,
): TaskSelection | undefined {
  if (!message) return undefined;
  const { seeds, ids, filterJson } = message;
  if ([seeds, ids, filterJson].filter((each) => each.length > 0).length !== 1) {
    throw invalid(
      "Choose tasks by exactly one of seeds, ids or a filter, and do not leave it empty.",
    );
  }
  if (ids.length > 0) return { ids };
  if (filterJson !== "") return { filter: decodeObject(filterJson, "The task filter", limits) };
  return {
    seeds: seeds.map(({ first, last }): SeedRange => {
      if (BigInt(first) <= BigInt(last)) return [BigInt(first), BigInt(last)];
      throw invalid(`The seeds from ${first} to ${last} are in the wrong order.`);
    }),
  };
}
