import { stat } from "node:fs/promises";
import { resolve } from "node:path";
import { deserialize } from "node:v8";
import { invalid, RiglineError } from "../../../core/errors.js";
import { show } from "../../../core/json.js";
import { eachInTurns } from "../../../util/turns.js";
import { runInThread } from "../../processes/threads.js";
import { cannotRead, type Layout, type TableEntry, TableRow, unreadable } from "./row.js";

export interface ParsedRecords<T> {
  /** In the file's order, and never empty. */
  readonly records: readonly T[];
  /** For each record that was left out: its file, place and field, and why. */
  readonly skipped: readonly string[];
}

/**
 * Reads JSON, JSON Lines, CSV or Parquet. A record is left out if `build` throws a `RiglineError`,
 * as `Row`'s readers do, or if an earlier one has its id.
 */
export async function readRecords<T extends { readonly id: string }>(
  path: string,
  layout: Layout,
  build: (row: TableRow) => T,
): Promise<ParsedRecords<T>> {
  const records: T[] = [];
  const skipped: string[] = [];
  const places = new Map<string, string>();
  let count = 0;
  const take = (entry: TableEntry) => {
    count++;
    try {
      if ("problem" in entry) throw unreadable(path, entry.problem, entry.place);
      const row = new TableRow(path, entry.place, count, entry.cells, entry.isUntyped);
      const record = build(row);
      const first = places.get(record.id);
      if (first)
        throw row.broken(
          layout.keyField ?? "id",
          `${show(record.id)} is on ${first} too. Give each record its own id.`,
        );
      places.set(record.id, entry.place);
      records.push(record);
    } catch (error) {
      if (!(error instanceof RiglineError)) throw error;
      skipped.push(error.message);
    }
  };
  const batches = await runInThread<Uint8Array[]>("envs/benchmarks/tables/reader-thread.js", {
    path,
    layout,
  });
  for (let batch = batches.shift(); batch; batch = batches.shift())
    await eachInTurns<TableEntry>(deserialize(batch), take);
  if (records.length > 0) return { records, skipped };
  if (skipped.length === 0) throw unreadable(path, "it holds no records.");
  throw invalid(`No record can be used. ${skipped[0]}`);
}

/** A key for keeping what was read, which changes when the file does. */
export async function fileStamp(path: string): Promise<string> {
  const { mtimeMs, size } = await stat(path).catch((error) => cannotRead(path, error));
  return JSON.stringify([resolve(path), mtimeMs, size]);
}
