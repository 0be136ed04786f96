/** A spreadsheet runs text that starts like a formula, unless an apostrophe comes first. */
export function csvField(cell: string | number | bigint | boolean | null | undefined): string {
  if (typeof cell !== "string") return String(cell ?? "");
  const text = /^(\s*[=+\-@]|[\t\r\n])/.test(cell) ? `'${cell}` : cell;
  return /[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}
