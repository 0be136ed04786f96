import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { notFound, RiglineError, unavailable } from "../core/errors.js";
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
import { type EpochRow, PUT_CURRICULUM, PUT_WRAPPER_SET } from "./epoch-writes.js";
import { Measurements } from "./measurements.js";
import { MIGRATIONS } from "./migrations.js";
import { Sql, whyStoreFailed } from "./sql.js";
import { Tallies } from "./tallies.js";
import { type Retention, Traces } from "./traces.js";
import { TrainingEpisodes } from "./training-episodes.js";
import { bytesIn, type Write, Writer } from "./writer.js";

export interface PastEpoch extends Omit<EpochRow, "memory"> {
  readonly startedAt: string;
}

const IN_MEMORY = ":memory:";
const DURABILITY = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON";

const PRUNE_MS = 600_000;

/** Everything that a server keeps, in one SQLite file. A write is on disk when its call returns. */
export class Store {
  readonly episodes: EpisodeStore;
  readonly tallies: Tallies;
  readonly measurements: Measurements;
  readonly trainingEpisodes: TrainingEpisodes;
  readonly traces: Traces;
  /** The copy that was made before this opening migrated the store. */
  backup: string | undefined;

  /** It is a copy of an older store, and so sees no later write. */
  isCopy = false;

  private readonly database: Sql;
  private pruning: NodeJS.Timeout | undefined;
  private hasFailed = false;
  private writer: Writer | undefined;
  private isReadOnly = false;
  private afterClosing = () => {};

  private constructor(
    private readonly file: string,
    retention: Retention = {},
  ) {
    this.database = new Sql(file);
    this.episodes = new EpisodeStore(this.database);
    this.tallies = new Tallies(this.database);
    this.measurements = new Measurements(this.database);
    this.trainingEpisodes = new TrainingEpisodes(this.database);
    this.traces = new Traces(this.database, (writes) => this.commit(writes), retention);
  }

  /** With no folder, the store lasts as long as the process. An older one is backed up, and then migrated. */
  static open(folder?: string, retention: Retention = {}): Store {
    const file = folder === undefined ? IN_MEMORY : join(folder, STORE_FILE);
    try {
      if (folder !== undefined) {
        makePrivateFolder(folder);
        privateDatabaseFile(file);
      }
      const store = new Store(file, retention);
      store.backUpIfOlder();
      store.migrate();
      store.database.exec(DURABILITY);
      store.unlessUnwritable(() => store.traces.deleteUnfinished());
      if (retention.days !== undefined || retention.megabytes !== undefined) store.keepPruning();
      return store;
    } catch (error) {
      throw unavailable(`Cannot open the store ${file}: ${whyStoreFailed(error)}`);
    }
  }

  /** For looking, while a server may be writing. A store of an older version is read from a copy, and stays as it is. */
  static read(folder: string): Store {
    const file = requireStoreFile(folder);
    try {
      const original = new Store(file);
      const store = original.version() < MIGRATIONS.length ? original.copy() : original;
      store.migrate();
      store.database.exec("PRAGMA query_only = ON");
      store.isReadOnly = true;
      return store;
    } catch (error) {
      if (error instanceof RiglineError) throw error;
      throw unavailable(`Cannot open the store ${file}: ${whyStoreFailed(error)}`);
    }
  }

  /** Everything that `work` writes is kept, or none of it. */
  transaction<T>(work: () => T): T {
    try {
      return this.database.transaction(work);
    } catch (error) {
      throw this.failure(error);
    }
  }

