import { notFound } from "../../core/errors.js";
import { isList, show } from "../../core/json.js";
import type { Candidate, Report } from "../../rigger/report.js";
import type { StoredEpisode } from "../../store/episodes.js";
import type { Store } from "../../store/store.js";
import type { CandidateView, RoundView } from "../api/views.js";
import { type CurriculumViews, usageOf } from "./curricula.js";
import { kindOf } from "./lessons.js";
import { rateIn, rateOf, validationOf } from "./rates.js";
import { labelOf } from "./task-map.js";
import { plainValue } from "./values.js";

/** More than a round stores. */
const MAX_SAMPLES = 100;

export function roundView(
  store: Store,
  curricula: CurriculumViews,
  name: string,
  epoch: number,
): RoundView {
  const { definition, settings, lastEpoch } = curricula.find(name);
  if (epoch < 0 || epoch > lastEpoch) {
    const problem = `Curriculum ${show(name)} has no epoch ${epoch}.`;
    throw notFound(`${problem} Its epochs are 0 to ${lastEpoch}.`);
  }
  const base = definition.wrappers.length;
  const { origin, startedAt, lessons, report } = curricula.epoch(name, epoch);
  const before = epoch > 0 ? curricula.epoch(name, epoch - 1).lessons : [];
  const samples = (source: StoredEpisode["source"]) =>
    store.episodes.list({ curriculum: name, epoch: epoch - 1, source }, MAX_SAMPLES);
  return {
    curriculum: name,
    epoch,
    lastEpoch,
    origin: origin as RoundView["origin"],
    startedAt,
    band: [settings.band_low, settings.band_high],
    ...curricula.lessons.changes(before, lessons, base),
    report: report
      ? {
          ...findingsOf(report, samples("observe")),
          candidates: candidatesOf(report, base, samples("validate")),
          heldOutBefore: curricula.heldOutBy(name, epoch - 1),
        }
      : null,
  };
}

function findingsOf(report: Report, samples: readonly StoredEpisode[]) {
  const { baseline, tasks = [], summary, findings, flaws = [], notes } = report.diagnosis;
  return {
    evidence: {
      observed: rateIn(baseline),
      faults: baseline.faults,
      tasks: tasks.flatMap((each) => {
        const task = labelOf(each);
        const success = rateOf(each.wins, each.rollouts, baseline.faults > 0 ? null : 0);
        const episodes = samples.filter((sample) => sample.task === task).map(({ id }) => id);
        return success ? { task, success, episodes } : [];
      }),
      trainingEpisodes: report.mix?.trainingEpisodes ?? 0,
      freshRate: report.mix?.freshSuccessRate ?? null,
    },
    diagnosis: {
      summary,
      findings,
      flaws: flaws.map((flaw) => ({
        text: flaw.text,
        task: labelOf(flaw),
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
  base: number,
  samples: readonly StoredEpisode[],
): CandidateView[] {
  const view =
    (fate: CandidateView["fate"]) =>
    (candidate: Candidate): CandidateView => {
      const { wrappers, wrapperSet, reason, onFreshTasks } = candidate;
      const task = onFreshTasks ? "fresh tasks" : labelOf(candidate);
      const own = samples.filter(
        (each) => each.wrapperSet === wrapperSet && (onFreshTasks || each.task === task),
      );
      return {
        fate,
        reason,
        task,
        wrapperSet,
        kind: kindOf(wrappers, base),
        wrappers: isList(wrappers) ? wrappers.map(plainValue) : [],
        validation: validationOf(candidate),
        faults: candidate.faults ?? 0,
        baselineRate: candidate.baselineSuccessRate ?? null,
        witness: candidate.witness?.map(plainValue) ?? null,
        direction: candidate.direction ?? null,
        isAssisted: candidate.assisted === true,
        isKept: candidate.kept === true,
        episodes: own.map(({ id }) => id),
      };
    };
  const { accepted, onTrial = [], rejected } = report;
  return [
    ...accepted.map(view("accepted")),
    ...onTrial.map(view("on_trial")),
    ...rejected.map(view("rejected")),
  ];
}
