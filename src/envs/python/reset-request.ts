import { batchOf } from "../../core/batch.js";
import type { Replay, ReplayOptions, Start } from "../../core/environment.js";
import type { Space } from "../../core/spaces.js";
import { encodeBatch, encodeSeeds } from "../../wire/batch.js";
import type { Reset } from "../../wire/generated/rigline/worker/v1/Reset.js";

export const NO_REPLAY: Replay = { actions: [] };

/** Leaves out fields that no row uses, so a plain autoreset sends only its lane numbers. */
export function encodeReset(
  actionSpace: Space,
  lanes: number[],
  starts: readonly Start[],
  replays: readonly Replay[],
  { watchedKey = "", lasting = [] }: ReplayOptions,
  hasProcessState: boolean,
): Reset {
  const reset: Reset = { lanes };
  if (starts.some(({ seed }) => seed !== undefined))
    Object.assign(reset, encodeSeeds(starts.map(({ seed }) => seed)));
  if (starts.some(({ options }) => options))
    reset.options = starts.map(({ options }) => options ?? "");
  if (starts.some(({ kwargs }) => kwargs !== undefined))
    reset.kwargs = starts.map(({ kwargs }) => kwargs ?? "");
  if (replays.some(({ actions }) => actions.length > 0)) {
    reset.replayLengths = replays.map(({ actions }) => actions.length);
    reset.watchedKey = watchedKey;
    const all = replays.flatMap(({ actions }) => actions);
    reset.replayActions = encodeBatch(batchOf(actionSpace, all));
  }
  if (replays.some(({ snapshotAt }) => snapshotAt)) {
    reset.lasting = [...lasting];
    reset.hasProcessState = hasProcessState;
    reset.snapshotPlans = replays.flatMap(({ restore, snapshotAt, isCheck, randomActions }, row) =>
      snapshotAt ? { row, restore, snapshotAt: [...snapshotAt], isCheck, randomActions } : [],
    );
  }
  return reset;
}
