import { stringifyJson } from "../../core/json.js";
import type { TaskSelection } from "../../core/tasks.js";
import type { PlainLesson } from "../../curriculum/lesson.js";
import type { Evaluation } from "../../evaluation/summary.js";
import type { Candidate, Flaw, Report } from "../../rigger/report.js";
import type { Candidate as CandidateMessage } from "../../wire/generated/rigline/v1/Candidate.js";
import type { Evaluation as EvaluationMessage } from "../../wire/generated/rigline/v1/Evaluation.js";
import type { Flaw as FlawMessage } from "../../wire/generated/rigline/v1/Flaw.js";
import type { Lesson as LessonMessage } from "../../wire/generated/rigline/v1/Lesson.js";
import type { Report as ReportMessage } from "../../wire/generated/rigline/v1/Report.js";
import type { TaskSelection as SelectionMessage } from "../../wire/generated/rigline/v1/TaskSelection.js";

export function encodeEvaluation(evaluation: Evaluation): EvaluationMessage {
  const { interval, faultCauses, notes, ...figures } = evaluation;
  return {
    ...figures,
    intervalLow: interval?.[0],
    intervalHigh: interval?.[1],
    faultCauses: [...faultCauses],
    notes: [...notes],
  };
}

function encodeSelection(selection: TaskSelection): SelectionMessage {
  if ("ids" in selection) return { ids: [...selection.ids] };
  if ("filter" in selection) return { filterJson: stringifyJson(selection.filter) };
  return {
    seeds: selection.seeds.map(([first, last]) => ({ first: String(first), last: String(last) })),
  };
}

export function encodeLesson({ set, tasks, weight }: PlainLesson): LessonMessage {
  return {
    wrappers: { json: stringifyJson(set.data) },
    wrapperSet: set.hash,
    tasks: tasks && encodeSelection(tasks),
    weight,
  };
}

function encodeCandidate(candidate: Candidate): CandidateMessage {
  const { wrappers, seed, witness, interval, ...rest } = candidate;
  return {
    ...rest,
    intervalLow: interval?.[0],
    intervalHigh: interval?.[1],
    seed: String(seed),
    wrappersJson: stringifyJson(wrappers),
    witnessJson: witness && stringifyJson(witness),
  };
}

function encodeFlaw({ seed, citations, ...rest }: Flaw): FlawMessage {
  return {
    ...rest,
    seed: String(seed),
    citations: citations.map(({ action, ...at }) => ({ ...at, actionJson: stringifyJson(action) })),
  };
}

export function encodeReport({
  epoch,
  diagnosis,
  accepted,
  onTrial = [],
  rejected,
  heldOut,
  cost,
  usage,
  mix,
}: Report): ReportMessage {
  return {
    epoch,
    cost,
    usage,
    // A stored report may hold fields that are no longer sent.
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
