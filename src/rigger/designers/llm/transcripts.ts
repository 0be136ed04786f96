// Plays given actions and keeps what the model is to read of them, since rollouts keep no observations.

import { readValue } from "../../../core/batch.js";
import type { Awaitable } from "../../../core/environment.js";
import type { Json } from "../../../core/json.js";
import { fingerprintOf } from "../../../core/row-hash.js";
import { planFor } from "../../../lanes/episode.js";
import type { Lanes } from "../../../lanes/lanes.js";
import { listedActions, type PlayResult } from "../../../lanes/play-actions.js";
import type { Rollout } from "../../../lanes/rollout.js";
import { at } from "../../../util/arrays.js";
import type { WrapperSet } from "../../../wrappers/wrapper-set.js";
import type { Player, Script } from "../../player.js";
import { withGridsDrawn } from "./grids.js";
import { type KeyFrame, KeyFrames } from "./key-frames.js";
import { compact } from "./quote.js";
import { renderedText } from "./rendering.js";

/** The reset is step 0. */
export interface Moment {
  readonly step: number;
  readonly observation: Json;
  /** The environment's own drawing of its state, where the lanes render. */
  readonly rendering: Json;
  readonly isUnchanged: boolean;
  readonly reward: number;
  readonly failure: "invalid" | "blocked" | undefined;
}

export interface Transcript {
  readonly outcome: "won" | "lost" | "ran out of steps" | "not over" | "faulted";
  readonly fault: string | undefined;
  /** Those that were played. */
  readonly actions: readonly Json[];
  /** What the policy thought before each. */
  readonly reasoning: Rollout["reasoning"];
  /** The reset, the first and last few steps, the first that failed, and those of the frames. */
  readonly moments: readonly Moment[];
  readonly frames: readonly KeyFrame[];
  /** It is the replay of a rollout, and went another way. */
  readonly isAstray: boolean;
}

export interface Replay extends Script {
  /** The rollout that took these actions, if one did. */
  readonly of?: Rollout;
}

/** Over all the episodes of one call. */
const MAX_STEPS_SHOWN = 30;
/** Only the first episodes of a call have frames. */
const MAX_EPISODES_PICTURED = 2;

export function replayOf(rollout: Rollout, set: WrapperSet): Replay {
  const { task, path, hookSeed } = rollout;
  return { task, set, hookSeed, actions: path?.actions ?? [], of: rollout };
}

/** One transcript for each replay that the lanes and the budget cover. Replay i is on lane i. */
export async function transcribe(
  player: Player,
  replays: readonly Replay[],
  afterStep?: (lanes: readonly number[], step: number) => Awaitable<void>,
): Promise<Transcript[]> {
  const { lanes } = player;
  const { frame } = lanes;
  const each = Math.floor(MAX_STEPS_SHOWN / replays.length);
  const last = Math.floor(each / 3);
  const records = replays.map(({ actions }, lane) => ({
    seen: [] as number[],
    moments: [] as Moment[],
    frames: lane < MAX_EPISODES_PICTURED ? new KeyFrames(lanes, lane, actions.length) : undefined,
  }));
  const onStep = async (stepped: readonly number[], step: number) => {
    const working = frame.withoutFaults(stepped);
    for (const lane of working) {
      const { seen, moments, frames } = at(records, lane);
      seen.push(fingerprintOf(lanes.observations, lane));
      const isPictured = await frames?.consider(step, failureOn(lanes, lane));
      const isShown =
        isPictured ||
        step <= each - last ||
        step > at(replays, lane).actions.length - last ||
        frame.terminated[lane] ||
        frame.truncated[lane] ||
        (failureOn(lanes, lane) && !moments.some(({ failure }) => failure));
      if (isShown) moments.push(await momentOn(lanes, lane, seen));
    }
    if (working.length > 0) await afterStep?.(working, step);
  };
  const episodes = replays.map(({ task, set, hookSeed, actions }) => ({
    plan: planFor(task, set, hookSeed),
    maxCost: actions.length + set.bounds.replayed,
  }));
  const lists = replays.map(({ actions }) => actions);
  const results = await player.run(episodes, listedActions(lanes, lists), { onStep });
  return results.map((result, lane) => {
    const [{ seen, moments, frames }, { actions, of }] = [at(records, lane), at(replays, lane)];
    const expected = of?.path?.observations ?? seen;
    return {
      outcome: outcomeOf(result),
      fault: result.ending?.fault?.cause,
      actions: actions.slice(0, result.ending?.steps),
      reasoning: of?.reasoning,
      moments,
      frames: frames?.taken ?? [],
      isAstray: seen.some((print, step) => print !== expected[step]),
    };
  });
}

async function momentOn(lanes: Lanes, lane: number, seen: readonly number[]): Promise<Moment> {
  const { frame, observations, description } = lanes;
  const observation = readValue(description.observationSpace, observations, lane);
  return {
    step: seen.length - 1,
    observation: compact(withGridsDrawn(observation)),
    rendering: await renderedText(lanes, lane),
    isUnchanged: seen.at(-1) === seen.at(-2),
    reward: at(frame.rewards, lane),
    failure: failureOn(lanes, lane),
  };
}

function failureOn({ frame }: Lanes, lane: number): Moment["failure"] {
  if (frame.blocked[lane] !== undefined) return "blocked";
  return frame.invalid[lane] ? "invalid" : undefined;
}

function outcomeOf({ won, ending }: PlayResult): Transcript["outcome"] {
  if (ending?.fault) return "faulted";
  if (won) return "won";
  if (!ending) return "not over";
  return ending.terminated ? "lost" : "ran out of steps";
}
