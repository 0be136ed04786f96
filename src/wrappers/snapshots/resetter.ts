// Does for any environment with `snapshot` and `restore` what a Python worker does within a reset.

import { emptyBatch, writeValue } from "../../core/batch.js";
import type { Replay } from "../../core/environment.js";
import type { Frame } from "../../core/frame.js";
import { Fingerprint } from "../../core/row-hash.js";
import { at, range } from "../../util/arrays.js";
import { giveWay } from "../../util/turns.js";
import type { Attempt, Bare, Played, Saved } from "../bare.js";

/** A replay that takes longer than this shares the server's thread with the other streams. */
export const PATIENCE_MS = 2;

/** Comes straight after the lanes' reset. It plays only the replays that involve snapshots. */
export async function playStepByStep(
  bare: Bare,
  lanes: readonly number[],
  attempts: readonly Attempt[],
  replays: readonly Replay[],
): Promise<Played[]> {
  const { environment, frame, replayedInReset } = bare;
  const { actionSpace } = environment.description;
  const lanesOf = (rows: readonly number[]) => rows.map((row) => at(lanes, row));
  const isSound = (row: number) => !frame.faults[at(lanes, row)];
  const played = lanes.map((lane) => ({
    digests: [digestOf(frame, lane)],
    saved: [] as Saved[],
    areOwn: true,
  }));
  let rows = range(lanes.length).filter((row) => at(replays, row).snapshotAt && isSound(row));

  const restoring = rows.filter((row) => at(replays, row).restore);
  const snapshots = restoring.map((row) => at(attempts, row).from as Saved);
  const states = snapshots.map(({ state }) => state);
  if (states.length > 0) await environment.restore?.(lanesOf(restoring), states, frame);
  for (const [index, { account }] of snapshots.entries())
    if (account) bare.restoreAccount(at(lanes, at(restoring, index)), account);

  const actions = emptyBatch(actionSpace, frame.laneCount);
  const patienceEnds = performance.now() + PATIENCE_MS;
  for (let step = 0; rows.length > 0; step++) {
    if (performance.now() > patienceEnds) await giveWay();
    const saving = rows.filter((row) => at(replays, row).snapshotAt?.includes(step));
    const taken = saving.length > 0 ? await environment.snapshot?.(lanesOf(saving), frame) : [];
    for (const [index, row] of saving.entries()) {
      const state = taken?.[index];
      if (state) at(played, row).saved.push({ state, account: bare.accountOf(at(lanes, row)) });
    }
    rows = rows.filter(isSound);
    for (const row of rows)
      writeValue(actionSpace, actions, at(lanes, row), at(at(replays, row).actions, step));
    frame.clear(lanesOf(rows));
    if (rows.length > 0) await bare.step({ lanes: lanesOf(rows), actions, staging: true }, false);
    rows = rows.filter((row) => {
      const [lane, replay] = [at(lanes, row), at(replays, row)];
      replayedInReset[lane] = at(replayedInReset, lane) + 1;
      at(played, row).digests.push(digestOf(frame, lane));
      const isRefused = frame.invalid[lane] !== 0 && !replay.isCheck;
      return isSound(row) && !isRefused && !frame.ended(lane) && step + 1 < replay.actions.length;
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
