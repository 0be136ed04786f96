import { createHash } from "node:crypto";
import { gunzipSync, gzipSync } from "node:zlib";
import { notFound } from "../core/errors.js";
import { MEGABYTE } from "../core/input/limits.js";
import { type Json, parseJson, show, stringifyJson } from "../core/json.js";
import type { Sql, SqlValue } from "./sql.js";
import type { Write } from "./writer.js";

export const EPISODE_SOURCES = ["recorded", "training", "observe", "validate", "held_out"] as const;
/** In the order of the protocol's numbers. */
export const OUTCOMES = ["unknown", "failure", "success", "fault"] as const;

/** What is known of an episode without reading its trace. */
export type EpisodeFacts = {
  /** `recorded` was asked for. The others are samples, but for `held_out`, which may be either. */
  readonly source: (typeof EPISODE_SOURCES)[number];
  readonly environment: string;
  readonly curriculum: string | null;
  readonly epoch: number | null;
  /** The task's id, or such as "seed 7". */
  readonly task: string;
  readonly wrapperSet: string | null;
  readonly outcome: (typeof OUTCOMES)[number];
  readonly steps: number;
  readonly envReturn: number | null;
};

export type StoredEpisode = EpisodeFacts & {
  /** It rises with each episode that is stored. */
  readonly number: number;
  readonly id: string;
  readonly recordedAt: string;
};

export interface EpisodeQuery {
  readonly id?: string | undefined;
  readonly curriculum?: string | undefined;
  readonly epoch?: number | undefined;
  readonly task?: string | undefined;
  readonly wrapperSet?: string | undefined;
  readonly source?: EpisodeFacts["source"] | undefined;
  readonly notSource?: EpisodeFacts["source"] | undefined;
  readonly outcome?: EpisodeFacts["outcome"] | undefined;
  /** Only those with a lower number. */
  readonly before?: number | undefined;
}

const CONDITIONS: Record<keyof EpisodeQuery, string> = {
  id: "id = ?",
  curriculum: "curriculum = ?",
  epoch: "epoch = ?",
  task: "task = ?",
  wrapperSet: "wrapper_set = ?",
  source: "source = ?",
  notSource: "source != ?",
  outcome: "outcome = ?",
  before: "number < ?",
};

const COLUMNS = `number, id, recorded_at AS recordedAt, source, environment, curriculum, epoch, task,
  wrapper_set AS wrapperSet, outcome, steps, env_return AS envReturn`;

/** Samples beyond this are deleted, oldest first, a tenth at a time. */
const MAX_SAMPLE_BYTES = 64 * MEGABYTE;
/** Its row and its entries in the indexes. */
const BYTES_BESIDE_SAMPLE = 300;

const PAGE = 1000;

export interface Sample {
  readonly facts: EpisodeFacts;
  readonly gzip: Buffer;
}

export function packSample(facts: EpisodeFacts, trace: Json): Sample {
  return { facts, gzip: gzipSync(stringifyJson(trace), { level: 1 }) };
}

/** Lists an episode whose trace or sample has this id. */
export function episodeWrite(id: string, facts: EpisodeFacts): Write {
  const { source, environment, curriculum, epoch, task, wrapperSet, outcome, steps } = facts;
  return [
    "INSERT OR REPLACE INTO episodes VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
    ...[id, new Date().toISOString(), source, environment, curriculum, epoch, task, wrapperSet],
    ...[outcome, steps, Number.isFinite(facts.envReturn) ? facts.envReturn : null],
  ];
}

/** Lists the recorded traces, and keeps the samples of other episodes. */
export class EpisodeStore {
  private sampleBytes: number | undefined;

  constructor(private readonly sql: Sql) {}

  add(id: string, facts: EpisodeFacts): void {
    this.sql.run(...episodeWrite(id, facts));
  }

  addSample({ facts, gzip }: Sample): void {
    const id = createHash("sha256")
      .update(stringifyJson(facts))
      .update(gzip)
      .digest("hex")
      .slice(0, 16);
    this.sampleBytes =
      (this.sampleBytes ?? this.measureSamples()) + gzip.length + BYTES_BESIDE_SAMPLE;
    this.sql.run("INSERT OR REPLACE INTO samples VALUES (?, ?)", id, gzip);
    this.add(id, facts);
    if (this.sampleBytes <= MAX_SAMPLE_BYTES) return;
    const oldest =
      "SELECT rowid FROM samples ORDER BY rowid LIMIT (SELECT count(*) / 10 + 1 FROM samples)";
    this.sql.run(`DELETE FROM samples WHERE rowid IN (${oldest})`);
    this.sampleBytes = undefined;
  }

