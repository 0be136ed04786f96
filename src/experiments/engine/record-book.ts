// A run's records. They follow from the journal, so each file is written whole and is never torn.

import { statSync } from "node:fs";
import { join } from "node:path";
import { tryOrUndefined } from "../../core/errors.js";
import { contentHash } from "../../core/json.js";
import { writeWhole } from "../../store/files.js";
import { RECORDS_FILE } from "../records/read.js";
import { RECORDS_FORMAT, type RecordRow, type TaskRow } from "../records/rows.js";
import type { RunContext } from "./run-context.js";

/** Where in the schedule a row belongs. */
export type RecordPlace = Pick<TaskRow, keyof typeof NOWHERE>;

export const NOWHERE = {
  evaluation_point_id: null,
  agent_checkpoint_id: null,
  baseline_role: null,
  train_batch_index: 0,
  update_repeat_index: null,
  num_updates_per_batch: null,
  global_update_index: null,
  num_train_tasks_seen: 0,
};

export const CHECKPOINTS_FILE = "agent_checkpoints.jsonl";
export type Checkpoint = { readonly checkpoint_id: string; readonly snapshot: string };

const MIN_PAUSE_MS = 2000;
/** Writing takes at most about one part in this of a run's time. */
const PAUSE_FACTOR = 20;

export function jsonLines(items: readonly object[]): string {
  const plain = (_: string, value: unknown) => (typeof value === "bigint" ? String(value) : value);
  return items.map((item) => `${JSON.stringify(item, plain)}\n`).join("");
}

export class RecordBook {
  readonly rows: RecordRow[] = [];
  readonly points: object[] = [];
  readonly checkpoints: Checkpoint[] = [];
  updates = 0;
  /** The fields that every row of the run has alike. */
  readonly common;
  private nextSave = performance.now() + MIN_PAUSE_MS;
  private timer: NodeJS.Timeout | undefined;

  constructor(private readonly run: RunContext) {
    const { experiment, method, tasks, plan, modelName, id } = run;
    const { train_filter: mix, batch_size, gate, rigger } = method;
    // A plan's file may list its views in any order.
    const primary = [...Object.keys(run.config.views ?? {}), "id_test"].find((name) =>
      Object.hasOwn(plan.views.final, name),
    );
    this.common = {
      format: RECORDS_FORMAT,
      run_id: `${experiment}-${id}-${contentHash(plan as never)}`,
      experiment_id: experiment,
      split_id: tasks.splitId,
      agent_id: method.agent.use,
      method: method.updater.use,
      model: modelName,
      arm: method.arm,
      factors: {
        batch_size: method.plan ? (plan.train_batches[0]?.length ?? 0) : batch_size,
        ...(mix && { mix: jsonLines([mix]).trim() }),
        ...(gate && { gate: gate.keep }),
        ...(rigger && { rigged: true }),
      },
      ...(primary && { primary_view: primary }),
    } as const;
  }

  add(rows: readonly RecordRow[]): void {
    for (const row of rows) this.rows.push(row);
    this.updates += rows.filter(({ mode }) => mode === "update").length;
    this.warnOfUnpriced(rows);
    this.saveSoon();
  }

  /** The next rows may be hours away, so those that come during a pause are saved at its end. */
  private saveSoon(): void {
    const began = performance.now();
    if (began < this.nextSave) {
      clearTimeout(this.timer);
      // A write that fails here fails again, and stops the run, at the next rows.
      const save = () => tryOrUndefined(() => this.saveSoon());
      this.timer = setTimeout(save, this.nextSave - began).unref();
      return;
    }
    this.save();
    const now = performance.now();
    this.nextSave = now + Math.max(MIN_PAUSE_MS, PAUSE_FACTOR * (now - began));
  }

  private warnOfUnpriced(rows: readonly RecordRow[]): void {
    const { budget, train_budget, name } = this.run.method;
    if ((budget?.cost ?? train_budget?.cost) === undefined) return;
    if (rows.some(({ cost }) => cost.total_tokens && cost.cost_usd === undefined))
      this.run.warn(
        `${name} has used a model with no price, so its cost limit does not count those tokens. Set the model's prices.`,
      );
  }

  /** A resumed run that has not yet caught up leaves the files as they are. */
  save(isFinished = false): void {
    clearTimeout(this.timer);
    const path = (name: string) => join(this.run.folder, "records", name);
    const all = jsonLines(this.rows);
    const before = statSync(path(RECORDS_FILE), { throwIfNoEntry: false })?.size ?? 0;
    if (!isFinished && Buffer.byteLength(all) <= before) return;
    const episodes = this.rows.filter(({ mode }) => mode !== "update");
    const updates = this.rows.filter(({ mode }) => mode === "update");
    writeWhole(path("task_results.jsonl"), jsonLines(episodes));
    writeWhole(path("agent_updates.jsonl"), jsonLines(updates));
    writeWhole(path("evaluation_points.jsonl"), jsonLines(this.points));
    writeWhole(path(CHECKPOINTS_FILE), jsonLines(this.checkpoints));
    writeWhole(path(RECORDS_FILE), all);
  }
}
