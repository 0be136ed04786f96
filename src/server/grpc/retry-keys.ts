// An epoch is stored under the caller's key together with all that the call asked for. So only a
// true retry finds it, and any other call with the same key starts an epoch of its own.

import { subtle } from "node:crypto";
import { contentHash, type Json, stringifyInTurns } from "../../core/json.js";
import type { Curriculum } from "../../curriculum/curriculum.js";
import { Meter } from "../../llm/meter.js";
import { mayBeTrained } from "../../llm/models.js";
import type * as pb from "../../wire/generated/messages.js";
import type { Context } from "../context.js";
import { decodeModelRef } from "./model-ref.js";

export async function roundKey(
  context: Context,
  start: pb.EndEpochStart__Output,
  { definition: { settings } }: Curriculum,
) {
  const { key, deterministic, maxSteps, maxTokens } = start;
  if (!key) return undefined;
  const policy = await identityOf(context, start.policy);
  const baseline = await identityOf(context, start.baseline);
  const asked = { key, settings, policy, baseline, deterministic, maxSteps, maxTokens };
  return contentHash(asked as Json);
}

export async function lessonsKey({ key, lessons }: pb.SetLessonsRequest__Output) {
  if (!key) return undefined;
  const plain = lessons.map(({ wrappers, tasks, weight, parametersJson }) => [
    wrappers?.json || Buffer.from(wrappers?.file ?? []).toString("base64"),
    tasks,
    weight ?? 1,
    ...(parametersJson ? [parametersJson] : []),
  ]);
  return contentHash([key, await digestOf(Buffer.from(await stringifyInTurns(plain as Json)))]);
}

export function rollbackKey({ key, number, withState }: pb.RollbackRequest__Output) {
  return key ? contentHash(withState ? [key, number, withState] : [key, number]) : undefined;
}

async function identityOf({ models, languageModels }: Context, ref: pb.PolicyRef__Output | null) {
  if (ref?.kind === "model") {
    const { model = "" } = ref;
    // The operator may have put another file behind a name.
    return model.startsWith("sha256:") ? model : digestOf((await models.get(model)).bytes);
  }
  if (ref?.kind === "callback" || ref?.kind === "episodes") return [ref.kind, ref.fingerprint];
  if (!ref?.llm) return ref?.kind;
  const { model: named, systemPrompt, textOnly, history, cache } = ref.llm;
  const model = languageModels.open({ ...decodeModelRef(named), cache }, new Meter());
  const version = mayBeTrained(model) ? ref.fingerprint : null;
  return [model.name, model.settings, systemPrompt, textOnly, history, version];
}

async function digestOf(bytes: Uint8Array): Promise<string> {
  return `sha256:${Buffer.from(await subtle.digest("SHA-256", bytes)).toString("hex")}`;
}
