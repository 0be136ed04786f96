import { filledColumns, plain, show } from "./cells.js";
import type { ExperimentReport } from "./data.js";
import type { Table } from "./tables.js";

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

export function toMarkdown({ title, notes }: ExperimentReport, tables: readonly Table[]): string {
  const shown = tables.filter(({ rows, isDetail }) => rows.length > 0 && !isDetail);
  const list = notes.map((note) => `- ${escapeMarkdown(note).trim()}`).join("\n");
  const parts = [
    `# ${escapeMarkdown(title)}`,
    ...shown.map(section),
    ...(list ? [`## Notes\n\n${list}`] : []),
  ];
  return `${parts.join("\n\n")}\n`;
}
