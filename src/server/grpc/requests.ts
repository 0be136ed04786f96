import { type Batch, copyRows, holdsRows, isTensorColumn } from "../../core/batch.js";
import { checkStepTimeout } from "../../core/deadlines.js";
import type { Awaitable, EnvironmentRef } from "../../core/environment.js";
import { conflict, type ErrorCode, invalid } from "../../core/errors.js";
import {
  documentOfFile,
  fileDocument,
  inlineDocument,
  type UserDocument,
  withDocument,
} from "../../core/input/document.js";
import { checkBytes, checkNesting, type Limits } from "../../core/input/limits.js";
import { under } from "../../core/input/located.js";
import { type Json, type JsonObject, parseJson, parseObject } from "../../core/json.js";
import type { SeedRange, TaskSelection } from "../../core/tasks.js";
import { parseSuccessRule } from "../../core/verdict.js";
import { type Declared, parseDeclared } from "../../curriculum/parameters.js";
import { runInThread } from "../../envs/processes/threads.js";
import type { TrainerLanes } from "../../lanes/trainer-lanes.js";
import { range } from "../../util/arrays.js";
import { decodeBatch } from "../../wire/batch.js";
import type * as pb from "../../wire/generated/messages.js";
import { compileWrappers, type Target, targetOf } from "../../wrappers/config/compile.js";
import { checkWrapperSize } from "../../wrappers/config/size.js";
import type { WrapperSet } from "../../wrappers/wrapper-set.js";
import { environmentsFor } from "../access/held-out.js";
import type { Context } from "../context.js";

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
  message: pb.EnvironmentRef__Output | null | undefined,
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

export function decodeParameters(
  message: pb.Parameters__Output | null,
  limits: Limits,
): Declared | undefined {
  if (!message) return undefined;
  const entries = message.declared.map(({ name, via, range, levels }) => {
    for (const text of levels?.valuesJson ?? []) decodeJson(text, "A parameter's level", limits);
    const values = range
      ? { range: [range.easy, range.target], integer: range.integer }
      : { levels: levels?.valuesJson };
    return [name, { via: via || undefined, ...values }] as const;
  });
  if (new Map(entries).size < entries.length) throw invalid("Two parameters have the same name.");
  return under(["parameters"], () => parseDeclared(Object.fromEntries(entries) as object as Json));
}

export async function decodeWrappers(
  message: pb.Wrappers__Output | null,
  limits: Limits,
): Promise<UserDocument> {
  const document = await documentOf(message, limits);
  await withDocument(document, (data) => checkWrapperSize(data, limits));
  return document;
}

function documentOf(message: pb.Wrappers__Output | null, limits: Limits): Awaitable<UserDocument> {
  if (message && (message.fileName !== "" || message.file.length > 0)) {
    checkBytes(limits, "document_mb", "The wrapper file", message.file.length);
    return uploadedDocument(message.file, message.fileName || "The file", "invalid_wrappers");
  }
  return inlineDocument(decodeJson(message?.json || "[]", "The wrapper set", limits), "wrappers");
}

/** The environment that a request names, with its wrappers checked against it. */
export async function decodeWrapped(
  context: Context,
  request: { environment: pb.EnvironmentRef__Output | null; wrappers: pb.Wrappers__Output | null },
): Promise<{ target: Target; set: WrapperSet }> {
  const document = await decodeWrappers(request.wrappers, context.limits);
  const target = await targetOf(
    environmentsFor(context),
    decodeRef(request.environment, context.limits),
  );
  return { target, set: await withDocument(document, (data) => compileWrappers(data, target)) };
}

export function decodeSelection(
  message: pb.TaskSelection__Output | null,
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

/** YAML is read at well under a megabyte a second, so a larger file would hold up the streams. */
const MAX_BYTES_WITHOUT_THREAD = 16 * 1024;

/** Reads a client's YAML or JSON file. */
export async function uploadedDocument(
  bytes: Uint8Array,
  name: string,
  code: ErrorCode,
): Promise<UserDocument> {
  if (bytes.length <= MAX_BYTES_WITHOUT_THREAD) return fileDocument(bytes, name, code);
  // A view would take the whole of its request along.
  const input = [new Uint8Array(bytes), name, code];
  return documentOfFile(await runInThread("server/grpc/uploaded-file-thread.js", input));
}

/** Gives a new stream's lanes what their client last saw of the old ones. */
export function resumeLanes(trainer: TrainerLanes, { cause, seen }: pb.Resume__Output): void {
  if (cause === "") throw invalid("`resume` needs the cause that its faults will carry.");
  for (const { lanes: named, terminated, truncated, ...rest } of seen) {
    const lanes = trainer.choose(named);
    if (terminated.length !== lanes.length || truncated.length !== lanes.length) {
      throw invalid("`resume` needs both flags for each lane that it names.");
    }
    const observations = decodeBatch(rest.observations);
    if (!fits(observations, lanes.length, trainer.lanes.observations)) {
      const problem = `The observations to resume from do not fit ${trainer.lanes.ref.id}`;
      throw conflict(`${problem}. Its spaces may have changed.`);
    }
    trainer.resume(cause, { lanes, observations, terminated, truncated });
  }
}

/** Takes over what the trainer last saw under a lease, which a lane that faults will show again. */
export function takeLastSeen({ lanes }: TrainerLanes, end: pb.LeaseEnd__Output): void {
  if (end.steps === 0) return;
  const [all, observations] = [range(lanes.count), decodeBatch(end.observations)];
  if (!fits(observations, lanes.count, lanes.observations))
    throw invalid(`The observations at the end of a lease do not fit ${lanes.ref.id}.`);
  copyRows(lanes.observations, all, observations, all);
  const width = end.actionMasks.length / lanes.count;
  lanes.frame.actionMasks.length = 0;
  for (const lane of width > 0 ? all : [])
    lanes.frame.actionMasks[lane] = end.actionMasks.subarray(lane * width, (lane + 1) * width);
}

function fits(batch: Batch, rows: number, like: Batch): boolean {
  const layoutOf = (columns: Batch) =>
    JSON.stringify(columns.map((column) => isTensorColumn(column) && [column.dtype, column.shape]));
  return holdsRows(batch, rows, like) && layoutOf(batch) === layoutOf(like);
}
