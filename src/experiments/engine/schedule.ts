// One run, from A_0 to the final views. Given the journal, it always takes the same course.

import type { Tool } from "../../core/spaces.js";
import type { Updater } from "../adapters.js";
import { bestValidation, valuesOf } from "../metrics/values.js";
import { comparePaired, type PairedComparison } from "../records/compare.js";
import { type TaskRow, UPDATE_VIEW, VALIDATION_VIEW } from "../records/rows.js";
import type { EpisodeRunner } from "./episodes.js";
import { judgeUpdate } from "./gate.js";
import { NOWHERE, type RecordBook, type RecordPlace } from "./record-book.js";
import type { Rigging, RiggingRound } from "./rigging.js";
import type { RunContext } from "./run-context.js";
import { addCosts, TrainBudget } from "./spending.js";
import { propose } from "./update.js";
import type { TaskView, ViewRunner } from "./views.js";

export interface Parts {
  readonly updater: Updater;
  readonly attempts: number;
  readonly tools: readonly Tool[] | undefined;
  readonly episodes: EpisodeRunner;
  readonly views: ViewRunner;
  readonly book: RecordBook;
  readonly rigging: Rigging | undefined;
}

export class Schedule {
  /** Updates made, and planned. */
  updates = 0;
  readonly total: number;
  private snapshot: string;
  private batch = 0;
  private tasksSeen = 0;
  private readonly seen = new Set<string>();
  private lastValidation: readonly TaskRow[] | undefined;
  private readonly budget: TrainBudget;

  constructor(
    private readonly run: RunContext,
    private readonly parts: Parts,
    private readonly initial: string,
  ) {
    this.snapshot = initial;
    this.total = run.plan.train_batches.length * run.method.updates_per_batch;
    this.budget = new TrainBudget(run.method.train_budget, parts.book.rows);
  }

  async follow(): Promise<void> {
    this.name("initial");
    await this.measure("E_0", { validates: true, replays: this.run.plan.views.replay });
    await this.train();
    this.name("final");
    await this.test();
  }

  private async train(): Promise<void> {
    const { config, method, plan } = this.run;
    const { episodes, rigging, attempts } = this.parts;
    const batches = plan.train_batches;
    const perEpoch = Math.ceil(batches.length / method.epochs);
    const planned = new Set(batches.flat());
    const isSpent = (ids: readonly string[] | undefined) =>
      ids === undefined || this.budget.refuses(ids.length * attempts);
    for (const [place, ids] of batches.entries()) {
      if (isSpent(ids)) break;
      this.batch = place + 1;
      const epoch = Math.floor(place / perEpoch);
      const isRigged = place % (method.rigger?.every ?? perEpoch) === 0;
      let round = isRigged
        ? await rigging?.round(this.batch, () => episodes.lend(this.snapshot))
        : undefined;
      for (let repeat = 1; ; repeat++) {
        await this.update(ids, epoch, repeat, round);
        round = undefined;
        if (repeat === method.updates_per_batch || isSpent(ids)) break;
        if (config.validate === "update")
          await this.measure(`E_${this.batch}.${repeat}`, { validates: true });
      }
      const endsEpoch = this.batch % perEpoch === 0;
      const isLast =
        isSpent(batches[place + 1]) || this.updates < this.batch * method.updates_per_batch;
      if (endsEpoch) this.name(`epoch_${String(epoch + 1).padStart(4, "0")}`);
      const isReplayed = isLast || this.batch % (config.replay?.every ?? perEpoch) === 0;
      const met = plan.views.replay.filter((id) => this.seen.has(id) || !planned.has(id));
      await this.measure(`E_${this.batch}`, {
        validates: endsEpoch || isLast || config.validate === "update",
        replays: isReplayed ? met : [],
      });
      if (isLast) break;
    }
    if (this.updates < this.total) {
      this.run.warn(
        `${method.name}: train_budget ended training after ${this.updates} of ${this.total} updates.`,
      );
    }
  }

