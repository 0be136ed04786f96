// What the roles that may not see held-out tasks are given.

import type { EnvironmentSource } from "../../core/environment.js";
import type { Curriculum } from "../../curriculum/curriculum.js";
import type { Restriction } from "../../curriculum/evaluate.js";
import { withoutHeldOut } from "../../curriculum/held-out-tasks.js";
import type { Context } from "../context.js";
import { seesHeldOut } from "./roles.js";

/** Where a caller's environments come from. Name the curriculum that they are opened for, if any. */
export function environmentsFor(
  { catalog, heldOut, role }: Context,
  curriculum?: Curriculum,
): EnvironmentSource {
  return seesHeldOut(role) ? catalog : withoutHeldOut(catalog, heldOut, curriculum);
}

export function restrictionFor(context: Context, curriculum: Curriculum): Restriction {
  if (seesHeldOut(context.role)) return {};
  return { environments: environmentsFor(context, curriculum), skipsHeldOut: true };
}
