import { notFound } from "../../core/errors.js";
import { writePlainJson } from "../../core/input/plain-json.js";
import { type Json, type JsonObject, jsonChunks } from "../../core/json.js";
import { printable, printableJson } from "../../util/printable.js";
import { csvField } from "../csv.js";

/** Every row of a table has the same keys, in the same order. */
export type Rows = AsyncIterable<JsonObject> | Iterable<JsonObject>;

export const ENCODINGS = ["jsonl", "csv"] as const;
export type Encoding = (typeof ENCODINGS)[number];

export type WriteChunks = (chunks: AsyncIterable<string> | Iterable<string>) => Promise<void>;

const CHUNK = 65_536;

/** Holds one chunk at a time. Returns the number of rows. */
export async function writeTable(
  rows: Rows,
  encoding: Encoding,
  write: WriteChunks,
  whenEmpty: string,
): Promise<number> {
  let count = 0;
  async function* chunks() {
    let chunk = "";
    for await (const row of rows) {
      if (encoding === "csv" && count === 0) chunk += `${Object.keys(row).join(",")}\n`;
      for (const piece of encoding === "csv" ? [csvLine(row)] : jsonLine(row)) {
        chunk += piece;
        if (chunk.length < CHUNK) continue;
        yield chunk;
        chunk = "";
      }
      chunk += "\n";
      count++;
    }
    if (count === 0) throw notFound(whenEmpty);
    yield chunk;
  }
  await write(chunks());
  return count;
}

function csvLine(row: JsonObject): string {
  const field = (value: Json) =>
    csvField(typeof value === "string" ? printable(value) : (value as number | null));
  return Object.values(row).map(field).join(",");
}

/** Yields a row in pieces, since its trace may be large. The trace keeps its tagged numbers, so it still replays. */
function* jsonLine({ trace, ...cells }: JsonObject): Generator<string> {
  const line = printableJson(writePlainJson(cells));
  if (trace === undefined) return yield line;
  yield `${line.slice(0, -1)},"trace":`;
  for (const piece of jsonChunks(trace)) yield printableJson(piece);
  yield "}";
}
