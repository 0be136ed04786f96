import { parquetMetadata, parquetReadObjects, parquetSchema } from "hyparquet";
import { compressors } from "hyparquet-compressors";
import { narrow } from "../../../core/dtypes.js";
import { messageOf } from "../../../core/errors.js";
import type { Json } from "../../../core/json.js";
import { fieldName, type Layout, type TableEntry, unreadable } from "./row.js";

export async function parquetEntries(
  bytes: Uint8Array,
  path: string,
  { unread = [] }: Layout,
): Promise<TableEntry[]> {
  const file = new Uint8Array(bytes).buffer;
  try {
    const metadata = parquetMetadata(file);
    const columns = parquetSchema(metadata)
      .children.map(({ element }) => element.name)
      .filter((name) => !unread.includes(fieldName(name)));
    const rows = await parquetReadObjects({ file, metadata, columns, compressors });
    return rows.map((row, index) => ({
      place: `row ${index + 1}`,
      cells: columns.map((name) => [name, plain(row[name])]),
    }));
  } catch (error) {
    throw unreadable(path, `this Parquet file is damaged or cut short: ${messageOf(error)}.`);
  }
}

function plain(value: unknown): Json {
  if (typeof value === "bigint") return narrow(value);
  if (typeof value !== "object" || value === null) return (value ?? null) as Json;
  if (value instanceof Date) return value.toJSON();
  if (Symbol.iterator in value) return Array.from(value as Iterable<unknown>, plain);
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, plain(item)]));
}
