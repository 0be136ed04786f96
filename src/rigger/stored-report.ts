// Version 0.2.0 stored rounds whose rates left faulted episodes out. They are read as losses.

import type { Evaluation } from "../evaluation/summary.js";
import { type Interval, trialsBehind, wilsonInterval } from "../stats/intervals.js";
import type { Candidate, Report } from "./report.js";

/** The report as today's rules would give it, as far as its figures allow. */
export function withFaultsAsLosses(report: Report): Report {
  const { diagnosis, heldOut, accepted, onTrial, rejected } = report;
  // Evaluations gained a mean score when they began to count faults.
  if ([diagnosis.baseline, heldOut].some((each) => each && "meanScore" in each)) return report;
  return {
    ...report,
    diagnosis: {
      ...diagnosis,
      baseline: recountEvaluation(diagnosis.baseline),
      // It does not say which tasks faulted, so any task's rate may be too high.
      tasks: diagnosis.baseline.faults > 0 ? [] : diagnosis.tasks,
    },
    heldOut: heldOut && recountEvaluation(heldOut),
    accepted: accepted.map(recountCandidate),
    onTrial: onTrial?.map(recountCandidate),
    rejected: rejected.map(recountCandidate),
  };
}

/** The same for its held-out score alone. */
export function scoreWithFaultsAsLosses(heldOut: Evaluation): Evaluation {
  return "meanScore" in heldOut ? heldOut : recountEvaluation(heldOut);
}

/** The faulted episodes are taken to be clustered as the others were. */
function recount(sound: number, faults: number, rate?: number, interval?: Interval) {
  if (sound === 0) return { successRate: 0, interval: wilsonInterval(0, 1) };
  if (rate === undefined) return {};
  const share = sound / (sound + faults);
  const trials = interval ? trialsBehind(rate, interval) : sound;
  return { successRate: rate * share, interval: wilsonInterval(rate * share, trials / share) };
}

function recountEvaluation(evaluation: Evaluation): Evaluation {
  const { episodes, faults, successRate, interval } = evaluation;
  if (faults === 0) return evaluation;
  const figures = recount(episodes, faults, successRate, interval);
  return { ...evaluation, ...figures, episodes: episodes + faults };
}

function recountCandidate(candidate: Candidate): Candidate {
  const { rollouts, faults = 0, successRate, interval } = candidate;
  if (faults === 0) return candidate;
  const figures = recount(rollouts, faults, successRate, interval);
  return { ...candidate, ...figures, rollouts: rollouts + faults };
}
