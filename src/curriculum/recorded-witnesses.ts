// Witnesses that are episodes of a data set. Each is replayed before it is stored, since it may have
// been recorded in another environment, with other reset options, or without winning.

import { batchOf, readValue } from "../core/batch.js";
import { invalid, RiglineError } from "../core/errors.js";
import { type Json, type JsonObject, show } from "../core/json.js";
import { misfit } from "../core/membership.js";
import { fingerprintOf } from "../core/row-hash.js";
import { showTask, type Task } from "../core/tasks.js";
import { planFor } from "../lanes/episode.js";
import { Lanes } from "../lanes/lanes.js";
import { listedActions, type PlayResult, playActions } from "../lanes/play-actions.js";
import { rolloutLanesOf } from "../lanes/rollout.js";
import { at } from "../util/arrays.js";
import { counted } from "../util/text.js";
import type { Curriculum } from "./curriculum.js";

/** Where a witness came from, and what was recorded there. It serves only to explain a loss. */
export interface Recording {
  readonly dataset: string;
  readonly episode: number;
  /** The options of its reset, which a curriculum does not pass. */
  readonly options: JsonObject;
  readonly firstObservation: Json | undefined;
  readonly totalReward: number;
}

export interface RecordedWitness extends Task {
  readonly actions: readonly Json[];
  readonly recording: Recording;
}

const MAX_EPISODES_NAMED = 20;
/** Recorded rewards are often float32. */
const REWARD_TOLERANCE = 1e-4;

export function showRecording({ dataset, episode }: Recording): string {
  return `Episode ${episode} of the data set ${show(dataset)}`;
}

/** Throws unless each witness wins under the curriculum's own wrappers. */
export async function requireWins(
  { target, base }: Pick<Curriculum, "target" | "base">,
  witnesses: readonly RecordedWitness[],
): Promise<void> {
  if (witnesses.length === 0) return;
  const count = Math.min(rolloutLanesOf(target.description), witnesses.length);
  const lanes = await Lanes.open(target.environments, target.ref, count, { forRollouts: true });
  const losses: { witness: RecordedWitness; cause: string }[] = [];
  try {
    for (let first = 0; first < witnesses.length; first += count) {
      const wave = witnesses.slice(first, first + count);
      const replays = wave.map((): Replay => ({ steps: 0, totalReward: 0 }));
      const onStep = (stepped: readonly number[], step: number) => {
        for (const lane of stepped) {
          const replay = at(replays, lane);
          if (step === 0) replay.otherStart = otherStart(lanes, lane, at(wave, lane).recording);
          replay.steps = step;
          replay.totalReward += at(lanes.frame.rewards, lane);
        }
      };
      const plans = wave.map((task) => planFor(task, base));
      const source = listedActions(
        lanes,
        wave.map(({ actions }) => actions),
      );
      const results = await playActions(lanes, plans, source, { stopsAtWin: true, onStep });
      for (const [lane, witness] of wave.entries()) {
        const result = at(results, lane);
        if (!result.won)
          losses.push({ witness, cause: causeOf(witness, result, at(replays, lane)) });
      }
    }
  } finally {
    await lanes.close();
  }
  const [loss, ...others] = losses;
  if (!loss) return;
  const ids = others.map(({ witness }) => witness.recording.episode);
  const named = `${ids.slice(0, MAX_EPISODES_NAMED).join(", ")}${ids.length > MAX_EPISODES_NAMED ? ", ..." : ""}`;
  const more =
    ids.length > 0 ? ` The same goes for ${counted(ids.length, "other episode")}: ${named}.` : "";
  throw invalid(
    `${showRecording(loss.witness.recording)} (${showTask(loss.witness)}) does not win.${more} ${loss.cause}`,
  );
}

interface Replay {
  steps: number;
  totalReward: number;
  /** How its first observation differs from the recorded one, if it does. */
  otherStart?: string | undefined;
}

function otherStart(lanes: Lanes, lane: number, { firstObservation }: Recording) {
  if (firstObservation === undefined || lanes.frame.faults[lane]) return undefined;
  const space = lanes.description.observationSpace;
  const why = misfit(space, firstObservation, "ignored");
  if (why) return `Its observations do not fit those of ${lanes.ref.id}: ${why}`;
  const recorded = batchOf(space, [firstObservation]);
  if (fingerprintOf(recorded, 0) === fingerprintOf(lanes.observations, lane)) return undefined;
  const replayed = readValue(space, lanes.observations, lane);
  return `It was recorded from the observation ${show(firstObservation)}, but its seed gives ${show(replayed)}`;
}

function causeOf(
  { id, actions, recording }: RecordedWitness,
  { ending }: PlayResult,
  { steps, totalReward, otherStart }: Replay,
): string {
  const { fault, result } = ending ?? {};
  // An outage says nothing about the episode.
  if (fault?.kind === "outage")
    throw new RiglineError(
      "unavailable",
      `${showRecording(recording)} could not be replayed. ${fault.cause}`,
    );
  if (fault) return `It faulted after ${counted(steps, "step")}: ${fault.cause}`;
  if (result && !result.verdict)
    return "The environment gave no verdict. Set a rule with success=.";

  const isSameReward =
    Math.abs(totalReward - recording.totalReward) <= REWARD_TOLERANCE * (1 + Math.abs(totalReward));
  const difference =
    otherStart ??
    (steps < actions.length
      ? `It ended after ${steps} of its ${actions.length} actions`
      : undefined) ??
    (isSameReward
      ? undefined
      : `Its rewards sum to ${totalReward}, but to ${recording.totalReward} in the recording`);
  if (
    difference &&
    Object.keys(recording.options).some((key) => key !== "task" || id === undefined)
  ) {
    return `${difference}. It was reset with the options ${show(recording.options)}, which a curriculum does not pass. Apply them inside the environment.`;
  }
  if (difference) {
    return `${difference}. Give the curriculum the environment that recorded it, with the same arguments, wrappers and step limit. That must replay from its seed.`;
  }
  const outcome = ending
    ? "it ends as recorded, and the success rule calls that a loss"
    : `its ${counted(actions.length, "action")} run out before the episode is won or ends`;
  return `On replay ${outcome}. Leave such episodes out with filter_episodes(), or check success= and max_episode_steps=.`;
}
