import { throwIfCancelled } from "../../../core/errors.js";
import { isList, parseObject } from "../../../core/json.js";
import { Lanes } from "../../../lanes/lanes.js";
import { rolloutLanesOf } from "../../../lanes/rollout.js";
import type { Target } from "../../../wrappers/config/compile.js";
import { MAX_EPISODES } from "./dossier.js";

/** Lanes that draw their state as text, where the environment can and its observations are not text already. */
export async function openRenderingLanes(
  { environments, ref, description }: Target,
  signal: AbortSignal | undefined,
): Promise<Lanes | undefined> {
  const { render_modes: modes } = parseObject(description.metadata ?? "");
  const canDraw = isList(modes) && modes.includes("ansi");
  if (!canDraw || description.actionSpace.kind === "agent_action") return undefined;
  const count = Math.min(MAX_EPISODES, rolloutLanesOf(description));
  try {
    return await Lanes.open(environments, ref, count, {
      renderMode: "ansi",
      forRollouts: true,
      signal,
    });
  } catch {
    // The round needs no drawing, so an environment that refuses the mode is read without one.
    throwIfCancelled(signal);
    return undefined;
  }
}
