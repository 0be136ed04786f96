import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import Database from "libsql";
import { RiglineError } from "../core/errors.js";
import { contentHash, type Json, parseJson, show, stringifyJson } from "../core/json.js";
import { mapInTurns } from "../util/turns.js";
import { freeChunk } from "../wire/fast-path/buffers.js";
import { backUpVersion } from "./backup.js";
import {
  makePrivateFolder,
  privateDatabaseFile,
  requireStoreFile,
  STORE_FILE,
} from "./data-folder.js";
import { EpisodeStore } from "./episodes.js";
import type { EpochRow } from "./epoch-writes.js";
import { PUT_CURRICULUM, PUT_WRAPPER_SET } from "./epoch-writes.js";
import { MIGRATIONS } from "./migrations.js";
import type { Sql, SqlRow, SqlValue } from "./sql.js";
import { whyStoreFailed } from "./sql.js";
import { Tallies } from "./tallies.js";
import { type Retention, Traces } from "./traces.js";
import { TrainingEpisodes } from "./training-episodes.js";
import { bytesIn, type Write, Writer } from "./writer.js";

export { STORE_FILE };

export interface PastEpoch extends Omit<EpochRow, "memory"> {
  readonly startedAt: string;
}

const IN_MEMORY = ":memory:";
const PATIENCE = "PRAGMA busy_timeout = 5000";
const DURABILITY = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON";

const PRUNE_MS = 600_000;

/** Everything that a server keeps, in one SQLite file. A write is on disk when its call returns. */
export class Store {
  private readonly statements = new Map<string, Database.Statement<unknown[]>>();

  private readonly sql: Sql = {
    rows: (sql, ...values) => this.rows(sql, ...values),
    run: (sql, ...values) => void this.statement(sql).run(values),
  };
  readonly episodes = new EpisodeStore(this.sql);
  readonly tallies = new Tallies(this.sql);
  readonly trainingEpisodes = new TrainingEpisodes(this.sql);
  readonly traces: Traces;
  /** The copy that was made before this opening migrated the store. */
  backup: string | undefined;

  private pruning: NodeJS.Timeout | undefined;
  private hasFailed = false;
  private writer: Writer | undefined;
  private isReadOnly = false;
  private afterClosing = () => {};

  private constructor(
    private readonly database: Database.Database,
    private readonly file: string,
    retention: Retention,
  ) {
    this.traces = new Traces(this.sql, (writes) => this.commit(writes), retention);
  }

  /** With no folder, the store lasts as long as the process. An older one is backed up, and then migrated. */
  static open(folder?: string, retention: Retention = {}): Store {
    const file = folder === undefined ? IN_MEMORY : join(folder, STORE_FILE);
    try {
      if (folder !== undefined) {
        makePrivateFolder(folder);
        privateDatabaseFile(file);
      }
      const store = new Store(new Database(file), file, retention);
      store.database.exec(PATIENCE);
      store.backUpIfOlder();
      store.migrate();
      store.database.exec(DURABILITY);
      store.unlessUnwritable(() => store.traces.deleteUnfinished());
      if (retention.days !== undefined || retention.megabytes !== undefined) store.keepPruning();
      return store;
    } catch (error) {
      throw new RiglineError(
        "unavailable",
        `Cannot open the store ${file}: ${whyStoreFailed(error)}`,
      );
    }
  }

  /** For looking, while a server may be writing. A store of an older version is read from a copy, and stays as it is. */
  static read(folder: string): Store {
    const file = requireStoreFile(folder);
    try {
      const original = new Store(new Database(file), file, {});
      original.database.exec(PATIENCE);
      const store = original.version() < MIGRATIONS.length ? original.copy() : original;
      store.migrate();
      store.database.exec("PRAGMA query_only = ON");
      store.isReadOnly = true;
      return store;
    } catch (error) {
      if (error instanceof RiglineError) throw error;
      throw new RiglineError(
        "unavailable",
        `Cannot open the store ${file}: ${whyStoreFailed(error)}`,
      );
    }
  }

  /** Everything that `work` writes is kept, or none of it. */
  transaction<T>(work: () => T): T {
    const { database } = this;
    this.requireOpen();
    try {
      database.exec("BEGIN IMMEDIATE");
      const result = work();
      database.exec("COMMIT");
      return result;
    } catch (error) {
      // After a full disk SQLite has rolled back already, and another try would hide the cause.
      if (database.inTransaction) database.exec("ROLLBACK");
      throw this.failure(error);
    }
  }

