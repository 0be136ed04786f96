// What a role may do with a curriculum, beyond the rule for each call.

import { NamedPool, resolveTasks } from "../../core/task-pool.js";
import type { ImportRequest } from "../../curriculum/import-file.js";
import { withTargets } from "../../curriculum/parameters.js";
import type * as pb from "../../wire/generated/messages.js";
import { targetOf } from "../../wrappers/config/compile.js";
import { type Role, requireRole, seesHeldOut } from "../access/roles.js";
import type { Context } from "../context.js";
import { decodeParameters, decodeRef, decodeSelection } from "./requests.js";

export async function checkOpening(
  context: Context,
  request: pb.OpenCurriculumRequest__Output,
): Promise<void> {
  const { role, store, limits } = context;
  if (seesHeldOut(role) || isNameAlone(request)) return;
  requireRole(role, "trainer", "Creating or changing a curriculum");
  // Reopening cannot change a split.
  if (store.curriculum(request.name) !== undefined || !request.environment?.id) return;
  await checkSplit(context, {
    ref: decodeRef(request.environment, limits),
    parameters: decodeParameters(request.parameters, limits),
    tasks: decodeSelection(request.tasks, limits),
    heldOut: decodeSelection(request.heldOut, limits),
  });
}

/** Without this check, a trainer could train on another curriculum's held-out tasks, or hold out its training tasks. */
export async function checkSplit(
  { role, catalog, heldOut }: Context,
  {
    ref,
    parameters,
    tasks: chosen,
    heldOut: own,
  }: Pick<ImportRequest, "ref" | "parameters" | "tasks" | "heldOut">,
): Promise<void> {
  if (seesHeldOut(role)) return;
  if (own) requireRole(role, "evaluator", "Creating a curriculum with held_out=");
  const target = await targetOf(catalog, withTargets(ref, parameters));
  const { description } = target;
  const named = description.tasks && new NamedPool(description.tasks.training);
  const training = chosen ? resolveTasks(chosen, description) : named;
  if (training) heldOut.refuse(target, training, " Leave it out of tasks=.");
}

export function isNameAlone(request: pb.OpenCurriculumRequest__Output): boolean {
  const { name: _, withoutLessons: __, acceptChanges, ...rest } = request;
  const isUnset = (value: unknown): boolean =>
    value === null || (typeof value === "object" && Object.values(value).every(isUnset));
  return !acceptChanges && isUnset(rest) && !rest.settings?.llm && !rest.settings?.search;
}

/** Anyone may see a held-out score. The cause of a fault may quote the task. */
export function redactHeldOut(report: pb.Report, role: Role): pb.Report {
  if (!report.heldOut || seesHeldOut(role)) return report;
  return { ...report, heldOut: { ...report.heldOut, faultCauses: [] } };
}
