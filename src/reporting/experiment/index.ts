import { join } from "node:path";
import type { ReadRow } from "../../experiments/records/rows.js";
import { checkOutput, writeOutput } from "../../store/output.js";
import { csvField } from "../csv.js";
import { withoutPaths } from "../without-paths.js";
import { filledColumns, plain, show } from "./cells.js";
import { type ExperimentReport, reportOf } from "./data.js";
import { toHtml } from "./html.js";
import { type Table, tablesOf } from "./tables.js";

/** A report's files by name, from the rows of one run or of many. */
export function reportFiles(rows: readonly ReadRow[]): Map<string, string> {
  const report = withoutPaths(reportOf(rows));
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

/** An underscore inside a word is no markup, and names are full of them. */
function escapeMarkdown(text: string): string {
  return plain(text).replace(
    /[\\`*[\]<>|&#~$@!]|(?<![a-z\d])_|_(?![a-z\d])|:(?=\/\/)|(?<=www)\.|^[-+]|(?<=^\d+)[.)]/gi,
    "\\$&",
  );
}

function section(table: Table): string {
  const columns = filledColumns(table);
  const line = (cells: readonly string[]) => `| ${cells.join(" | ")} |`;
  const rows = table.rows.map((row) =>
    columns.map(({ index, format }) => {
      const text = show(row[index], format);
      return format === "text" ? escapeMarkdown(text) : text;
    }),
  );
  return [
    `## ${table.title}\n\n${table.caption}\n`,
    line(columns.map(({ name }) => escapeMarkdown(name))),
    line(columns.map(({ format }) => (format === "text" ? "---" : "--:"))),
    ...rows.map(line),
  ].join("\n");
}

function toMarkdown({ title, notes }: ExperimentReport, tables: readonly Table[]): string {
  const shown = tables.filter(({ rows, isDetail }) => rows.length > 0 && !isDetail);
  const list = notes.map((note) => `- ${escapeMarkdown(note).trim()}`).join("\n");
  const parts = [
    `# ${escapeMarkdown(title)}`,
    ...shown.map(section),
    ...(list ? [`## Notes\n\n${list}`] : []),
  ];
  return `${parts.join("\n\n")}\n`;
}
