import { invalid, messageOf, notFound, type RiglineError } from "../../../core/errors.js";
import { isList, isObject, type Json, show, tryParseJson } from "../../../core/json.js";
import { getOrSet, lruCache } from "../../../util/cache.js";
import { pythonList } from "./lists.js";

/** One record as its file has it, or why it cannot be read. `place` is like "line 7". */
export type TableEntry =
  | {
      readonly place: string;
      readonly cells: readonly (readonly [string, Json])[];
      readonly isUntyped?: boolean;
    }
  | { readonly place: string; readonly problem: string };

export interface Layout {
  /**
   * The fields that a record must have, where any one of a list will do. They also tell a table's
   * header from a title above it.
   */
  readonly required: readonly (string | readonly string[])[];
  /** The columns of a table with no header, which is known by its width and its first row's last cell. */
  readonly headerless?: { readonly names: readonly string[]; readonly lastCell: RegExp };
  /** In a JSON object of records, the field that a record's key stands for. */
  readonly keyField?: string;
  /** Large Parquet columns that need not be loaded. */
  readonly unread?: readonly string[];
}

/** Every row asks about the same few names, and working each out again took most of a load. */
const fieldNames = lruCache<string>(1000);

/** "Answer Type " and "answer_type" are the same field. */
export function fieldName(written: string): string {
  return getOrSet(fieldNames, written, () => {
    const plain = written.normalize("NFKC").trim().toLowerCase();
    return plain.replace(/[\s-]+/g, "_");
  });
}

export function missingFields(written: readonly string[], { required }: Layout): string[] {
  const present = new Set(written.map(fieldName));
  return required
    .map((names) => [names].flat())
    .filter((names) => !names.some((name) => present.has(fieldName(name))))
    .flatMap((names) => names.slice(0, 1));
}

export function unreadable(path: string, why: string, place?: string): RiglineError {
  return invalid(`${path}${place ? `, ${place}` : ""}: ${why}`);
}

export function cannotRead(path: string, error: NodeJS.ErrnoException): never {
  const known = { ENOENT: "there is no such file", EISDIR: "it is a folder. Name a file in it" };
  const why = known[error.code as keyof typeof known] ?? messageOf(error);
  throw notFound(`Cannot read ${path}: ${why}.`);
}

/** A record's fields, whatever their spelling. Each reader throws an error that names the place. */
export class TableRow {
  private readonly values = new Map<string, Json>();
  private readonly repeated = new Set<string>();

  constructor(
    private readonly path: string,
    readonly place: string,
    /** From 1, counting broken records too, so that mending one renumbers no other. */
    readonly number: number,
    private readonly cells: readonly (readonly [string, Json])[],
    /** Its format holds only text, as CSV does. */
    readonly isUntyped = false,
  ) {
    for (const [written, value] of cells) {
      const field = fieldName(written);
      if (this.values.has(field)) this.repeated.add(field);
      this.values.set(field, value);
    }
  }

  /** Its fields' names, as the file spells them. */
  get names(): string[] {
    return this.cells.map(([written]) => written);
  }

  /** Returns the name of a field that the record must have, even if it is empty. */
  require(field: string): string {
    return this.has(field) ? field : this.missing(field);
  }

  /** Whether the record has the field, even an empty one. */
  has(field: string): boolean {
    return this.values.has(fieldName(field));
  }

  /** Undefined for a field that is absent, null or blank: a table cannot tell those apart. */
  value(field: string): Json | undefined {
    const name = fieldName(field);
    if (this.repeated.has(name)) throw this.broken(field, "there are two fields of this name.");
    const value = this.values.get(name) ?? undefined;
    const isBlank = Number.isNaN(value) || (typeof value === "string" && !/\S/.test(value));
    return isBlank ? undefined : value;
  }

  /** Text exactly as it is written. A number or a flag gives its usual spelling. */
  optionalText(field: string): string | undefined {
    const value = this.value(field);
    if (isList(value) || isObject(value))
      throw this.broken(field, `expected text, got ${show(value)}.`);
    if (Number.isInteger(value) && !Number.isSafeInteger(value))
      throw this.broken(field, "a number this large loses digits. Write it as text, in quotes.");
    return value === undefined ? undefined : String(value);
  }

  text(field: string): string {
    return this.optionalText(field) ?? this.missing(field);
  }

  /** Text that names something, such as an id: unpadded, and with accents in one form. */
  optionalLabel(field: string): string | undefined {
    return this.optionalText(field)?.normalize("NFC").replace(/\s+/g, " ").trim();
  }

  label(field: string): string {
    return this.optionalLabel(field) ?? this.missing(field);
  }

  /** A list of texts, or a text that holds one in JSON or Python. An empty field is an empty list. */
  texts(field: string): readonly string[] {
    const value = this.value(field) ?? [];
    const list = typeof value === "string" ? (tryParseJson(value) ?? pythonList(value)) : value;
    if (isList(list) && list.every((item) => item !== null && typeof item !== "object"))
      return list.map(String);
    throw this.broken(field, `expected a list of texts, such as ["a", "b"], got ${show(value)}.`);
  }

  broken(field: string, why: string): RiglineError {
    return unreadable(this.path, why, `${this.place}, field "${field}"`);
  }

  private missing(field: string): never {
    throw this.broken(field, this.has(field) ? "it is empty." : "it is missing.");
  }
}
