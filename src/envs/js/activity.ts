// A process that is stuck or dead cannot say where it was. So it notes each call in a small file
// beforehand, which costs a microsecond, and the server reads that.

import { randomUUID } from "node:crypto";
import { openSync, readSync, unlinkSync, writeSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { RunningCall } from "../single/copies.js";

/** The offsets of a record's fields, and its size. */
const [COUNT, LANE, IS_STARTING, METHOD, SIZE] = [0, 4, 8, 9, 32];
const NO_LANE = -1;

export interface CallStatus {
  /** It changes with each note, so it stands still only while the process is stuck. */
  readonly count: number;
  /** Undefined after an `await` and in a timer, where nobody knows whose code runs. */
  readonly call: RunningCall | undefined;
  /** A copy is being built, which has the longer deadline. */
  readonly isStarting: boolean;
}

/** Returns the descriptor of a file that has no name, and so is never left behind. */
export function createActivityFile(): number {
  const path = join(tmpdir(), `rigline-js-${randomUUID()}`);
  const file = openSync(path, "wx+", 0o600);
  unlinkSync(path);
  new ActivityWriter(file).note(undefined, true);
  return file;
}

export function readActivity(file: number): CallStatus {
  const record = Buffer.alloc(SIZE);
  readSync(file, record, 0, SIZE, 0);
  const lane = record.readInt32LE(LANE);
  const what = record.toString("latin1", METHOD).trim();
  return {
    count: record.readInt32LE(COUNT),
    call: lane === NO_LANE ? undefined : { lane, what },
    isStarting: record[IS_STARTING] === 1,
  };
}

export class ActivityWriter {
  private readonly record = Buffer.alloc(SIZE);
  private count = 0;
  private what = "";

  constructor(private readonly file: number) {}

  note(call: RunningCall | undefined, isStarting: boolean): void {
    const { record } = this;
    this.count = (this.count + 1) | 0;
    record.writeInt32LE(this.count, COUNT);
    record.writeInt32LE(call?.lane ?? NO_LANE, LANE);
    record[IS_STARTING] = Number(isStarting);
    if (call && call.what !== this.what) {
      this.what = call.what;
      record.fill(" ", METHOD).write(call.what, METHOD, "latin1");
    }
    writeSync(this.file, record, 0, SIZE, 0);
  }
}
