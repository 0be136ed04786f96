import { batchOf } from "../../core/batch.js";
import type { Replay, Replayed, ReplayOptions, Start } from "../../core/environment.js";
import { RiglineError } from "../../core/errors.js";
import type { Fault, Frame } from "../../core/frame.js";
import type { Space } from "../../core/spaces.js";
import type { Outcome } from "../../core/verdict.js";
import { at } from "../../util/arrays.js";
import { decodeInto, encodeBatch, encodeSeeds } from "../../wire/batch.js";
import type { Reply__Output as Reply } from "../../wire/generated/rigline/worker/v1/Reply.js";
import type { Reset } from "../../wire/generated/rigline/worker/v1/Reset.js";
import { decodeInfoTable } from "../../wire/infos.js";

/** Leaves out what no row has: a plain autoreset names its lanes, and nothing else. */
export function encodeReset(
  actionSpace: Space,
  lanes: number[],
  starts: readonly Start[],
  replays: readonly Replay[],
  { watchedKey = "", lasting = [] }: ReplayOptions,
): Reset {
  const reset: Reset = { lanes };
  if (starts.some(({ seed }) => seed !== undefined))
    Object.assign(reset, encodeSeeds(starts.map(({ seed }) => seed)));
  if (starts.some(({ options }) => options))
    reset.options = starts.map(({ options }) => options ?? "");
  if (replays.some(({ actions }) => actions.length > 0)) {
    reset.replayLengths = replays.map(({ actions }) => actions.length);
    reset.watchedKey = watchedKey;
    const all = replays.flatMap(({ actions }) => actions);
    reset.replayActions = encodeBatch(batchOf(actionSpace, all));
  }
  if (replays.some(({ snapshotAt }) => snapshotAt)) {
    reset.lasting = [...lasting];
    reset.snapshotPlans = replays.flatMap(({ restore, snapshotAt, isCheck }, row) =>
      snapshotAt ? { row, restore, snapshotAt: [...snapshotAt], isCheck } : [],
    );
  }
  return reset;
}

/** Puts a worker's rows in the frame, and gives what each replayed, if any did. */
export function writeSteps({ steps }: Reply, lanes: readonly number[], frame: Frame): Replayed[] {
  if (!steps) throw new RiglineError("fault", "The Python worker's reply holds no steps.");
  const { rewards, terminated, truncated, infos, faults, replayed } = steps;
  const count = lanes.length;
  const isWhole =
    rewards.length === 8 * count &&
    terminated.length === count &&
    truncated.length === count &&
    (replayed.length === 0 || replayed.length === count) &&
    (!faults ||
      (faults.rows.length === faults.texts.length && faults.rows.every((row) => row < count))) &&
    decodeInto(frame.observations, lanes, steps.observations);
  if (!isWhole) throw misfit();
  for (let row = 0; row < count; row++) {
    const lane = lanes[row] as number;
    frame.rewards[lane] = rewards.readDoubleLE(row * 8);
    frame.terminated[lane] = terminated[row] as number;
    frame.truncated[lane] = truncated[row] as number;
    frame.infos[lane] = row < infos.length ? (infos[row] as string) : "";
  }
  for (const table of steps.infoTables)
    if (!decodeInfoTable(frame.infos, lanes, table)) throw misfit();
  if (faults)
    for (const [i, row] of faults.rows.entries()) {
      const cause = at(faults.texts, i);
      frame.fail(at(lanes, row), cause, "fault", kindOfException(cause));
    }
  const results = replayed.map((count, row): Replayed => {
    const peak = steps.peaks[row];
    return {
      steps: count,
      peak: Number.isNaN(peak) ? undefined : peak,
      digests: [],
      snapshots: [],
    };
  });
  for (const { row, snapshots, countersJson, ...rest } of steps.snapshotResults) {
    results[row] = {
      ...at(results, row),
      ...rest,
      // The reply's bytes are only borrowed.
      snapshots: snapshots.map((bytes) => new Uint8Array(bytes)),
      counters: countersJson ? JSON.parse(countersJson) : undefined,
    };
  }
  return results;
}

/** Keeps the rows' unwrapped steps by lane, if the worker sent any. */
export function writeUnwrapped({ steps }: Reply, lanes: readonly number[], into: Outcome[]): void {
  const values = steps?.unwrapped ?? [];
  if (values.length === 0) return;
  if (values.length !== 3 * lanes.length) throw misfit();
  for (const [row, lane] of lanes.entries()) {
    const [reward, envReturn] = [at(values, 3 * row), at(values, 3 * row + 1)];
    into[lane] = { reward, envReturn, terminated: values[3 * row + 2] === 1 };
  }
}

function misfit(): RiglineError {
  return new RiglineError("fault", "The Python worker's reply does not fit its lanes.");
}

/** A lost connection is like a lost worker: an outage, unless the same action brings it back. */
export function kindOfException(traceback: string): Fault["kind"] {
  const isLost = /^(\w+\.)*(Connection\w*|BrokenPipe)Error\b/m.test(traceback);
  return isLost ? "crash" : "error";
}