  deleteSamplesBefore(time: string): void {
    this.sql.run(
      "DELETE FROM samples WHERE (SELECT recorded_at FROM episodes WHERE id = samples.id) < ?",
      time,
    );
    this.sampleBytes = undefined;
  }

  /** Newest first. */
  list(query: EpisodeQuery, limit: number): StoredEpisode[] {
    const [where, values] = whereOf(query);
    const chosen = `SELECT number FROM ${tableFor(query)} ${where} ORDER BY number DESC LIMIT ?`;
    const sql = `SELECT ${COLUMNS} FROM episodes WHERE number IN (${chosen}) ORDER BY number DESC`;
    return this.sql.rows(sql, ...values, limit);
  }

  /** Oldest first, a page at a time. Those that are stored meanwhile are left out. */
  *each(query: EpisodeQuery): Generator<StoredEpisode> {
    const before = (this.list(query, 1)[0]?.number ?? 0) + 1;
    const [where, values] = whereOf({ ...query, before });
    // With the index by epoch, each page would sort all of a curriculum's episodes.
    const sql = `SELECT ${COLUMNS} FROM episodes NOT INDEXED ${where} AND number > ? ORDER BY number LIMIT ${PAGE}`;
    for (let last: number | undefined = 0; last !== undefined; ) {
      const page: StoredEpisode[] = this.sql.rows(sql, ...values, last);
      yield* page;
      last = page[PAGE - 1]?.number;
    }
  }

  count(query: EpisodeQuery): number {
    const [where, values] = whereOf(query);
    return Number(this.sql.value(`SELECT count(*) FROM ${tableFor(query)} ${where}`, ...values));
  }

  get(id: string): StoredEpisode {
    const [episode] = this.list({ id }, 1);
    if (episode) return episode;
    throw notFound(`No stored episode has the id ${show(id)}.`);
  }

  /**
   * A recorded trace or a sample's, or undefined if its text is longer than `maxBytes`. A sample has
   * no infos, may stop before its episode did, and names a large observation by its hash. A
   * recorded trace comes without its `arrays`.
   */
  trace(id: string, maxBytes = Number.MAX_SAFE_INTEGER): Json | undefined {
    const sample = this.sql.value<ArrayBuffer>("SELECT gzip FROM samples WHERE id = ?", id);
    if (sample) return parseJson(gunzipSync(sample).toString());
    const sql = "SELECT json FROM traces WHERE id = ? AND octet_length(json) <= ?";
    const recorded = this.sql.value<string>(sql, id, maxBytes);
    return recorded && parseJson(recorded);
  }

  private measureSamples(): number {
    const sql = "SELECT total(length(gzip) + ?) FROM samples";
    return Number(this.sql.value(sql, BYTES_BESIDE_SAMPLE));
  }
}

/** The table's pages lie scattered among the traces', so reading them all from a cold disk takes seconds. */
function tableFor(query: EpisodeQuery): string {
  const { id, curriculum, epoch, task, wrapperSet, outcome, source } = query;
  const by = (index: string) => `episodes INDEXED BY episodes_by_${index}`;
  if (id !== undefined) return "episodes";
  if (task !== undefined) return by("task");
  if (curriculum !== undefined && epoch !== undefined) return by("epoch");
  if (wrapperSet !== undefined) return by("set");
  if (outcome !== undefined) return by("outcome");
  return (curriculum ?? epoch ?? source) === undefined ? "episodes" : by("epoch");
}

function whereOf(query: EpisodeQuery): [sql: string, values: SqlValue[]] {
  const keys = (Object.keys(CONDITIONS) as (keyof EpisodeQuery)[]).filter(
    (key) => query[key] !== undefined,
  );
  const sql = keys.length > 0 ? `WHERE ${keys.map((key) => CONDITIONS[key]).join(" AND ")}` : "";
  return [sql, keys.map((key) => query[key] ?? null)];
}
