import { csvField } from "../../util/csv.js";
import type { Table } from "./tables.js";

export function toCsv({ columns, rows }: Table): string {
  const header = columns.map(({ name }) => name.replaceAll(" ", "_"));
  return [header, ...rows].map((row) => `${row.map(csvField).join(",")}\r\n`).join("");
}
