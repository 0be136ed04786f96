// Resets lanes, and plays a Stage's actions as part of the reset, restoring and taking snapshots.

import { emptyBatch, writeValue } from "../../core/batch.js";
import { type Replay, type Replayed, type Start, stepLimitOf } from "../../core/environment.js";
import type { Frame } from "../../core/frame.js";
import { Fingerprint } from "../../core/row-hash.js";
import { at, pick, range } from "../../util/arrays.js";
import { giveWay } from "../../util/turns.js";
import type { Bare } from "../bare.js";
import type { SavedState } from "./cache.js";

/** A reset, and all the actions that follow it. `snapshotAt` counts from the first of them. */
export interface ReplayAttempt extends Omit<Replay, "restore"> {
  /** Stands in for the actions before number `length`. */
  readonly from?: (SavedState & { readonly length: number }) | undefined;
}

export interface ReplayOutcome extends Omit<Replayed, "steps" | "peak" | "snapshots"> {
  readonly saved: readonly SavedState[];
}

const NOTHING_PLAYED: ReplayOutcome = { digests: [], saved: [] };

/** A replay that takes longer than this shares the server's thread with the other streams. */
export const YIELD_AFTER_MS = 2;

/** Actions that have nothing to do with snapshots may be left for the Stage to play. */
export async function resetAndReplay(
  bare: Bare,
  lanes: readonly number[],
  starts: readonly Start[],
  attempts: readonly ReplayAttempt[],
  lasting?: readonly string[],
): Promise<readonly ReplayOutcome[]> {
  const { environment, frame, replaysInReset, watchedKey } = bare;
  frame.clear(lanes);
  for (let row = 0; row < lanes.length; row++) {
    const lane = lanes[row] as number;
    frame.taskTexts[lane] = undefined;
    bare.stepLimits[lane] = stepLimitOf(starts[row] as Start, environment.description);
  }
  const replays = attempts.map(remainderOf);
  let replayed: readonly (Replayed | undefined)[] = [];
  if (replaysInReset && environment.resetAndReplay)
    replayed = await environment.resetAndReplay(lanes, starts, replays, frame, {
      watchedKey,
      lasting,
    });
  else await environment.reset(lanes, starts, frame);
  for (let row = 0; row < lanes.length; row++)
    bare.beginEpisode(
      lanes[row] as number,
      skippedBy(attempts[row] as ReplayAttempt),
      replayed[row],
    );
  if (!attempts.some(({ snapshotAt }) => snapshotAt)) return lanes.map(() => NOTHING_PLAYED);
  if (!replaysInReset) return playStepByStep(bare, lanes, attempts, replays);
  return lanes.map((_, row) => {
    const { snapshots = [], ...rest } = replayed[row] ?? { digests: [] };
    return { ...rest, saved: snapshots.map((state) => ({ state })) };
  });
}

/** Does for an environment with `snapshot` and `restore` what a Python worker does within a reset. */
async function playStepByStep(
  bare: Bare,
  lanes: readonly number[],
  attempts: readonly ReplayAttempt[],
  replays: readonly Replay[],
): Promise<ReplayOutcome[]> {
  const { environment, frame, replayedInReset } = bare;
  const { actionSpace } = environment.description;
  const lanesOf = (rows: readonly number[]) => pick(lanes, rows);
  const isWorking = (row: number) => !frame.faults[at(lanes, row)];
  const played = lanes.map((lane) => ({
    digests: [digestOf(frame, lane)],
    saved: [] as SavedState[],
    areOwn: true,
  }));
  let rows = range(lanes.length).filter((row) => at(replays, row).snapshotAt && isWorking(row));

  const restoring = rows.filter((row) => at(replays, row).restore);
  const snapshots = restoring.map((row) => at(attempts, row).from as SavedState);
  const states = snapshots.map(({ state }) => state);
  if (states.length > 0) await environment.restore?.(lanesOf(restoring), states, frame);
  for (const [index, { account }] of snapshots.entries())
    if (account) bare.restoreAccount(at(lanes, at(restoring, index)), account);

  const actions = emptyBatch(actionSpace, frame.laneCount);
  const yieldsAfter = performance.now() + YIELD_AFTER_MS;
  for (let step = 0; rows.length > 0; step++) {
    if (performance.now() > yieldsAfter) await giveWay();
    const saving = rows.filter((row) => at(replays, row).snapshotAt?.includes(step));
    const taken = saving.length > 0 ? await environment.snapshot?.(lanesOf(saving), frame) : [];
    for (const [index, row] of saving.entries()) {
      const state = taken?.[index];
      if (state) at(played, row).saved.push({ state, account: bare.accountOf(at(lanes, row)) });
    }
    rows = rows.filter(isWorking);
    for (const row of rows)
      writeValue(actionSpace, actions, at(lanes, row), at(at(replays, row).actions, step));
    frame.clear(lanesOf(rows));
    if (rows.length > 0) await bare.step({ lanes: lanesOf(rows), actions, staging: true }, false);
    rows = rows.filter((row) => {
      const [lane, replay] = [at(lanes, row), at(replays, row)];
      replayedInReset[lane] = at(replayedInReset, lane) + 1;
      at(played, row).digests.push(digestOf(frame, lane));
      const isRefused = frame.invalid[lane] !== 0 && !replay.isCheck;
      return isWorking(row) && !isRefused && !frame.ended(lane) && step + 1 < replay.actions.length;
    });
  }
  return played;
}

function digestOf(frame: Frame, lane: number): number {
  const digest = new Fingerprint().addRow(frame.observations, lane);
  for (const word of new Int32Array(frame.rewards.slice(lane, lane + 1).buffer)) digest.add(word);
  for (const flags of [frame.terminated, frame.truncated, frame.invalid])
    digest.add(at(flags, lane));
  return digest.value;
}

export function skippedBy({ from }: ReplayAttempt): number {
  return from ? from.length - 1 : 0;
}

/** What is left to play once the snapshot is restored. */
export function remainderOf(attempt: ReplayAttempt): Replay {
  const { from, actions, snapshotAt, isCheck, randomActions } = attempt;
  if (!from) return attempt;
  const skipped = skippedBy(attempt);
  return {
    restore: from.state,
    actions: actions.slice(skipped),
    snapshotAt: snapshotAt?.map((index) => index - skipped),
    isCheck,
    randomActions,
  };
}
