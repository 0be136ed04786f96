import { messageOf } from "../core/errors.js";
export type SqlValue = string | number | null | Uint8Array;
export type SqlRow = Record<string, string | number | null>;

/** What the store lends to the classes that keep its tables. Write only within a transaction. */
export interface Sql {
  rows(sql: string, ...values: SqlValue[]): SqlRow[];
  run(sql: string, ...values: SqlValue[]): void;
}

/** SQLite's error in an operator's words. */
export function whyStoreFailed(error: unknown): string {
  const message = messageOf(error);
  if (/disk is full|ENOSPC/.test(message)) {
    return "the disk is full. Nothing has changed: free some space and try again.";
  }
  return /disk I\/O error/.test(message) ? `${message}. The disk may be full.` : message;
}
