import { readFile, stat } from "node:fs/promises";
import { resolve } from "node:path";
import { messageOf, RiglineError } from "../../core/errors.js";
import { show } from "../../core/json.js";
import { decode } from "./decode.js";
import { jsonEntries } from "./json.js";
import { type Entry, type Layout, Row, unreadable } from "./row.js";

export interface Records<T> {
  /** In the file's order, and never empty. */
  readonly records: readonly T[];
  /** For each record that was left out: its file, place and field, and why. */
  readonly skipped: readonly string[];
}

/** How files start that are not text, or only stand for another file. */
const OTHER_FORMATS: readonly (readonly [string, string])[] = [
  ["PK\x03\x04", "this is a workbook or a zip archive. Save the sheet as CSV."],
  ["\xd0\xcf\x11\xe0", "this is a workbook. Save the sheet as CSV."],
  ["\x1f\x8b", "this is compressed with gzip. Unpack it first."],
  ["\xff\xff\xff\xff", "this is an Arrow file. Write it with Dataset.to_parquet()."],
  ["version https://git-lfs", 'this is only a Git LFS pointer. Fetch it with "git lfs pull".'],
];

/**
 * Reads JSON, JSON Lines, CSV or Parquet. A record is left out if `build` throws a `RiglineError`,
 * as `Row`'s readers do, or if an earlier one has its id.
 */
export async function readRecords<T extends { readonly id: string }>(
  path: string,
  layout: Layout,
  build: (row: Row) => T,
): Promise<Records<T>> {
  const records: T[] = [];
  const skipped: string[] = [];
  const places = new Map<string, string>();
  for (const [index, entry] of (await entriesOf(path, layout)).entries()) {
    try {
      if ("problem" in entry) throw unreadable(path, entry.problem, entry.place);
      const row = new Row(path, entry.place, index + 1, entry.cells);
      const record = build(row);
      const first = places.get(record.id);
      if (first)
        throw row.broken(layout.keyField ?? "id", `${show(record.id)} is on ${first} too.`);
      places.set(record.id, entry.place);
      records.push(record);
    } catch (error) {
      if (!(error instanceof RiglineError)) throw error;
      skipped.push(error.message);
    }
  }
  if (records.length > 0) return { records, skipped };
  if (skipped.length === 0) throw unreadable(path, "it holds no records.");
  throw new RiglineError("invalid_argument", `No record can be used. ${skipped[0]}`);
}

/** A key for keeping what was read, which changes when the file does. */
export async function fileStamp(path: string): Promise<string> {
  const { mtimeMs, size } = await stat(path).catch((error) => cannotRead(path, error));
  return JSON.stringify([resolve(path), mtimeMs, size]);
}

async function entriesOf(path: string, layout: Layout): Promise<Entry[]> {
  const bytes = await readFile(path).catch((error) => cannotRead(path, error));
  const start = bytes.toString("latin1", 0, 32);
  if (start.startsWith("PAR1"))
    return (await import("./parquet.js")).parquetEntries(bytes, path, layout);
  const other = OTHER_FORMATS.find(([mark]) => start.startsWith(mark));
  if (other) throw unreadable(path, other[1]);
  const text = decode(bytes, path);
  if (!/\S/.test(text)) return [];
  const isJson =
    /\.(nd)?jsonl?$/i.test(path) || (!/\.[ct]sv$/i.test(path) && /^\s*[[{]/.test(text));
  if (isJson) return jsonEntries(text, path, layout);
  return (await import("./csv.js")).csvEntries(text, path, layout);
}

function cannotRead(path: string, error: NodeJS.ErrnoException): never {
  const known = { ENOENT: "there is no such file", EISDIR: "it is a folder. Name a file in it" };
  const why = known[error.code as keyof typeof known] ?? messageOf(error);
  throw new RiglineError("not_found", `Cannot read ${path}: ${why}.`);
}