  private async update(
    ids: readonly string[],
    epoch: number,
    repeat: number,
    round: RiggingRound | undefined,
  ): Promise<void> {
    const { run, seen, total, snapshot: before } = this;
    const { views, book, updater, attempts, rigging, tools } = this.parts;
    const { gate, updates_per_batch, name } = run.method;
    const index = ++this.updates;
    this.tasksSeen += ids.length;
    for (const id of ids) seen.add(id);
    const place = {
      ...this.place,
      update_repeat_index: repeat,
      num_updates_per_batch: updates_per_batch,
      global_update_index: index,
    };
    const rigged = rigging?.rigged ?? (() => undefined);
    const trajectories = await views.train(before, ids, { epoch, attempts, rigged }, place);
    const proposal = await propose(run, updater, {
      snapshot: before,
      trajectories,
      index,
      total,
      seen,
      tools,
      again: (snapshot, some, label) => views.again(snapshot, some, label, epoch, rigged),
    });
    const { snapshot: after, error, metrics = {}, episodes, cost } = proposal;
    run.snapshots.refuseMissing(after);
    if (error !== undefined)
      run.warn(`${name}: update ${index} failed, so the state stays as it was. ${error}`);
    const ruling =
      gate && after !== before
        ? await judgeUpdate(views, gate, run.plan.views.gate ?? [], { before, after, place })
        : undefined;
    if (ruling?.kept !== false) this.snapshot = after;
    const changed = this.snapshot !== before;
    const status =
      error !== undefined ? "error" : changed ? "updated" : ruling ? "rolled_back" : "unchanged";
    this.name(`update_${index}`);
    book.add([
      {
        ...book.common,
        ...place,
        key: `update/${index}`,
        snapshot: this.snapshot,
        view_name: UPDATE_VIEW,
        mode: "update",
        task_id: null,
        score: null,
        success: null,
        attributes: {},
        rewards: {},
        error: error ?? null,
        cost: addCosts(cost, round?.cost ?? {}),
        refs: {},
        update_summary: {
          type: "baseline_update",
          update_index: index,
          changed,
          status,
          num_records: trajectories.length,
          proposed_snapshot: after,
          episodes,
          metrics,
          gate: ruling,
          rigger: round?.summary,
        },
      },
    ]);
  }

  private async measure(
    point: string,
    { validates, replays = [] }: { validates: boolean; replays?: readonly string[] },
  ): Promise<void> {
    const ids = validates ? this.run.plan.views.update_validation : [];
    if (ids.length + replays.length === 0) return;
    this.name(point);
    const place = { ...this.place, evaluation_point_id: point, agent_checkpoint_id: point };
    const play = (view: TaskView) => this.parts.views.evaluate(this.snapshot, view, place);
    const validation = await play({ name: VALIDATION_VIEW, mode: "validation", ids });
    const replay = await play({ name: "replay", mode: "replay", ids: replays });
    const change =
      ids.length > 0 && this.lastValidation
        ? comparePaired(this.lastValidation, validation)
        : undefined;
    if (ids.length > 0) this.lastValidation = validation;
    const evaluations = Object.entries({ [VALIDATION_VIEW]: validation, replay })
      .filter(([, rows]) => rows.length > 0)
      .map(([view, rows]) => [view, scoreOf(view, rows)]);
    this.point(point, point === "E_0" ? "initial" : "intermediate", evaluations, change);
  }

  private async test(): Promise<void> {
    const { views, book } = this.parts;
    const { plan, config } = this.run;
    const best =
      config.select === "best_validation" ? bestValidation(book.rows)?.snapshot : undefined;
    const selected = best ?? this.snapshot;
    this.name("selected", selected);
    const place = { ...this.place, evaluation_point_id: "E_T" };
    const evaluations: unknown[][] = [];
    for (const [name, ids] of Object.entries(plan.views.final)) {
      const play = (snapshot: string, role: RecordPlace["baseline_role"], checkpoint: string) =>
        views.evaluate(
          snapshot,
          { name, ids, mode: role === "A_0" ? "final_baseline" : "final" },
          { ...place, baseline_role: role, agent_checkpoint_id: checkpoint },
        );
      const last = await play(this.snapshot, "A_T", "final");
      const first = await play(this.initial, "A_0", "initial");
      if (selected !== this.snapshot && selected !== this.initial)
        await play(selected, "A_best", "selected");
      const { score: baseline_score, num_tasks: num_baseline_tasks } = scoreOf(name, first);
      const gain_vs_A_0 = comparePaired(first, last).difference;
      const baseline = { baseline_score, num_baseline_tasks, gain_vs_A_0 };
      evaluations.push([name, { ...scoreOf(name, last), ...baseline }]);
    }
    this.point("E_T", "final", evaluations);
  }

  private get place(): RecordPlace {
    return { ...NOWHERE, train_batch_index: this.batch, num_train_tasks_seen: this.tasksSeen };
  }

  private name(checkpoint_id: string, snapshot = this.snapshot): void {
    this.parts.book.checkpoints.push({ checkpoint_id, snapshot });
  }

  private point(
    id: string,
    type: string,
    evaluations: unknown[][],
    change?: PairedComparison,
  ): void {
    const { book } = this.parts;
    book.points.push({
      evaluation_point_id: id,
      type,
      step: { train_batch_index: this.batch, num_train_tasks_seen: this.tasksSeen },
      agent_state: { agent_id: book.common.agent_id, snapshot: this.snapshot },
      evaluations: Object.fromEntries(evaluations),
      update_assessment: change
        ? { label: change.label, delta_prev: change.difference, interval: change.interval }
        : null,
    });
  }
}

function scoreOf(view: string, rows: readonly TaskRow[]) {
  const { mean_score: score, tasks, faults } = valuesOf({ name: view, rows });
  return { view_ref: view, score, num_tasks: tasks, num_faults: faults };
}
