import { z } from "zod";
import { type Batch, copyRows, emptyLike } from "../../core/batch.js";
import { mainText } from "../../core/spaces.js";
import { eachLane, repeatsObservation, stockHook, tellBlocked } from "../hook.js";
import { positiveInteger } from "../options.js";

/** Each lane holds this many observations at most. */
const MAX_DELAY = 100;

interface DelayBuffer {
  /** The latest observations, in a ring. */
  readonly rows: Batch;
  seen: number;
}

export const delayObservation = stockHook({
  name: "delay_observation",
  description: "Shows each observation some steps late, and the first one until then.",
  options: z.strictObject({
    steps: positiveInteger.max(MAX_DELAY).describe("How many steps late."),
  }),
  prepare: ({ steps }, { observationSpace }) => ({
    steps,
    text: mainText(observationSpace),
  }),
}).runs<DelayBuffer>({
  onObservation: eachLane(({ frame, staging }, lane, episode) => {
    const { steps, text } = episode.settings;
    const { observations } = frame;
    const size = steps + 1;
    episode.memory ??= { rows: emptyLike(observations, size), seen: 0 };
    const history = episode.memory;
    const isBlocked = repeatsObservation(frame, lane);
    // A blocked step brings nothing new, and its reason must not come late.
    if (!isBlocked) copyRows(history.rows, [history.seen++ % size], observations, [lane]);
    copyRows(observations, [lane], history.rows, [Math.max(0, history.seen - size) % size]);
    if (isBlocked && text && !staging) tellBlocked(frame, lane, text);
  }),
});
