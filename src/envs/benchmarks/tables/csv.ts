import { CsvError, type Options, parse } from "csv-parse/sync";
import { tryOrUndefined } from "../../../core/errors.js";
import { show } from "../../../core/json.js";
import { type Layout, missingFields, type TableEntry, unreadable } from "./row.js";

const DELIMITERS = [",", ";", "\t", "|"];
/** An export may put a title and some details above its table. */
const MAX_LINES_ABOVE_HEADER = 30;
const NEWLINE = 10;

const BAD_QUOTE = 'a quote is not closed. Inside a quoted field, write a quote as "".';

/** The rows of a table whose header names the required fields. */
export function csvEntries(text: string, path: string, layout: Layout): TableEntry[] {
  const { names, delimiter, firstLine, offset } = findHeader(text, path, layout);
  const width = names.findLastIndex((name) => name !== "") + 1;
  const entries: TableEntry[] = [];
  const add = (line: number, cells: readonly string[] | undefined) => {
    const place = `line ${line}`;
    if (!cells) return entries.push({ place, problem: BAD_QUOTE });
    const filled = cells.findLastIndex((cell) => /\S/.test(cell)) + 1;
    if (filled === 0 || (filled === 1 && cells[0] === "```")) return;
    if (filled > width) {
      const fix = `Put quotes around a field that holds ${show(delimiter)}.`;
      return entries.push({ place, problem: `it has ${filled} fields, not ${width}. ${fix}` });
    }
    entries.push({
      place,
      cells: names.map((name, index) => [name, cells[index] ?? ""]),
      isUntyped: true,
    });
  };
  eachRow(Buffer.from(text.slice(offset)), firstLine, delimiter, add);
  return entries;
}

function findHeader(text: string, path: string, layout: Layout) {
  let offset = 0;
  let nearest = { names: [] as string[], missing: missingFields([], layout), line: 1 };
  for (const [linesAbove, line] of text.split("\n", MAX_LINES_ABOVE_HEADER + 1).entries()) {
    offset += line.length + 1;
    for (const delimiter of DELIMITERS) {
      const names = looseRow(line, delimiter) ?? [];
      const missing = missingFields(names, layout);
      if (missing.length === 0) return { names, delimiter, firstLine: linesAbove + 2, offset };
      const isFirst = linesAbove === 0 && missing.length === nearest.missing.length;
      if (
        missing.length < nearest.missing.length ||
        (isFirst && names.length > nearest.names.length)
      )
        nearest = { names, missing, line: linesAbove + 1 };
    }
  }
  const { names, lastCell } = layout.headerless ?? {};
  const first: string[] | undefined = tryOrUndefined(
    () => parse(text, { ...dialect(","), to: 1 })[0],
  );
  if (names && first?.length === names.length && lastCell?.test(first.at(-1) ?? ""))
    return { names, delimiter: ",", firstLine: 1, offset: 0 };
  const why = `the header has no column ${nearest.missing.map(show).join(" or ")}`;
  throw unreadable(path, `${why}, only ${show(nearest.names)}.`, `line ${nearest.line}`);
}

/** Quotes are read strictly, so that a stray one costs its own line and never swallows the next. */
function eachRow(
  bytes: Buffer,
  firstLine: number,
  delimiter: string,
  take: (line: number, cells: readonly string[] | undefined) => void,
): void {
  let [line, offset] = [firstLine, 0];
  const advanceTo = (end: number) => {
    for (; offset < end; offset++) if (bytes[offset] === NEWLINE) line++;
  };
  while (offset < bytes.length) {
    const start = offset;
    try {
      parse(bytes.subarray(start), {
        ...dialect(delimiter),
        on_record: (cells, { bytes: end }) => {
          take(line, cells);
          advanceTo(start + end);
          return null;
        },
      });
      return;
    } catch (error) {
      if (!(error instanceof CsvError)) throw error;
      const end = bytes.indexOf(NEWLINE, offset) + 1 || bytes.length;
      take(line, looseRow(bytes.toString("utf8", offset, end), delimiter));
      advanceTo(end);
    }
  }
}

/** One line, in which a quote may stand in an unquoted field, as in `a 5" nail`. */
function looseRow(line: string, delimiter: string): string[] | undefined {
  return tryOrUndefined(() => parse(line, { ...dialect(delimiter), relax_quotes: true })[0]);
}

function dialect(delimiter: string): Options {
  return { delimiter, record_delimiter: "\n", trim: true, relax_column_count: true };
}
