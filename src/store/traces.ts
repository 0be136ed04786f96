import { createHash } from "node:crypto";
import { notFound } from "../core/errors.js";
import { MEGABYTE } from "../core/input/limits.js";
import {
  isObject,
  type Json,
  jsonChunks,
  parseJson,
  show,
  stringifyInTurns,
} from "../core/json.js";
import { eachInTurns } from "../util/turns.js";
import { type EpisodeFacts, episodeWrite } from "./episodes.js";
import type { Sql } from "./sql.js";
import type { Write } from "./writer.js";

/** Traces beyond either bound are deleted, oldest first. With neither, all are kept. */
export interface Retention {
  readonly days?: number | undefined;
  readonly megabytes?: number | undefined;
}

export interface NewTrace {
  /** Without its large arrays. */
  readonly data: Json;
  /** By hash. The store takes their bytes away, so that they are never in memory twice. */
  readonly arrays?: Readonly<Record<string, Uint8Array>> | undefined;
  /** With these, it is listed among the episodes. */
  readonly facts?: EpisodeFacts | undefined;
}

const DAY_MS = 86_400_000;
/** Measuring the traces reads a row of each, so it waits until this share of the bound is new. */
const PRUNE_SHARE = 0.05;
/** Other writes wait for a transaction, so a large trace is written in several. */
const TRANSACTION_BYTES = 4 * MEGABYTE;

const PUT_TRACE = `INSERT INTO traces VALUES (?, ?, ?)
  ON CONFLICT DO UPDATE SET recorded_at = excluded.recorded_at`;
const PUT_ARRAY = "INSERT OR IGNORE INTO trace_arrays VALUES (?, ?, ?)";
const UNFINISHED = "trace_arrays WHERE trace NOT IN (SELECT id FROM traces)";

/** The recorded traces. A trace's arrays are written first, so one that can be found is whole. */
export class Traces {
  private bytesSincePruning = 0;
  /** An equal, older trace has the same arrays, which must not be pruned in mid-write. */
  private readonly writing = new Set<readonly string[]>();

  constructor(
    private readonly sql: Sql,
    private readonly commit: (writes: readonly Write[]) => Promise<void>,
    private readonly retention: Retention,
  ) {}

  /** Returns the traces' ids, which are hashes of their content. It holds up no stream. */
  async put(traces: readonly NewTrace[]): Promise<string[]> {
    // Before the new ones go in, so that an id that was just handed out can be read.
    const { megabytes = Infinity } = this.retention;
    if (this.bytesSincePruning > megabytes * MEGABYTE * PRUNE_SHARE)
      await this.commit(this.pruningWrites());
    const ids: string[] = [];
    let [batch, batchBytes]: [Write[], number] = [[], 0];
    const add = async (writes: readonly Write[], bytes: number) => {
      batch.push(...writes);
      batchBytes += bytes;
      this.bytesSincePruning += bytes;
      if (batchBytes < TRANSACTION_BYTES) return;
      await this.commit(batch);
      [batch, batchBytes] = [[], 0];
    };
    this.writing.add(ids);
    try {
      for (const { data, arrays = {}, facts } of traces) {
        const id = await idOf(data);
        ids.push(id);
        for (const [hash, bytes] of Object.entries(arrays))
          await add([[PUT_ARRAY, id, hash, bytes]], bytes.length);
        const json = await stringifyInTurns(data);
        const listing = facts ? [episodeWrite(id, facts)] : [];
        const row: Write = [PUT_TRACE, id, new Date().toISOString(), json];
        await add([row, ...listing], Buffer.byteLength(json));
      }
      if (batch.length > 0) await this.commit(batch);
    } finally {
      this.writing.delete(ids);
    }
    return ids;
  }

  /** The trace as JSON, without its large arrays. */
  text(id: string): string {
    const json = this.sql.value<string>("SELECT json FROM traces WHERE id = ?", id);
    if (json !== undefined) return json;
    throw notFound(`No stored trace has the id ${show(id)}.`);
  }

  has(id: string): boolean {
    return this.sql.rows("SELECT 1 FROM traces WHERE id = ?", id).length > 0;
  }

  get(id: string): Json {
    return parseJson(this.text(id));
  }

  /** The trace's arrays whose hashes come after this one, in order. Each is read when it is asked for. */
  *arrays(id: string, after = ""): Generator<[hash: string, bytes: Uint8Array]> {
    const sql =
      "SELECT hash, bytes FROM trace_arrays WHERE trace = ? AND hash > ? ORDER BY hash LIMIT 1";
    const next = (hash: string) =>
      this.sql.rows<{ hash: string; bytes: ArrayBuffer }>(sql, id, hash)[0];
    for (let row = next(after); row; row = next(row.hash))
      yield [row.hash, new Uint8Array(row.bytes)];
  }

  array(id: string, hash: string): Uint8Array | undefined {
    const sql = "SELECT bytes FROM trace_arrays WHERE trace = ? AND hash = ?";
    const bytes = this.sql.value<ArrayBuffer>(sql, id, hash);
    return bytes && new Uint8Array(bytes);
  }

  /** Adds its `arrays` to a trace that was read from here. */
  withArrays(id: string, trace: Json): Json {
    const arrays = [...this.arrays(id)];
    if (arrays.length === 0 || !isObject(trace)) return trace;
    return { ...trace, arrays: Object.fromEntries(arrays) as object as Json };
  }

  /** Deletes the arrays of any trace whose writing was cut short. None may be under way. */
  deleteUnfinished(): void {
    const isAny = this.sql.rows(`SELECT 1 FROM ${UNFINISHED} LIMIT 1`).length > 0;
    if (isAny) this.sql.run(`DELETE FROM ${UNFINISHED}`);
  }

  /** The time before which nothing is kept, if there is one. */
  get oldestKept(): string | undefined {
    const { days } = this.retention;
    if (days === undefined) return undefined;
    return new Date(Math.max(0, Date.now() - days * DAY_MS)).toISOString();
  }

  /** The writes that apply the retention. */
  pruningWrites(): Write[] {
    this.bytesSincePruning = 0;
    const [{ megabytes }, { oldestKept }] = [this.retention, this];
    const busy = JSON.stringify([...this.writing].flat());
    const remove = "DELETE FROM traces WHERE id NOT IN (SELECT value FROM json_each(?)) AND";
    const writes: Write[] = [];
    if (oldestKept !== undefined) writes.push([`${remove} recorded_at < ?`, busy, oldestKept]);
    if (megabytes === undefined) return writes;
    const size =
      "octet_length(json) + (SELECT total(length(bytes)) FROM trace_arrays WHERE trace = id)";
    const newestFirst = "ORDER BY recorded_at DESC, rowid DESC";
    const totals = `SELECT rowid, sum(${size}) OVER (${newestFirst}) AS total FROM traces`;
    const beyond = `rowid IN (SELECT rowid FROM (${totals}) WHERE total > ?)`;
    return [...writes, [`${remove} ${beyond}`, busy, megabytes * MEGABYTE]];
  }
}

/** What `contentHash` gives. */
async function idOf(data: Json): Promise<string> {
  const hash = createHash("sha256");
  await eachInTurns(jsonChunks(data, true), (chunk) => hash.update(chunk));
  return hash.digest("hex").slice(0, 16);
}
