import { join } from "node:path";
import type { ReadRow } from "../../experiments/records/rows.js";
import { checkOutput, writeOutput } from "../../store/output.js";
import { csvField } from "../csv.js";
import { reportOf } from "./data.js";
import { toHtml } from "./html.js";
import { toMarkdown } from "./markdown.js";
import { type Table, tablesOf } from "./tables.js";

/** A report's files by name, from the rows of one run or of many. */
export function reportFiles(rows: readonly ReadRow[]): Map<string, string> {
  const report = reportOf(rows);
  const tables = tablesOf(report);
  return new Map([
    ["report.html", toHtml(report, tables)],
    ["summary.md", toMarkdown(report, tables)],
    ...tables.map((table) => [`${table.id}.csv`, toCsv(table)] as const),
  ]);
}

/** Returns the paths that it wrote, the HTML file first. */
export async function writeReport(rows: readonly ReadRow[], folder: string): Promise<string[]> {
  const files = reportFiles(rows);
  for (const name of files.keys()) checkOutput(join(folder, name));
  for (const [name, text] of files) await writeOutput(join(folder, name), text);
  return [...files.keys()].map((name) => join(folder, name));
}

function toCsv({ columns, rows }: Table): string {
  const header = columns.map(({ name }) => name.replaceAll(" ", "_"));
  return [header, ...rows].map((row) => `${row.map(csvField).join(",")}\r\n`).join("");
}
