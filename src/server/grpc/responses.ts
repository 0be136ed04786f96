import { stringifyJson } from "../../core/json.js";
import type { TaskSelection } from "../../core/tasks.js";
import type { PlainLesson } from "../../curriculum/lesson.js";
import type { Evaluation } from "../../evaluation/summary.js";
import type { Candidate, Flaw, Report } from "../../rigger/report.js";
import type * as pb from "../../wire/generated/messages.js";
import { parametersTextIn } from "../../wrappers/parameters.js";

export function encodeEvaluation(evaluation: Evaluation): pb.Evaluation {
  const { interval, faultCauses, notes, ...figures } = evaluation;
  return {
    ...figures,
    intervalLow: interval?.[0],
    intervalHigh: interval?.[1],
    faultCauses: [...faultCauses],
    notes: [...notes],
  };
}

function encodeSelection(selection: TaskSelection): pb.TaskSelection {
  if ("ids" in selection) return { ids: [...selection.ids] };
  if ("filter" in selection) return { filterJson: stringifyJson(selection.filter) };
  return {
    seeds: selection.seeds.map(([first, last]) => ({ first: String(first), last: String(last) })),
  };
}

export function encodeLesson({ set, tasks, weight }: PlainLesson): pb.Lesson {
  return {
    wrappers: { json: stringifyJson(set.data) },
    wrapperSet: set.hash,
    parametersJson: parametersTextIn(set.data),
    tasks: tasks && encodeSelection(tasks),
    weight,
  };
}

function encodeCandidate(candidate: Candidate): pb.Candidate {
  const { wrappers, seed, witness, interval, ...rest } = candidate;
  return {
    ...rest,
    intervalLow: interval?.[0],
    intervalHigh: interval?.[1],
    seed: String(seed),
    wrappersJson: stringifyJson(wrappers),
    parametersJson: parametersTextIn(wrappers),
    witnessJson: witness && stringifyJson(witness),
  };
}

function encodeFlaw({ seed, citations, ...rest }: Flaw): pb.Flaw {
  return {
    ...rest,
    seed: String(seed),
    citations: citations.map(({ action, ...at }) => ({ ...at, actionJson: stringifyJson(action) })),
  };
}

export function encodeReport(report: Report): pb.Report {
  const { epoch, diagnosis, accepted, onTrial = [], rejected, heldOut, cost, usage, mix } = report;
  return {
    epoch,
    cost,
    usage,
    // A stored report may hold fields that the protocol lacks.
    mix: mix && {
      plainShare: mix.plainShare,
      trainingEpisodes: mix.trainingEpisodes,
      freshSuccessRate: mix.freshSuccessRate,
    },
    diagnosis: {
      ...diagnosis,
      baseline: encodeEvaluation(diagnosis.baseline),
      findings: [...diagnosis.findings],
      notes: [...diagnosis.notes],
      flaws: diagnosis.flaws?.map(encodeFlaw),
    },
    accepted: accepted.map(encodeCandidate),
    onTrial: onTrial.map(encodeCandidate),
    rejected: rejected.map(encodeCandidate),
    heldOut: heldOut && encodeEvaluation(heldOut),
  };
}
