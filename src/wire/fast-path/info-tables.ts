// Infos that hold only numbers travel as packed records, and become JSON only if something reads them.

import { isDtype } from "../../core/dtypes.js";
import {
  type Info,
  type InfoField,
  type InfoLayout,
  type InfoRecord,
  infoLayout,
  infoText,
} from "../../core/info.js";
import { tryParseJson } from "../../core/json.js";
import { lruCache } from "../../util/cache.js";
import { wellFormed } from "../../util/text.js";
import { copyBytes } from "../batch.js";
import type { InfoTable, InfoTable__Output } from "../generated/rigline/v1/InfoTable.js";

const layouts = lruCache<InfoLayout>(256);

/** Puts a table's rows in `infos`, at their lanes. Returns false if the table is malformed. */
export function decodeInfoTable(
  infos: Info[],
  lanes: readonly number[],
  { rows, fieldsJson, records }: InfoTable__Output,
): boolean {
  const layout = layouts.get(fieldsJson) ?? readLayout(fieldsJson);
  if (!layout || records.length !== rows.length * layout.size) return false;
  const bytes = Buffer.from(records);
  for (let i = 0; i < rows.length; i++) {
    const lane = lanes[rows[i] as number];
    if (lane === undefined) return false;
    infos[lane] = { layout, bytes, offset: i * layout.size };
  }
  return true;
}

/** A text for each row, or none if all are empty. */
export function encodeInfoTexts(infos: readonly Info[]): string[] {
  return infos.some((info) => info !== "") ? infos.map((info) => wellFormed(infoText(info))) : [];
}

/** Records stay as they are, in a table for each layout. The other rows are texts. */
export function encodeInfoTables(infos: readonly Info[]) {
  let groups: Map<InfoLayout, number[]> | undefined;
  for (let row = 0; row < infos.length; row++) {
    const info = infos[row] as Info;
    if (typeof info === "string") continue;
    groups ??= new Map();
    if (!groups.get(info.layout)?.push(row)) groups.set(info.layout, [row]);
  }
  const infoTables: InfoTable[] = [];
  for (const [{ fieldsJson, size }, rows] of groups ?? []) {
    const records = Buffer.allocUnsafe(rows.length * size);
    for (let i = 0; i < rows.length; i++) {
      const { bytes, offset } = infos[rows[i] as number] as InfoRecord;
      copyBytes(records, i * size, bytes, offset, size);
    }
    infoTables.push({ rows, fieldsJson, records });
  }
  const texts = groups ? infos.map((info) => (typeof info === "string" ? info : "")) : infos;
  return { infos: encodeInfoTexts(texts), infoTables };
}

function readLayout(fieldsJson: string): InfoLayout | undefined {
  const fields: unknown = tryParseJson(fieldsJson);
  if (!Array.isArray(fields) || !fields.every(isField)) return undefined;
  const layout = infoLayout(fieldsJson, fields);
  layouts.set(fieldsJson, layout);
  return layout;
}

function isField(field: Partial<InfoField> | null): field is InfoField {
  const { key, type, dtype, shape } = field ?? {};
  return (
    typeof key === "string" &&
    isDtype(String(dtype)) &&
    Array.isArray(shape) &&
    shape.every((length) => Number.isSafeInteger(length) && length >= 0) &&
    (type === "array" || (shape.length === 0 && (type === "plain" || type === "scalar")))
  );
}
