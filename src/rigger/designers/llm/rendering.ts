import { throwIfCancelled } from "../../../core/errors.js";
import { isList, parseObject } from "../../../core/json.js";
import { isWritten } from "../../../core/spaces.js";
import type { Task } from "../../../core/tasks.js";
import { planFor } from "../../../lanes/episode.js";
import { Lanes } from "../../../lanes/lanes.js";
import { listedActions, playActions } from "../../../lanes/play-actions.js";
import { rolloutLanesOf } from "../../../lanes/rollout.js";
import { pictureIn } from "../../../wire/png.js";
import type { Target } from "../../../wrappers/config/compile.js";
import { WrapperSet } from "../../../wrappers/wrapper-set.js";
import { hasImages, type NamedPicture } from "./pictures.js";

/** Text if the environment can draw it, and otherwise an image if its observations are neither. */
function renderModeOf({ description }: Target): string | undefined {
  const { metadata = "", actionSpace, observationSpace } = description;
  const { render_modes: modes } = parseObject(metadata);
  if (!isList(modes) || actionSpace.kind === "agent_action") return undefined;
  if (modes.includes("ansi")) return "ansi";
  const needsImage = !isWritten(actionSpace) && !hasImages(observationSpace);
  return needsImage && modes.includes("rgb_array") ? "rgb_array" : undefined;
}

/** Lanes that draw their state, if that would show the model more and works on this task. */
export async function openRenderingLanes(
  target: Target,
  task: Task,
  maxCount: number,
  signal: AbortSignal | undefined,
): Promise<Lanes | undefined> {
  const { environments, ref, description } = target;
  const renderMode = renderModeOf(target);
  if (renderMode === undefined) return undefined;
  const count = Math.min(maxCount, rolloutLanesOf(description));
  let lanes: Lanes | undefined;
  try {
    lanes = await Lanes.open(environments, ref, count, { renderMode, forRollouts: true, signal });
    const plan = planFor(task, new WrapperSet(description));
    await playActions(lanes, [plan], listedActions(lanes, [[]]));
    if ((await renderingOn(lanes, 0)) !== null) return lanes;
  } catch {
    // The round needs no drawing, so an environment that refuses the mode is read without one.
  }
  await lanes?.close();
  throwIfCancelled(signal);
  return undefined;
}

/** A drawing that fails must not fail the round. An array stays in its typed form, which is far quicker to read. */
async function renderingOn(lanes: Lanes, lane: number): Promise<unknown> {
  const [rendered = "null"] = await lanes.render([lane]).catch(() => []);
  return JSON.parse(rendered);
}

export async function renderedText(lanes: Lanes, lane: number): Promise<string | null> {
  const text = lanes.description.renderMode === "ansi" && (await renderingOn(lanes, lane));
  return typeof text === "string" ? text : null;
}

export async function renderedPictures(lanes: Lanes, lane: number): Promise<NamedPicture[]> {
  const picture =
    lanes.description.renderMode === "rgb_array" && pictureIn(await renderingOn(lanes, lane));
  return picture
    ? [{ name: "The environment's drawing, which the policy does not see", picture }]
    : [];
}
