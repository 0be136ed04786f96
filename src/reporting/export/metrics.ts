// The figures that the dashboard draws: an epoch a row, or a snapshot on a view. A fault is a loss in every rate.

import type { JsonObject } from "../../core/json.js";
import { seriesOf } from "../../experiments/metrics/series.js";
import { valuesOf } from "../../experiments/metrics/values.js";
import type { Store } from "../../store/store.js";
import type { Monitor } from "../../util/progress.js";
import type { Rate } from "../api/common.js";
import type { EpochSummary } from "../api/curriculum.js";
import { CurriculumViews } from "../views/curricula.js";
import { recordsOf } from "./episodes.js";
import type { RunRecords } from "./sources.js";

export async function* epochRows(store: Store, names: readonly string[], monitor: Monitor) {
  const views = new CurriculumViews(store);
  for (const [done, curriculum] of names.entries()) {
    monitor.show({ name: "export", done, total: names.length, unit: "table" });
    for (const epoch of (await views.view(curriculum)).epochs)
      yield { curriculum, ...epochCells(epoch) };
  }
}

function epochCells(summary: EpochSummary): JsonObject {
  const { epoch, origin, startedAt, lessons, faults, spent } = summary;
  return {
    epoch,
    origin,
    started_at: startedAt,
    lessons,
    ...rateCells("training", summary.training),
    training_faults: faults,
    ...rateCells("training_plain", summary.trainingPlain),
    training_plain_faults: summary.trainingPlain?.faults ?? null,
    ...rateCells("unaided", summary.observed),
    unaided_faults: summary.observed?.faults ?? null,
    ...rateCells("held_out", summary.heldOut),
    held_out_faults: summary.heldOutFaults,
    trainer_steps: spent.trainerSteps,
    replayed_steps: spent.replayedSteps,
    rigger_steps: spent.riggerSteps,
    tokens: spent.tokens,
    cost: spent.money,
  };
}

function rateCells(name: string, rate: Rate | null): JsonObject {
  return {
    [`${name}_episodes`]: rate?.episodes ?? null,
    [`${name}_success_rate`]: rate?.rate ?? null,
    ...boundCells(name, rate?.interval),
  };
}

function boundCells(name: string, interval: readonly number[] | null | undefined): JsonObject {
  return { [`${name}_low`]: interval?.[0] ?? null, [`${name}_high`]: interval?.[1] ?? null };
}

export async function* snapshotRows(runs: readonly RunRecords[], monitor: Monitor) {
  for await (const { run, rows } of recordsOf(runs, monitor)) {
    for (const { view, sittings } of seriesOf(rows)) {
      for (const { success_interval, score_interval, runs: _, ...values } of sittings.map(
        valuesOf,
      )) {
        const bounds = {
          ...boundCells("success", success_interval),
          ...boundCells("score", score_interval),
        };
        yield { run, view, ...values, ...bounds };
      }
    }
  }
}
