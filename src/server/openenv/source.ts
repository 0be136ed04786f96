import { RiglineError } from "../../core/errors.js";
import { inlineDocument, withDocument } from "../../core/input/document.js";
import type { Curriculum } from "../../curriculum/curriculum.js";
import { fixedPlanner, type Planner } from "../../lanes/planner.js";
import { compileWrappers, type Target, targetOf } from "../../wrappers/config/compile.js";
import { environmentsFor } from "../access/held-out.js";
import type { Context } from "../context.js";

/** What a base URL serves. */
export interface Source {
  readonly curriculum?: string | undefined;
  readonly env?: string | undefined;
}

export async function resolveSource(
  context: Context,
  { curriculum, env }: Source,
): Promise<{ readonly target: Target; readonly planner: Planner; readonly trained?: Curriculum }> {
  if (curriculum !== undefined) {
    const found = await context.curricula.get(curriculum);
    const target = { ...found.target, environments: environmentsFor(context, found) };
    return { target, planner: found.planner, trained: found };
  }
  if (env === undefined) {
    throw new RiglineError(
      "not_found",
      "The root URL serves nothing. End the base URL with /curricula/NAME or /envs/ID, " +
        "or start the server with --openenv-curriculum or --openenv-env.",
    );
  }
  const target = await targetOf(environmentsFor(context), { id: env });
  const unwrapped = await withDocument(inlineDocument([], "wrappers"), (data) =>
    compileWrappers(data, target),
  );
  return { target, planner: fixedPlanner(unwrapped, target.description) };
}