  /**
   * A transaction that holds up no stream. `harmless` writes come first, and do no harm without the
   * rest: a store in memory, which no other thread can reach, takes them one at a time.
   */
  async commit(writes: readonly Write[], harmless: readonly Write[] = []): Promise<void> {
    const run = (write: Write) => this.database.run(...write);
    try {
      this.database.requireOpen();
      if (this.file === IN_MEMORY) {
        await mapInTurns(harmless, run);
        this.transaction(() => writes.forEach(run));
        return bytesIn(writes).forEach(freeChunk);
      }
      if (!this.writer || this.writer.hasEnded) this.writer = new Writer(this.file, DURABILITY);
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
    this.database.run(PUT_WRAPPER_SET, hash, stringifyJson(data));
    return hash;
  }

  wrapperSet(hash: string): Json {
    const json = this.database.value<string>("SELECT json FROM wrapper_sets WHERE hash = ?", hash);
    if (json !== undefined) return parseJson(json);
    throw notFound(`No stored wrapper set has the hash ${show(hash)}.`);
  }

  putCurriculum(name: string, definition: Json): void {
    this.database.run(PUT_CURRICULUM, name, stringifyJson(definition));
  }

  curriculum(name: string): Json | undefined {
    const sql = "SELECT definition FROM curricula WHERE name = ?";
    return parsed(this.database.value(sql, name));
  }

  curricula(): { name: string; environment: string; epoch: number }[] {
    return this.database.rows(`
      SELECT name, definition ->> '$.env.id' AS environment, max(number) AS epoch
      FROM curricula JOIN epochs ON curriculum = name GROUP BY name ORDER BY name`);
  }

  epochWithKey(curriculum: string, key: string): EpochRow | undefined {
    const sql = "SELECT number FROM epoch_keys WHERE curriculum = ? AND key = ?";
    const number = this.database.value<number>(sql, curriculum, key);
    return number === undefined ? undefined : this.epoch(curriculum, number);
  }

  /** The latest epoch, unless a number is given. */
  epoch(curriculum: string, number?: number): EpochRow | undefined {
    const latest = "SELECT max(number) FROM epochs WHERE curriculum = ?";
    const sql = `SELECT number, origin, lessons, memory, report FROM epochs
      WHERE curriculum = ? AND number = coalesce(?, (${latest}))`;
    const [row] = this.database.rows<EpochRow>(sql, curriculum, number ?? null, curriculum);
    return row && { ...withParsedJson(row), memory: parseJson(String(row.memory)) };
  }

  /** The latest epoch that the rigger started, up to this one. */
  latestRound(curriculum: string, upTo: number): number | undefined {
    const sql = `SELECT number FROM epochs WHERE curriculum = ? AND number <= ? AND origin = 'rigger'
      ORDER BY number DESC LIMIT 1`;
    return this.database.value(sql, curriculum, upTo);
  }

  /** When an epoch started, and by which kind of call. */
  epochStart(curriculum: string, number: number) {
    const sql = `SELECT origin, started_at AS startedAt FROM epochs
      WHERE curriculum = ? AND number = ?`;
    return this.database.rows<Pick<PastEpoch, "origin" | "startedAt">>(sql, curriculum, number)[0];
  }

  /** Some keys of a round's report, whose candidates may be large. A key that it lacks is left out. */
  partsOfReport(curriculum: string, number: number, keys: readonly string[]): Json | undefined {
    const sql = `SELECT (SELECT json_group_object(key, json(value)) FROM json_each(report)
        WHERE key IN (SELECT value FROM json_each(?)))
      FROM epochs WHERE curriculum = ? AND number = ? AND report IS NOT NULL`;
    return parsed(this.database.value(sql, JSON.stringify(keys), curriculum, number));
  }

  /** An epoch without the designer's memory, which may be large. */
  pastEpoch(curriculum: string, number: number): PastEpoch | undefined {
    const sql = `SELECT number, origin, started_at AS startedAt, lessons, report FROM epochs
      WHERE curriculum = ? AND number = ?`;
    return this.database.rows<PastEpoch>(sql, curriculum, number).map(withParsedJson)[0];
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
    const { traces, database } = this;
    const pruneSamples = () => {
      if (traces.oldestKept !== undefined) this.episodes.deleteSamplesBefore(traces.oldestKept);
    };
    this.unlessUnwritable(() =>
      this.transaction(() => {
        for (const write of traces.pruningWrites()) database.run(...write);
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
      this.database.run("VACUUM INTO ?", file);
      const copy = new Store(file);
      copy.migrate();
      copy.afterClosing = remove;
      copy.isCopy = true;
      return copy;
    } catch (error) {
      remove();
      throw error;
    } finally {
      this.database.close();
    }
  }

  private version(): number {
    return Number(this.database.value("PRAGMA user_version"));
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
    return unavailable(`${problem}: ${whyStoreFailed(error)}`);
  }
}

function parsed(json: Json | undefined): Json | undefined {
  return typeof json === "string" ? parseJson(json) : undefined;
}

function withParsedJson<Row extends Pick<EpochRow, "lessons" | "report">>(row: Row): Row {
  return { ...row, lessons: parsed(row.lessons), report: parsed(row.report) };
}