  /**
   * A transaction that holds up no stream. `harmless` writes come first, and do no harm without the
   * rest: a store in memory, which no other thread can reach, takes them one at a time.
   */
  async commit(writes: readonly Write[], harmless: readonly Write[] = []): Promise<void> {
    const run = ([sql, ...values]: Write) => void this.statement(sql).run(values);
    try {
      this.requireOpen();
      if (this.file === IN_MEMORY) {
        await mapInTurns(harmless, run);
        this.transaction(() => writes.forEach(run));
        return bytesIn(writes).forEach(freeChunk);
      }
      if (!this.writer || this.writer.hasEnded)
        this.writer = new Writer(this.file, `${PATIENCE}; ${DURABILITY}`);
      await this.writer.commit([...harmless, ...writes]);
    } catch (error) {
      throw this.failure(error);
    }
  }

  /** While it is, a transaction would hold up the server's thread until the writer's has ended. */
  get isCommitting(): boolean {
    return this.writer?.isBusy === true;
  }

  /** Like `transaction`, but a power cut may undo it. It does not wait for the disk. */
  transactionWithoutSync(work: () => void): void {
    this.requireOpen();
    this.database.exec("PRAGMA synchronous = NORMAL");
    try {
      this.transaction(work);
    } finally {
      this.database.exec("PRAGMA synchronous = FULL");
    }
  }

  /** After a write has failed, this tries a harmless one. */
  isWritable(): boolean {
    if (!this.hasFailed) return true;
    try {
      this.transaction(() => this.database.exec(`PRAGMA user_version = ${MIGRATIONS.length}`));
      this.hasFailed = false;
    } catch {
      // It stays failed.
    }
    return !this.hasFailed;
  }

  /** Returns the set's hash. */
  putWrapperSet(data: Json): string {
    const hash = contentHash(data);
    this.statement(PUT_WRAPPER_SET).run(hash, stringifyJson(data));
    return hash;
  }

  wrapperSet(hash: string): Json {
    const [row] = this.rows("SELECT json FROM wrapper_sets WHERE hash = ?", hash);
    if (row) return parseJson(String(row.json));
    throw new RiglineError("not_found", `No stored wrapper set has the hash ${show(hash)}.`);
  }

  putCurriculum(name: string, definition: Json): void {
    this.statement(PUT_CURRICULUM).run(name, stringifyJson(definition));
  }

  curriculum(name: string): Json | undefined {
    const [row] = this.rows("SELECT definition FROM curricula WHERE name = ?", name);
    return row && parseJson(String(row.definition));
  }

  curricula(): { name: string; environment: string; epoch: number }[] {
    const rows = this.rows(`
      SELECT name, definition ->> '$.env.id' AS environment, max(number) AS epoch
      FROM curricula JOIN epochs ON curriculum = name GROUP BY name ORDER BY name`);
    return rows.map(({ name, environment, epoch }) => ({
      name: String(name),
      environment: String(environment),
      epoch: Number(epoch),
    }));
  }

  epochWithKey(curriculum: string, key: string): EpochRow | undefined {
    const sql = "SELECT number FROM epoch_keys WHERE curriculum = ? AND key = ?";
    const [row] = this.rows(sql, curriculum, key);
    return row && this.epoch(curriculum, Number(row.number));
  }

  /** The latest epoch, unless a number is given. */
  epoch(curriculum: string, number?: number): EpochRow | undefined {
    const [row] =
      number === undefined
        ? this.rows(
            "SELECT * FROM epochs WHERE curriculum = ? ORDER BY number DESC LIMIT 1",
            curriculum,
          )
        : this.rows("SELECT * FROM epochs WHERE curriculum = ? AND number = ?", curriculum, number);
    return (
      row && {
        number: Number(row.number),
        origin: String(row.origin),
        lessons: parseJson(String(row.lessons)),
        memory: parseJson(String(row.memory)),
        report: row.report === null ? undefined : parseJson(String(row.report)),
      }
    );
  }

