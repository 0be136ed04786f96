export type SqlValue = string | number | null | Uint8Array;
export type SqlRow = Record<string, string | number | null>;

/** What the store lends to the classes that keep its tables. Write only within a transaction. */
export interface Sql {
  rows(sql: string, ...values: SqlValue[]): SqlRow[];
  run(sql: string, ...values: SqlValue[]): void;
}
