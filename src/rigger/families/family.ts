import type { Json, JsonObject } from "../../core/json.js";
import type { SpottedKind } from "../observation/habits/habits.js";
import type { Win } from "../wins/win-store.js";
import type { Draft, FamilyContext } from "./context.js";

/** A family as it fits one environment and policy. */
export interface Levels {
  /** How many strengths there are. 0 is the mildest. */
  readonly count: number;
  /** The wrappers are the same for every task, so a lesson can draw fresh ones. */
  readonly suitsAnyTask: boolean;
  /** At most one for each of the wins. */
  draft(level: number, wins: readonly Win[]): Promise<Draft[]>;
}

/** One way to make tasks harder. It knows an environment only by its spaces and by the policy's wins. */
export interface Family {
  /** The habit that its lessons bring out, and what a diagnosis calls such a lesson. */
  readonly probes?: { readonly kind: SpottedKind; readonly under: string };
  /** Its lessons alter what the policy sees, so the losses that they cause must be shown to be avoidable. */
  readonly altersObservations?: boolean;
  /** A command that a win can spare may still be the only way to learn what the win needs. */
  readonly blocksCommands?: boolean;
  /** What it hides may be gone for good, so it is tried only for an objective that asks for it. */
  readonly needsObjective?: boolean;
  /** Undefined where it does not apply. */
  fit(context: FamilyContext): Promise<Levels | undefined> | Levels | undefined;
}

export function hook(use: string, options: Readonly<Record<string, Json | undefined>>): JsonObject {
  const given = Object.entries(options).filter(([, value]) => value !== undefined);
  return { contract: { use, ...Object.fromEntries(given) } as JsonObject };
}
