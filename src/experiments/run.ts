import { existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { withDocument } from "../core/input/document.js";
import { maskPasswords } from "../core/input/passwords.js";
import { type Json, stringifyJson } from "../core/json.js";
import { PRIVATE_FOLDER } from "../store/data-folder.js";
import { writeWhole } from "../store/files.js";
import { writeOutput } from "../store/output.js";
import { OnLanes } from "./engine/on-lanes.js";
import { Rigging } from "./engine/rigging.js";
import { Schedule } from "./engine/schedule.js";
import {
  blameCap,
  type ExperimentSession,
  type SessionOptions,
  withSession,
} from "./engine/session.js";
import type { Experiment } from "./load.js";
import { computeMetrics } from "./metrics/index.js";
import { type Planned, type PlanOptions, planAsJson } from "./prepare.js";
import type { PairedComparison } from "./records/compare.js";
import type { RecordRow } from "./records/rows.js";
import { checkResumable, type Ready } from "./resume.js";

export interface ExperimentOptions extends PlanOptions, SessionOptions {
  /** Writes the report on all runs into a folder, before the experiment is marked as complete. */
  readonly writeReport?: (rows: readonly RecordRow[], folder: string) => Promise<unknown>;
}

export interface RunOutcome {
  readonly name: string;
  readonly folder: string;
  readonly rows: readonly RecordRow[];
  /** For each final view, the selected snapshot against A_0. */
  readonly verdicts: Readonly<Record<string, PairedComparison>>;
}

export interface ExperimentOutcome {
  readonly data: string;
  readonly runs: readonly RunOutcome[];
}

/** Runs every method, or goes on from where they stopped. It throws CapSpent when a `budget` runs out. */
export function runExperiment(
  experiment: Experiment,
  options: ExperimentOptions = {},
): Promise<ExperimentOutcome> {
  return withSession(experiment, options, async (session) => {
    const ready = await withDocument(experiment.document, () => openAll(session));
    const starts = ready.map((each) => checkResumable(session, each));
    for (const start of starts) start.save();
    warnOfUnfairness(session, ready);
    const runs: RunOutcome[] = [];
    for (const start of starts) runs.push(await runOne(session, start.ready));
    const [reports, rows] = [join(session.data, "reports"), runs.flatMap(({ rows }) => rows)];
    mkdirSync(reports, { recursive: true, mode: PRIVATE_FOLDER });
    await options.writeReport?.(rows, reports);
    for (const start of starts) start.save(true);
    return { data: session.data, runs };
  });
}

/** Writes each `plan` file that the config names and that is not there yet. */
export async function sharePlan(experiment: Experiment, planned: Planned): Promise<void> {
  const { plan: path } = planned.method;
  if (path && !existsSync(path)) await writeOutput(path, indented(planAsJson(experiment, planned)));
}

function indented(value: unknown): string {
  return `${JSON.stringify(JSON.parse(stringifyJson(value as Json)), null, 2)}\n`;
}

async function openAll(session: ExperimentSession): Promise<Ready[]> {
  const { runs, target, experiment } = session.prepared;
  for (const warning of [...experiment.notes, ...(target?.description.warnings ?? [])])
    session.warn(warning);
  const ready: Ready[] = [];
  for (const planned of runs) {
    const rollouts = await session.rollouts(planned);
    const updater = await session.updater(planned);
    ready.push({
      ...planned,
      rollouts,
      updater,
      updaterCode: await planned.method.updater.fingerprint(updater),
      attempts: planned.method.attempts ?? updater.attempts ?? 1,
    });
  }
  return ready;
}

function warnOfUnfairness({ warn }: ExperimentSession, ready: readonly Ready[]): void {
  const allowances = ready.map(({ method, plan, attempts }) => {
    const episodes = plan.train_batches.flat().length * method.updates_per_batch * attempts;
    return [method.arm, stringifyJson((method.train_budget ?? { episodes }) as Json)];
  });
  if (new Set(allowances.map(([, allowance]) => allowance)).size < 2) return;
  const listed = [...new Set(allowances.map((pair) => pair.join(" ")))].join(", ");
  warn(
    `The methods train on unequal budgets: ${listed}. For a fair comparison, give them all the same train_budget.`,
  );
}

async function runOne(session: ExperimentSession, ready: Ready): Promise<RunOutcome> {
  const { experiment, target, tasks } = session.prepared;
  const { method, rollouts, updater, attempts } = ready;
  const { runner } = rollouts;
  const { run, ...parts } = session.start(method.name, ready, rollouts);
  const { folder } = run;
  const { rows } = parts.book;
  await sharePlan(experiment, ready);
  const write = (name: string, value: unknown) => writeWhole(join(folder, name), indented(value));
  write("inputs/batch_plan.json", planAsJson(experiment, ready));
  write("inputs/split_manifest.json", { split_id: tasks.splitId, splits: tasks.pools });
  write("inputs/experiment_config.json", maskPasswords(experiment.document.data));
  const space = target?.description.actionSpace;
  const tools = space?.kind === "agent_action" ? space.tools : undefined;
  const lanes = runner instanceof OnLanes ? runner : undefined;
  const rigging = method.rigger && lanes ? await Rigging.open(run, lanes) : undefined;
  try {
    const initial = run.snapshots.put(rollouts.initial);
    await new Schedule(run, { ...parts, updater, attempts, tools, rigging }, initial).follow();
    parts.book.save(true);
    const { min_improvement: minImprovement, select } = experiment.config;
    const metrics = computeMetrics(rows, { minImprovement });
    write("metrics.json", metrics);
    const verdicts = Object.entries(metrics.final_views).map(([view, snapshots]) => [
      view,
      snapshots[select] ?? snapshots.last,
    ]);
    return { name: method.name, folder, rows, verdicts: Object.fromEntries(verdicts) };
  } catch (error) {
    parts.book.save();
    throw blameCap(run, error);
  } finally {
    rigging?.close();
    await lanes?.close();
  }
}
