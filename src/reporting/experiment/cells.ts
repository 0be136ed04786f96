import type { Format, ReportCell, Table } from "./tables.js";

/** One line, without the characters that steer a terminal or turn the text around. */
export function plain(text: string): string {
  return text.replace(/[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]+/gu, " ");
}

export function show(cell: ReportCell, format: Format): string {
  if (cell === null || cell === undefined) return "";
  if (typeof cell === "string") return plain(cell);
  if (format === "score") return cell.toFixed(3);
  if (format === "change") return `${cell > 0 ? "+" : ""}${cell.toFixed(3)}`;
  if (format === "p") return cell < 0.001 ? "under 0.001" : cell.toFixed(3);
  const isWhole = format === "count" || Math.abs(cell) >= 100;
  return cell.toLocaleString(
    "en-US",
    isWhole ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 },
  );
}

/** For people: a column with nothing in it is left out. CSV files keep every column. */
export function filledColumns({ columns, rows }: Table) {
  return columns
    .map((column, index) => ({ ...column, index }))
    .filter(({ index }) => rows.some((row) => (row[index] ?? null) !== null));
}
