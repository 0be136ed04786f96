import { type Json, parseJson, stringifyJson } from "../core/json.js";
import type { Sql } from "./sql.js";

/** How far a curriculum's training had come when its policy was measured. */
export interface TrainingProgress {
  /** Replayed steps and those of running episodes included. */
  readonly trainerSteps: number;
  readonly seconds: number;
}

/** One call of `curriculum.evaluate`. */
export interface EvaluationRow extends TrainingProgress {
  readonly epoch: number;
  readonly evaluatedAt: string;
  readonly results: Json;
}

/** What a round had spent when it failed or was cancelled. */
export interface FailedRound {
  /** The epoch that it did not end. */
  readonly epoch: number;
  /** On the curriculum's clock. */
  readonly seconds: number;
  readonly steps: number;
  readonly tokens: number;
  /** Null if a model without prices was called. */
  readonly money: number | null;
}

const PROGRESS = "trainer_steps AS trainerSteps, seconds";

/** A curriculum's evaluations, and where they and its rounds lie on its learning curve. */
export class Measurements {
  constructor(private readonly sql: Sql) {}

  addEvaluation(curriculum: string, row: EvaluationRow): void {
    const { epoch, evaluatedAt, trainerSteps, seconds, results } = row;
    const values = [curriculum, epoch, evaluatedAt, trainerSteps, seconds, stringifyJson(results)];
    this.sql.run("INSERT INTO evaluations VALUES (NULL, ?, ?, ?, ?, ?, ?)", ...values);
  }

  /** Oldest first. The results on each lesson are most of a row, so they come only if asked for. */
  evaluations(curriculum: string, { withLessons = false } = {}): EvaluationRow[] {
    const results = withLessons ? "json" : "json_set(json, '$.lessons', json_array())";
    const sql = `SELECT epoch, evaluated_at AS evaluatedAt, ${PROGRESS}, ${results} AS results
      FROM evaluations WHERE curriculum = ? ORDER BY number`;
    return this.sql
      .rows<EvaluationRow>(sql, curriculum)
      .map((row) => ({ ...row, results: parseJson(String(row.results)) }));
  }

  /** `epoch` is the one that the round started. */
  addRound(curriculum: string, epoch: number, { trainerSteps, seconds }: TrainingProgress): void {
    const sql = "INSERT OR REPLACE INTO round_progress VALUES (?, ?, ?, ?)";
    this.sql.run(sql, curriculum, epoch, trainerSteps, seconds);
  }

  /** By epoch. Rounds from before version 7 of the store have none. */
  rounds(curriculum: string): Map<number, TrainingProgress> {
    const sql = `SELECT epoch, ${PROGRESS} FROM round_progress WHERE curriculum = ?`;
    const rows = this.sql.rows<TrainingProgress & { epoch: number }>(sql, curriculum);
    return new Map(rows.map(({ epoch, ...progress }) => [epoch, progress]));
  }

  addFailedRound(curriculum: string, { epoch, seconds, steps, tokens, money }: FailedRound): void {
    const sql = "INSERT INTO failed_rounds VALUES (?, ?, ?, ?, ?, ?)";
    this.sql.run(sql, curriculum, epoch, seconds, steps, tokens, money);
  }

  failedRounds(curriculum: string): FailedRound[] {
    const sql =
      "SELECT epoch, seconds, steps, tokens, money FROM failed_rounds WHERE curriculum = ?";
    return this.sql.rows(sql, curriculum);
  }

  clock(curriculum: string): number {
    return this.sql.value("SELECT seconds FROM clocks WHERE curriculum = ?", curriculum) ?? 0;
  }

  setClock(curriculum: string, seconds: number): void {
    this.sql.run("INSERT OR REPLACE INTO clocks VALUES (?, ?)", curriculum, seconds);
  }
}