  /** The latest epoch that the rigger started, up to this one. */
  latestRound(curriculum: string, upTo: number): number | undefined {
    const sql = `SELECT number FROM epochs WHERE curriculum = ? AND number <= ? AND origin = 'rigger'
      ORDER BY number DESC LIMIT 1`;
    const [row] = this.rows(sql, curriculum, upTo);
    return row && Number(row.number);
  }

  /** An epoch without the designer's memory, which may be large. */
  pastEpoch(curriculum: string, number: number): PastEpoch | undefined {
    const sql =
      "SELECT origin, started_at, lessons, report FROM epochs WHERE curriculum = ? AND number = ?";
    const [row] = this.rows(sql, curriculum, number);
    return (
      row && {
        number,
        origin: String(row.origin),
        startedAt: String(row.started_at),
        lessons: parseJson(String(row.lessons)),
        report: row.report === null ? undefined : parseJson(String(row.report)),
      }
    );
  }

  close(): void {
    clearInterval(this.pruning);
    this.writer?.close();
    try {
      if (!this.isReadOnly) this.database.exec("PRAGMA wal_checkpoint(TRUNCATE)");
    } catch {
      // On a full disk the log stays, and the next opening reads it.
    }
    this.database.close();
    this.afterClosing();
  }

  private keepPruning(): void {
    const { traces, sql } = this;
    const pruneSamples = () => {
      if (traces.oldestKept !== undefined) this.episodes.deleteSamplesBefore(traces.oldestKept);
    };
    this.unlessUnwritable(() =>
      this.transaction(() => {
        for (const write of traces.pruningWrites()) sql.run(...write);
        pruneSamples();
      }),
    );
    this.pruning = setInterval(() => {
      this.unlessUnwritable(() => this.transaction(pruneSamples));
      this.commit(traces.pruningWrites()).catch(() => {});
    }, PRUNE_MS).unref();
  }

  private unlessUnwritable(tidy: () => void): void {
    try {
      tidy();
    } catch {
      // Reading must go on, and the next write reports the trouble.
    }
  }

  /** Closes this store, and opens a copy that lasts until it is closed in turn. */
  private copy(): Store {
    const folder = mkdtempSync(join(tmpdir(), "rigline-store-"));
    const remove = () => rmSync(folder, { recursive: true, force: true });
    try {
      const file = join(folder, STORE_FILE);
      this.statement("VACUUM INTO ?").run(file);
      const copy = new Store(new Database(file), file, {});
      copy.migrate();
      copy.afterClosing = remove;
      return copy;
    } catch (error) {
      remove();
      throw error;
    } finally {
      this.database.close();
    }
  }

  private version(): number {
    return Number(this.rows("PRAGMA user_version")[0]?.user_version);
  }

  private backUpIfOlder(): void {
    const version = this.version();
    if (version === 0 || version >= MIGRATIONS.length) return;
    try {
      this.backup = backUpVersion(this.file, version);
    } catch (error) {
      const problem = `it must be backed up before it is migrated from version ${version}`;
      throw new Error(`${problem}, and that failed, so it is unchanged: ${whyStoreFailed(error)}`);
    }
  }

  /** In one transaction, so that after a failure the release that wrote the store still opens it. */
  private migrate(): void {
    const version = this.version();
    if (version > MIGRATIONS.length) {
      throw new Error(
        `it has version ${version}, and this release reads up to ${MIGRATIONS.length}. Upgrade Rigline.`,
      );
    }
    if (version === MIGRATIONS.length) return;
    this.transaction(() => {
      for (const sql of MIGRATIONS.slice(this.version())) this.database.exec(sql);
      this.database.exec(`PRAGMA user_version = ${MIGRATIONS.length}`);
    });
  }

  private failure(error: unknown): RiglineError {
    if (error instanceof RiglineError) return error;
    this.hasFailed = true;
    const problem = `The store ${this.file} could not be written`;
    return new RiglineError("unavailable", `${problem}: ${whyStoreFailed(error)}`);
  }

  private requireOpen(): void {
    if (!this.database.open) throw new RiglineError("unavailable", "The server is shutting down.");
  }

  private statement(sql: string): Database.Statement<unknown[]> {
    this.requireOpen();
    const statement = this.statements.get(sql) ?? this.database.prepare(sql);
    this.statements.set(sql, statement);
    return statement;
  }

  private rows(sql: string, ...values: SqlValue[]): SqlRow[] {
    return this.statement(sql).all(values) as SqlRow[];
  }
}
