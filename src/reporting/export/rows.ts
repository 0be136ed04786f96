// The rows of the tables: episodes, evaluations, and the figures that the dashboard draws. A fault is
// a loss with score 0, and an episode's `success` is null only if nothing judged it.

import { contentHash, type Json, type JsonObject } from "../../core/json.js";
import type { EvaluationFigures } from "../../curriculum/evaluate.js";
import { seriesOf } from "../../experiments/metrics/series.js";
import { valuesOf } from "../../experiments/metrics/values.js";
import { readRecords } from "../../experiments/records/read.js";
import { faultOf, isEpisode, type ReadRow, scoreOf } from "../../experiments/records/rows.js";
import type { Transcript } from "../../lanes/traces/atif.js";
import { parseTrace } from "../../lanes/traces/trace.js";
import type { EpisodeFacts, EpisodeQuery, StoredEpisode } from "../../store/episodes.js";
import type { Store } from "../../store/store.js";
import type { Monitor } from "../../util/progress.js";
import type { Rate } from "../views/api.js";
import { CurriculumViews, type EpochSummary } from "../views/curricula.js";
import type { ExportSource, RunRecords } from "./sources.js";
import type { Rows } from "./table.js";
import { readEpisodes } from "./trace-files.js";

interface Choice {
  readonly curriculum?: string | undefined;
  readonly traces?: boolean | undefined;
}

type Outcome = EpisodeFacts["outcome"];

export function episodeRows(source: ExportSource, choice: Choice, monitor: Monitor): Rows {
  if (source.kind === "store") return storedRows(source.store, choice, monitor);
  return source.kind === "runs" ? runRows(source.runs, monitor) : fileRows(source.paths, monitor);
}

/** The episodes that were recorded in full, in files or in a store. */
export function* transcripts(
  source: Exclude<ExportSource, { kind: "runs" }>,
  { curriculum }: Choice,
  monitor: Monitor,
): Generator<Transcript> {
  if (source.kind === "traces") return yield* filed(source.paths, monitor);
  for (const { id } of stored(source.store, { curriculum, source: "recorded" }, monitor)) {
    const trace = source.store.episodes.trace(id);
    if (trace !== undefined) yield parseTrace(trace);
  }
}

function filed(paths: readonly string[], monitor: Monitor) {
  return readEpisodes(paths, (done, total) =>
    monitor.show({ name: "export", done, total, unit: "file" }),
  );
}

function* stored(store: Store, query: EpisodeQuery, monitor: Monitor): Generator<StoredEpisode> {
  const total = store.episodes.count(query);
  let done = 0;
  for (const episode of store.episodes.each(query)) {
    monitor.show({ name: "export", done: done++, total, unit: "episode" });
    yield episode;
  }
}

function outcomeCells(outcome: Outcome) {
  return { outcome, success: outcome === "unknown" ? null : outcome === "success" };
}

function outcomeOf(fault: string | undefined, success: boolean | null | undefined): Outcome {
  if (fault !== undefined) return "fault";
  return success === true ? "success" : success === false ? "failure" : "unknown";
}

function* storedRows(store: Store, { curriculum, traces }: Choice, monitor: Monitor) {
  for (const episode of stored(store, { curriculum }, monitor)) {
    const [, seed] = /^seed (\d+)$/.exec(episode.task) ?? [];
    yield {
      id: episode.id,
      recorded_at: episode.recordedAt,
      source: episode.source,
      env: episode.environment,
      curriculum: episode.curriculum,
      epoch: episode.epoch,
      task: seed === undefined ? episode.task : null,
      seed: seed === undefined ? null : BigInt(seed),
      wrapper_set: episode.wrapperSet,
      ...outcomeCells(episode.outcome),
      steps: episode.steps,
      env_return: episode.envReturn,
      ...(traces && {
        trace: store.traces.withArrays(episode.id, store.episodes.trace(episode.id) ?? null),
      }),
    };
  }
}

