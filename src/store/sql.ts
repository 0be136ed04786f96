import Database from "libsql";
import { messageOf, unavailable } from "../core/errors.js";

export type SqlValue = string | number | null | Uint8Array;

/** A connection to a SQLite file. It prepares each statement once. */
export class Sql {
  private readonly database: Database.Database;
  private readonly statements = new Map<string, Database.Statement<unknown[]>>();

  constructor(file: string) {
    this.database = new Database(file);
    this.exec("PRAGMA busy_timeout = 5000");
  }

  rows<Row>(sql: string, ...values: SqlValue[]): Row[] {
    return this.statement(sql).all(values) as Row[];
  }

  /** The first column of the first row, if there is a row. */
  value<Value>(sql: string, ...values: SqlValue[]): Value | undefined {
    return Object.values(this.rows<Record<string, Value>>(sql, ...values)[0] ?? {})[0];
  }

  run(sql: string, ...values: SqlValue[]): void {
    this.statement(sql).run(values);
  }

  exec(script: string): void {
    this.requireOpen();
    this.database.exec(script);
  }

  /** Everything that `work` writes is kept, or none of it. */
  transaction<T>(work: () => T): T {
    this.exec("BEGIN IMMEDIATE");
    try {
      const result = work();
      this.exec("COMMIT");
      return result;
    } catch (error) {
      // After a full disk SQLite has rolled back already, and another try would hide the cause.
      if (this.database.inTransaction) this.exec("ROLLBACK");
      throw error;
    }
  }

  requireOpen(): void {
    if (!this.database.open) throw unavailable("The server is shutting down.");
  }

  close(): void {
    this.database.close();
  }

  private statement(sql: string): Database.Statement<unknown[]> {
    this.requireOpen();
    const statement = this.statements.get(sql) ?? this.database.prepare(sql);
    this.statements.set(sql, statement);
    return statement;
  }
}

/** SQLite's error in an operator's words. */
export function whyStoreFailed(error: unknown): string {
  const message = messageOf(error);
  if (/disk is full|ENOSPC/.test(message)) {
    return "the disk is full. Nothing has changed: free some space and try again.";
  }
  return /disk I\/O error/.test(message) ? `${message}. The disk may be full.` : message;
}
