import type { Sql } from "./sql.js";

/** The trainer's episodes that a curriculum's next round will read, as batches of JSON text. */
export class TrainingEpisodes {
  constructor(private readonly sql: Sql) {}

  /** Oldest first. */
  load(curriculum: string): string[] {
    const sql = "SELECT json FROM training_episodes WHERE curriculum = ? ORDER BY number";
    return this.sql.rows<{ json: string }>(sql, curriculum).map(({ json }) => json);
  }

  append(curriculum: string, batch: string): void {
    this.sql.run("INSERT INTO training_episodes VALUES (NULL, ?, ?)", curriculum, batch);
  }

  clear(curriculum: string): void {
    this.sql.run("DELETE FROM training_episodes WHERE curriculum = ?", curriculum);
  }
}
