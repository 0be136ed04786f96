// Parses one table on a thread of its own, and answers with its entries in serialized batches.

import { readFile } from "node:fs/promises";
import { serialize } from "node:v8";
import { range } from "../../../util/arrays.js";
import { answerParent } from "../../processes/threads.js";
import { decode } from "./decode.js";
import { jsonEntries } from "./json.js";
import { cannotRead, type Layout, type TableEntry, unreadable } from "./row.js";

/** The server's thread reads one batch without a pause. */
const BATCH_ENTRIES = 100;

/** How files start that are not text, or only stand for another file. */
const OTHER_FORMATS: readonly (readonly [string, string])[] = [
  ["PK\x03\x04", "this is a workbook or a zip archive. Save the sheet as CSV."],
  ["\xd0\xcf\x11\xe0", "this is a workbook. Save the sheet as CSV."],
  ["\x1f\x8b", "this is compressed with gzip. Unpack it first."],
  ["\xff\xff\xff\xff", "this is an Arrow file. Write it with Dataset.to_parquet()."],
  ["version https://git-lfs", 'this is only a Git LFS pointer. Fetch it with "git lfs pull".'],
];

async function entriesOf(path: string, layout: Layout): Promise<TableEntry[]> {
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

await answerParent(
  async ({ path, layout }: { path: string; layout: Layout }) => {
    const entries = await entriesOf(path, layout);
    return range(Math.ceil(entries.length / BATCH_ENTRIES)).map((batch) =>
      serialize(entries.slice(batch * BATCH_ENTRIES, (batch + 1) * BATCH_ENTRIES)),
    );
  },
  (batches) => batches.map(({ buffer }) => buffer as ArrayBuffer),
);
