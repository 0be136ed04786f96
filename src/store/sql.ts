export type Cell = string | number | null | Uint8Array;
export type Row = Record<string, string | number | null>;

/** What the store lends to the classes that keep its tables. Write only within a transaction. */
export interface Sql {
  rows(sql: string, ...values: Cell[]): Row[];
  run(sql: string, ...values: Cell[]): void;
}
