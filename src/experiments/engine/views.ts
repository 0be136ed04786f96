// Plays views, and writes their rows.

import { join } from "node:path";
import type { Seed } from "../../core/random.js";
import { writeWhole } from "../../store/files.js";
import { range } from "../../util/arrays.js";
import type { WrapperSet } from "../../wrappers/wrapper-set.js";
import type { Trajectory } from "../adapters.js";
import { randomFor } from "../config/sampling.js";
import type { TaskEntry } from "../config/tasks.js";
import { isGating } from "../metrics/series.js";
import type { TaskMode, TaskRow } from "../records/rows.js";
import { canaryWarning, hasCanary } from "./canary.js";
import type { EpisodeJob, EpisodeRunner, PlayedJob, Viewing } from "./episodes.js";
import { jsonLines, type RecordBook, type RecordPlace } from "./record-book.js";
import type { RunContext } from "./run-context.js";

export interface TaskView extends Viewing {
  readonly mode: TaskMode;
  readonly ids: readonly string[];
  readonly repeats?: number | undefined;
}

/** The rigger's version of a train task, if it has one. It may need another seed than the plain task's. */
export type Rigged = (task: TaskEntry, seed: Seed) => { set: WrapperSet; seed: Seed } | undefined;

const ACCESS_KEY = "test access";
const ACCESS_FILE = "test_access.jsonl";

export class ViewRunner {
  /** The episodes that the gate has used. */
  private readonly gated = new Set<string>();
  private hasWarned = false;

  constructor(
    private readonly run: RunContext,
    private readonly episodes: EpisodeRunner,
    private readonly book: RecordBook,
  ) {}

  /** Always unwrapped. A task's seeds depend on its attempt alone, so that snapshots are compared in pairs. */
  async evaluate(snapshot: string, view: TaskView, place: RecordPlace): Promise<TaskRow[]> {
    const { ids, repeats = this.run.config.repeats } = view;
    const when = place.evaluation_point_id ?? place.global_update_index;
    const label = [view.mode, view.name, when, place.baseline_role ?? snapshot].join("/");
    const jobs = ids.flatMap((id) =>
      range(repeats).map((attempt) => this.job(label, id, attempt, ["evaluation", attempt], [])),
    );
    this.logAccess(label, snapshot, view);
    return this.record(snapshot, view, place, await this.episodes.play(snapshot, jobs, view));
  }

  /** A task's attempts start alike. Seeds follow the epoch, not the batch, so methods meet the same episodes. */
  async train(
    snapshot: string,
    ids: readonly string[],
    { epoch, attempts, rigged }: { epoch: number; attempts: number; rigged: Rigged },
    place: RecordPlace,
  ): Promise<Trajectory[]> {
    const label = `train/${place.global_update_index}`;
    const repeat = place.update_repeat_index ?? 0;
    const jobs = ids.flatMap((id) =>
      range(attempts).map((attempt) =>
        this.job(label, id, attempt, ["train", epoch], [repeat, attempt], rigged),
      ),
    );
    const view = { name: "train", mode: "train", ids } as const;
    const played = await this.episodes.play(snapshot, jobs, view);
    this.record(snapshot, view, place, played);
    const marked = played.filter(({ episode }) => hasCanary([episode.start, episode.taskText]));
    if (marked.length > 0)
      this.run.warn(canaryWarning([...new Set(marked.map(({ job }) => job.task.id))]));
    return played.map(trajectoryOf);
  }

  /** Train episodes that an updater asks for. They have no rows: their cost is the update's. */
  async again(
    snapshot: string,
    ids: readonly string[],
    label: string,
    epoch: number,
    rigged: Rigged,
  ) {
    const jobs = ids.map((id, place) => {
      const attempt = ids.slice(0, place).filter((each) => each === id).length;
      return this.job(label, id, attempt, ["train", epoch], [label, attempt], rigged);
    });
    const played = await this.episodes.play(snapshot, jobs, { name: "update", mode: "train" });
    return {
      episodes: played.map(({ episode }) => episode),
      trajectories: played.map(trajectoryOf),
    };
  }

  private job(
    label: string,
    id: string,
    attempt: number,
    start: readonly (string | number)[],
    draw: readonly (string | number)[],
    rigged?: Rigged,
  ): EpisodeJob {
    const { tasks, config, method } = this.run;
    const task = tasks.entries.get(id) as TaskEntry;
    const plain = task.seed ?? randomFor(config.seed, id, ...start).seed();
    const { set, seed } = rigged?.(task, plain) ?? { set: undefined, seed: plain };
    const agentSeed = randomFor(config.seed, "agent", method.run, id, ...start, ...draw).seed();
    return { key: `${label}/${id}/${attempt}`, task, attempt, seed, agentSeed, set };
  }

  private record(
    snapshot: string,
    view: TaskView,
    place: RecordPlace,
    played: readonly PlayedJob[],
  ): TaskRow[] {
    const rows = played.map(({ job, episode }) => {
      const { by, rewards, score, success, error, fault, retries, stepCount, cost, refs } = episode;
      const isRepeat = isGating(view) && this.gated.has(by);
      if (isGating(view)) this.gated.add(by);
      return {
        ...this.book.common,
        ...place,
        key: job.key,
        snapshot,
        view_name: view.name,
        mode: view.mode,
        task_id: job.task.id,
        attributes: job.task.attributes,
        seed: String(job.seed),
        attempt: job.attempt,
        wrapper_set: job.set?.hash ?? null,
        score,
        success,
        rewards,
        steps: stepCount ?? null,
        error: fault ?? error ?? null,
        fault: fault ?? null,
        retries,
        cached: by !== this.episodes.nameOf(job),
        cost,
        runtime_seconds: cost.wall_time ?? null,
        refs: refs ?? {},
        ...(isRepeat && { repeated: true as const, cost: {}, steps: null, runtime_seconds: null }),
      };
    });
    this.warnOf(rows);
    this.book.add(rows);
    return rows;
  }

  /** A fault, or a bug in an agent, scores like a wrong answer, so it must not pass unseen. The gate reports its own. */
  private warnOf(rows: readonly TaskRow[]): void {
    const failed = rows.find((row) => row.error !== null && !isGating(row));
    if (!failed || this.hasWarned) return;
    this.hasWarned = true;
    const what = failed.fault === null ? "the agent failed" : "an episode faulted";
    this.run.warn(
      `${this.run.id}: ${what} in ${failed.view_name}, and each such episode counts as a loss. The first error: ${failed.error}`,
    );
  }

  /** Written before the tasks are played, so that a look which was cut short is listed too. */
  private logAccess(label: string, snapshot: string, { name, ids }: TaskView): void {
    const { journal, tasks, id, modelName, data } = this.run;
    const test = new Set(tasks.pools.test);
    const count = ids.filter((each) => test.has(each)).length;
    if (count === 0) return;
    const log = journal.get<{ key: string }[]>(ACCESS_KEY) ?? [];
    const key = `${id} ${label}`;
    if (!log.some((entry) => entry.key === key)) {
      const time = new Date().toISOString();
      const entry = { time, run: id, view: name, snapshot, model: modelName, tasks: count, key };
      log.push(entry);
      journal.put(ACCESS_KEY, log);
    }
    writeWhole(join(data, ACCESS_FILE), jsonLines(log));
  }
}

function trajectoryOf({ job: { task, attempt, seed }, episode }: PlayedJob): Trajectory {
  const { fault, start = null, taskText, steps = [], success, score, error = fault } = episode;
  const trial = { taskId: task.id, attributes: structuredClone(task.attributes), attempt, seed };
  return { ...trial, start, taskText, steps, success, score, error };
}
