import type { Sql } from "./sql.js";

/** The `task` of the tally that counts every task's episodes. */
export const ALL_TASKS = "";

/** The trainer's episodes, by the epoch in which they started. */
export interface EpisodeTally {
  readonly epoch: number;
  readonly task: string;
  /** Under a lesson's wrappers, and not just the curriculum's. For all tasks, also on a task that a lesson named. */
  readonly isWrapped: boolean;
  /** Those that ended, without the faults. */
  episodes: number;
  wins: number;
  /** Those that met a verifier. While there are none, the others are not known to be losses. */
  judged: number;
  faults: number;
  steps: number;
  replayed: number;
}

const COUNTS = ["episodes", "wins", "judged", "faults", "steps", "replayed"] as const;

const ADD = `INSERT INTO tallies VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET
  ${COUNTS.map((name) => `${name} = ${name} + excluded.${name}`).join(", ")}`;

export class Tallies {
  constructor(private readonly sql: Sql) {}

  add(curriculum: string, tally: EpisodeTally): void {
    const counts = COUNTS.map((name) => tally[name]);
    this.sql.run(ADD, curriculum, tally.epoch, tally.task, Number(tally.isWrapped), ...counts);
  }

  /** Each epoch's tallies of all tasks, oldest first. */
  totals(curriculum: string): EpisodeTally[] {
    return this.where(`curriculum = ? AND task = '${ALL_TASKS}' ORDER BY epoch`, curriculum);
  }

  /** Of all epochs, replayed ones included. */
  steps(curriculum: string): number {
    const sql = `SELECT total(steps + replayed) FROM tallies WHERE curriculum = ? AND task = '${ALL_TASKS}'`;
    return Number(this.sql.value(sql, curriculum));
  }

  byTask(curriculum: string, epoch: number): EpisodeTally[] {
    return this.where(`curriculum = ? AND epoch = ? AND task != '${ALL_TASKS}'`, curriculum, epoch);
  }

  /** The tasks that have a tally of their own in any epoch. */
  tasks(curriculum: string): string[] {
    const sql = `SELECT json_group_array(DISTINCT task) FROM tallies WHERE curriculum = ? AND task != '${ALL_TASKS}'`;
    return JSON.parse(String(this.sql.value(sql, curriculum)));
  }

  private where(condition: string, ...values: (string | number)[]): EpisodeTally[] {
    // One text is several times quicker to fetch than many rows.
    const fields = ["epoch", "task", ...COUNTS].map((name) => `'${name}', ${name}`);
    const tally = `json_object(${fields}, 'isWrapped', json(iif(wrapped, 'true', 'false')))`;
    const sql = `SELECT json_group_array(${tally}) FROM (SELECT * FROM tallies WHERE ${condition})`;
    return JSON.parse(String(this.sql.value(sql, ...values)));
  }
}
