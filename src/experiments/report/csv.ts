import type { Cell, Table } from "./tables.js";

/** A spreadsheet runs text that starts like a formula, unless an apostrophe comes first. */
function field(cell: Cell): string {
  if (typeof cell !== "string") return String(cell ?? "");
  const text = /^(\s*[=+\-@]|[\t\r\n])/.test(cell) ? `'${cell}` : cell;
  return /[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

export function toCsv({ columns, rows }: Table): string {
  const header = columns.map(({ name }) => name.replaceAll(" ", "_"));
  return [header, ...rows].map((row) => `${row.map(field).join(",")}\r\n`).join("");
}
