// Carries what an environment wrote in its own frame to the server's. It finds the per-lane fields
// by looking at a Frame, so a new one needs no change here.

import { Frame } from "../../core/frame.js";

type Fields = Record<string, unknown[]>;

/** The values that are not blank, by field, with their rows in the call. Observations travel apart. */
export type FrameChanges = (readonly [field: string, rows: number[], values: unknown[]])[];

const BLANKS = Object.entries(new Frame({ kind: "json" }, 1))
  .filter(([name]) => name !== "observations")
  .filter(([, field]) => Array.isArray(field) || ArrayBuffer.isView(field))
  .map(([name, field]) => [name, field[0]] as const);

/** It leaves the lanes blank, for their next call. */
export function takeChanges(frame: Frame, lanes: readonly number[]): FrameChanges {
  const changes: FrameChanges = [];
  for (const [name, blank] of BLANKS) {
    const field = fieldOf(frame, name);
    const [rows, values]: [number[], unknown[]] = [[], []];
    for (let row = 0; row < lanes.length; row++) {
      const lane = lanes[row] as number;
      if (Object.is(field[lane], blank)) continue;
      rows.push(row);
      values.push(field[lane]);
      // The frame counts its faults, so it must clear those itself.
      if (name !== "faults") field[lane] = blank;
    }
    if (rows.length > 0) changes.push([name, rows, values]);
  }
  frame.clear(lanes);
  return changes;
}

export function applyChanges(frame: Frame, lanes: readonly number[], changes: FrameChanges): void {
  for (const [name, rows, values] of changes) {
    const field = name === "faults" ? [] : fieldOf(frame, name);
    for (let index = 0; index < rows.length; index++) {
      const lane = lanes[rows[index] as number] as number;
      field[lane] = values[index];
      if (name === "faults") frame.adoptFault(lane, { faults: field } as object as Frame);
    }
  }
}

function fieldOf(frame: Frame, name: string): unknown[] {
  return (frame as object as Fields)[name] as unknown[];
}