function* fileRows(paths: readonly string[], monitor: Monitor): Generator<JsonObject> {
  for (const { env, task, seed, wrappers, steps, result } of filed(paths, monitor)) {
    const fault = steps.at(-1)?.fault;
    yield {
      env,
      task: task ?? null,
      seed,
      wrapper_set: contentHash(wrappers),
      ...outcomeCells(outcomeOf(fault, result?.success)),
      score: fault === undefined ? (result?.score ?? null) : 0,
      steps: steps.length,
      env_return: result?.env_return ?? null,
      fault: fault ?? null,
    };
  }
}

/** Each run's records, one run at a time. */
export async function* recordsOf(runs: readonly RunRecords[], monitor: Monitor) {
  for (const [done, { name, records }] of runs.entries()) {
    monitor.show({ name: "export", done, total: runs.length, unit: "run" });
    const { rows, warnings } = await readRecords(records);
    warnings.forEach(monitor.warn);
    yield { run: name, rows };
  }
}

async function* runRows(runs: readonly RunRecords[], monitor: Monitor): AsyncGenerator<JsonObject> {
  for await (const { run, rows } of recordsOf(runs, monitor)) {
    for (const row of rows) if (isEpisode(row)) yield { run, ...recordCells(row) };
  }
}

function recordCells(row: ReadRow): JsonObject {
  const fault = faultOf(row);
  const { seed } = row as { seed?: Json };
  return {
    view: row.view_name,
    mode: row.mode ?? null,
    point: row.evaluation_point_id ?? null,
    role: row.baseline_role ?? null,
    snapshot: row.snapshot ?? null,
    task: row.task_id ?? null,
    seed: /^\d+$/.test(String(seed)) ? BigInt(String(seed)) : null,
    attempt: typeof row.attempt === "number" ? row.attempt : null,
    ...outcomeCells(outcomeOf(fault, row.success)),
    score: scoreOf(row),
    steps: row.steps ?? null,
    tokens: row.cost?.total_tokens ?? null,
    cached: row.cached === true,
    fault: fault ?? null,
  };
}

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
    ...rateCells("evaluated", summary.evaluated),
    evaluated_faults: summary.evaluated?.faults ?? null,
    trainer_steps: spent.trainerSteps,
    replayed_steps: spent.replayedSteps,
    rigger_steps: spent.riggerSteps,
    tokens: spent.tokens,
    cost: spent.money,
  };
}

/** For each call of `curriculum.evaluate`, a row for the held-out tasks and one for each lesson. */
export async function* evaluationRows(store: Store, names: readonly string[], monitor: Monitor) {
  const views = new CurriculumViews(store);
  for (const [done, curriculum] of names.entries()) {
    monitor.show({ name: "export", done, total: names.length, unit: "table" });
    const { lastEpoch } = views.find(curriculum);
    const { evaluations } = await views.scores.of(curriculum, lastEpoch, { withLessons: true });
    for (const [evaluation, each] of evaluations.entries()) {
      const { epoch, evaluatedAt, policy = null, heldOut, lessons, after } = each;
      const about = { curriculum, evaluation, epoch, evaluated_at: evaluatedAt, policy };
      const cost = {
        total_steps: after.steps,
        total_tokens: after.tokens,
        total_seconds: after.seconds,
      };
      if (heldOut)
        yield {
          ...about,
          view: "held_out",
          lesson: null,
          wrapper_set: null,
          ...figureCells(heldOut),
          ...cost,
        };
      for (const [lesson, figures] of lessons.entries())
        yield {
          ...about,
          view: "lesson",
          lesson,
          wrapper_set: figures.wrapperSet,
          ...figureCells(figures),
          ...cost,
        };
    }
  }
}

function figureCells(figures: EvaluationFigures): JsonObject {
  return {
    episodes: figures.episodes,
    successes: figures.successes,
    faults: figures.faults,
    success_rate: figures.successRate ?? null,
    ...boundCells("success", figures.interval),
    mean_score: figures.meanScore ?? null,
    mean_return: figures.meanReturn ?? null,
    steps: figures.steps,
    replayed_steps: figures.replayedSteps,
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
      for (const sitting of sittings) {
        const { success_interval, score_interval, runs: _, ...values } = valuesOf(sitting);
        const bounds = {
          ...boundCells("success", success_interval),
          ...boundCells("score", score_interval),
        };
        yield { run, view, ...values, ...bounds };
      }
    }
  }
}
