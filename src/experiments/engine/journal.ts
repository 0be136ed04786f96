import { join } from "node:path";
import Database from "libsql";
import { unavailable } from "../../core/errors.js";
import { type Json, parseJson, stringifyJson } from "../../core/json.js";
import { JOURNAL_FILE, privateDatabaseFile } from "../../store/data-folder.js";
import { whyStoreFailed } from "../../store/sql.js";

const VERSION = 1;

/**
 * Every finished episode and update, by a key that names the work. To resume is to run the
 * experiment again from its start, taking from here whatever is done.
 */
export class ExperimentJournal {
  private readonly file: string;
  private readonly database: Database.Database;
  private readonly select: Database.Statement<unknown[]>;
  private readonly insert: Database.Statement<unknown[]>;

  constructor(folder: string) {
    this.file = join(folder, JOURNAL_FILE);
    this.database = this.guarded(() => new Database(privateDatabaseFile(this.file)));
    [this.select, this.insert] = this.guarded(() => {
      const { database } = this;
      const [version] = database.prepare("PRAGMA user_version").raw().get() as [number];
      if (version > VERSION) {
        throw new Error(`it has version ${version}, and this Rigline reads up to ${VERSION}.`);
      }
      // A power cut may lose the last few entries, which are then done again, but breaks none.
      database.exec(`PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
        CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, value TEXT NOT NULL);
        PRAGMA user_version = ${VERSION}`);
      return [
        database.prepare("SELECT value FROM entries WHERE key = ?"),
        database.prepare("INSERT OR REPLACE INTO entries VALUES (?, ?)"),
      ];
    });
  }

  get<T>(key: string): T | undefined {
    const row = this.guarded(() => this.select.get([key])) as { value: string } | undefined;
    return row && (parseJson(row.value) as T);
  }

  /** Returns the value as a later `get` would, so that a first run and a resumed one see the same. */
  put<T>(key: string, value: T): T {
    const text = stringifyJson(value as Json);
    this.guarded(() => this.insert.run([key, text]));
    return parseJson(text) as T;
  }

  /** Stores all of them, or none. */
  putAll(entries: Readonly<Record<string, unknown>>): void {
    const putEach = () => Object.entries(entries).map(([key, value]) => this.put(key, value));
    this.guarded(this.database.transaction(putEach));
  }

  async once<T>(key: string, work: () => Promise<T>): Promise<T> {
    return this.get<T>(key) ?? this.put(key, await work());
  }

  close(): void {
    this.guarded(() => this.database.exec("PRAGMA wal_checkpoint(TRUNCATE)"));
    this.database.close();
  }

  private guarded<T>(work: () => T): T {
    try {
      return work();
    } catch (error) {
      throw unavailable(`Cannot use ${this.file}: ${whyStoreFailed(error)}`);
    }
  }
}
