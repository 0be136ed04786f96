import { notFound } from "../../core/errors.js";
import { isList, type Json, show } from "../../core/json.js";
import type { Definition } from "../../curriculum/definition.js";
import type { EpochOrigin } from "../../curriculum/events.js";
import type { Candidate, Report } from "../../rigger/report.js";
import type { Interval } from "../../stats/intervals.js";
import type { StoredEpisode } from "../../store/episodes.js";
import type { Store } from "../../store/store.js";
import type { CurriculumViews } from "./curricula.js";
import { kindOf, type LessonChange } from "./lessons.js";
import { levelLessonsOf, levelOf } from "./levels.js";
import { directionBetween, Movement } from "./movement.js";
import { rateIn, rateOf, validationOf } from "./rates.js";
import { usageOf } from "./scores.js";
import { labelOf } from "./task-map.js";
import { plainValue } from "./values.js";

/** More than a round stores. */
const MAX_SAMPLES = 100;

const CAUSES: Record<string, string> & { set: string } = {
  created: "A curriculum starts with the plain environment.",
  rollback: "It was rolled back to an earlier epoch's lessons.",
  set: "Its lessons were set by hand.",
};

export type RoundView = ReturnType<typeof roundView>;
export type CandidateView = ReturnType<typeof candidatesOf>[number];

/** How an epoch was made, and its lessons against those of the one before. */
export function roundView(store: Store, curricula: CurriculumViews, name: string, epoch: number) {
  const { definition, settings, lastEpoch } = curricula.find(name);
  if (epoch < 0 || epoch > lastEpoch) {
    const problem = `Curriculum ${show(name)} has no epoch ${epoch}.`;
    throw notFound(`${problem} Its epochs are 0 to ${lastEpoch}.`);
  }
  const base = definition.wrappers;
  const { origin, startedAt, lessons, report } = curricula.epoch(name, epoch);
  const before = epoch > 0 ? curricula.epoch(name, epoch - 1) : { lessons: [], report: undefined };
  const { changes, changesLeftOut } = curricula.lessons.changes(before.lessons, lessons, base);
  const movement = new Movement(
    levelLessonsOf(before, definition),
    levelLessonsOf({ lessons, report }, definition),
  );
  const samples = (source: StoredEpisode["source"]) =>
    store.episodes.list({ curriculum: name, epoch, source }, MAX_SAMPLES);
  return {
    curriculum: name,
    epoch,
    lastEpoch,
    origin: origin as EpochOrigin,
    startedAt,
    band: [settings.band_low, settings.band_high] as Interval,
    changes: changes.map((change) => withLevels(change, movement)),
    changesLeftOut,
    /** What is behind most of the changes, in sentences. */
    cause: report ? movement.explain(changes, report) : (CAUSES[origin] ?? CAUSES.set),
    /** Null unless the rigger started the epoch. */
    report: report
      ? {
          ...findingsOf(report, samples("observe")),
          candidates: candidatesOf(report, definition, samples("validate"), movement),
          /** The round before's, to compare. */
          heldOutBefore: curricula.heldOutBy(name, epoch - 1),
        }
      : null,
  };
}

function withLevels(change: LessonChange, movement: Movement) {
  const [old, now] = [movement.levelOf(change.before), movement.levelOf(change.after)];
  const direction =
    old && now
      ? directionBetween(old.difficulty, now.difficulty)
      : now && movement.directionOf(now);
  return {
    ...change,
    levels: { before: old?.words ?? null, after: now?.words ?? null },
    /** Against the lesson that it replaced, or else against the earlier ones on its path. */
    moved: direction ?? null,
  };
}

function findingsOf(report: Report, samples: readonly StoredEpisode[]) {
  const { baseline, tasks = [], summary, findings, flaws = [], notes } = report.diagnosis;
  return {
    evidence: {
      /** The policy on training tasks with no lesson. */
      observed: rateIn(baseline),
      faults: baseline.faults,
      tasks: tasks.flatMap((each) => {
        const task = labelOf(each);
        const success = rateOf(each.wins, each.rollouts, baseline.faults > 0 ? null : 0);
        const episodes = samples.filter((sample) => sample.task === task).map(({ id }) => id);
        return success ? { task, success, episodes } : [];
      }),
      /** The trainer's episodes that the round read, and its success on fresh tasks among them. */
      trainingEpisodes: report.mix?.trainingEpisodes ?? 0,
      freshRate: report.mix?.freshSuccessRate ?? null,
    },
    diagnosis: {
      summary,
      findings,
      flaws: flaws.map((flaw) => ({
        text: flaw.text,
        task: labelOf(flaw),
        /** Otherwise it is a model's opinion. */
        isMeasured: flaw.kind !== undefined,
        citations: flaw.citations.map((each) => ({ ...each, action: plainValue(each.action) })),
      })),
      notes,
    },
    heldOut: rateIn(report.heldOut),
    heldOutFaults: report.heldOut?.faults ?? 0,
    steps: report.cost,
    ...usageOf(report),
  };
}

function candidatesOf(
  report: Report,
  definition: Definition,
  samples: readonly StoredEpisode[],
  movement: Movement,
) {
  const { accepted, onTrial = [], rejected } = report;
  const all = { accepted, on_trial: onTrial, rejected };
  return (["accepted", "on_trial", "rejected"] as const).flatMap((fate) =>
    all[fate].map((candidate) => {
      const level = levelOf(candidate, definition);
      return {
        fate,
        ...candidateView(candidate, definition.wrappers, samples),
        level: level?.words ?? null,
        /** Against the epoch before. `direction` is against the plain task. */
        moved: level && movement.directionOf(level),
      };
    }),
  );
}

function candidateView(
  candidate: Candidate,
  base: readonly Json[],
  samples: readonly StoredEpisode[],
) {
  const { wrappers, wrapperSet, reason, onFreshTasks } = candidate;
  const task = onFreshTasks ? "fresh tasks" : labelOf(candidate);
  const own = samples.filter(
    (each) => each.wrapperSet === wrapperSet && (onFreshTasks || each.task === task),
  );
  return {
    reason,
    task,
    wrapperSet,
    kind: kindOf(wrappers, base),
    wrappers: isList(wrappers) ? wrappers.map(plainValue) : [],
    validation: validationOf(candidate),
    faults: candidate.faults ?? 0,
    baselineRate: candidate.baselineSuccessRate ?? null,
    witness: candidate.witness?.map(plainValue) ?? null,
    weight: candidate.weight ?? null,
    direction: candidate.direction ?? null,
    /** It hints, or rewrites actions. */
    isAssisted: candidate.assisted === true,
    /** It stays from the last epoch, and `validation` is from the trainer's episodes. */
    isKept: candidate.kept === true,
    episodes: own.map(({ id }) => id),
  };
}
