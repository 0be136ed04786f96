import { showTask } from "../../core/tasks.js";
import type { Settings } from "../../curriculum/definition.js";
import type { FindingKind } from "../../curriculum/objectives.js";
import { isWin } from "../../lanes/episode.js";
import type { Rollout } from "../../lanes/rollout.js";
import { counted } from "../../util/text.js";
import type { Finding, Flaw } from "../report.js";
import type { Evidence } from "./observe.js";

interface Symptom {
  readonly kind: FindingKind;
  /** Completes "The policy ...". */
  readonly does: string;
  shows(evidence: Evidence, settings: Settings): boolean;
}

/** Too few steps show no habit. */
const MIN_HABIT_STEPS = 4;

const SYMPTOMS: readonly Symptom[] = [
  {
    kind: "never_succeeds",
    does: "never succeeds",
    shows: ({ successRate, rollouts }) =>
      successRate === 0 && !rollouts.every(({ isUnfinished }) => isUnfinished),
  },
  {
    kind: "stalls",
    does: "stalls (most of its actions change nothing)",
    shows: inMostLosses((rollout) => {
      const { still, moves } = movesOf(rollout);
      return still >= MIN_HABIT_STEPS && still > moves;
    }),
  },
  {
    kind: "loops",
    does: "loops (most of its moves lead back to where it has been)",
    shows: inMostLosses((rollout) => {
      const { moves, returns } = movesOf(rollout);
      return returns >= MIN_HABIT_STEPS && returns > moves / 2;
    }),
  },
  {
    kind: "runs_out_of_time",
    does: "runs out of time",
    shows: inMostLosses(({ terminated, fault }) => !terminated && !fault),
  },
  { kind: "mastered", does: "has mastered the task", shows: isMastered },
];

export function isMastered(
  { successRate }: Evidence,
  settings: Pick<Settings, "band_high">,
): boolean {
  return successRate > settings.band_high;
}

export function diagnose(evidence: readonly Evidence[], settings: Settings): Finding[] {
  return SYMPTOMS.flatMap(({ kind, does, shows }) => {
    const tasks = evidence.filter((each) => shows(each, settings)).length;
    const text = `The policy ${does} on ${tasks} of ${counted(evidence.length, "task")}.`;
    return tasks === 0 ? [] : [{ kind, tasks, text }];
  });
}

const FLAWS_IN_SUMMARY = 3;

export function showFlaws(flaws: readonly Flaw[] = []): string[] {
  return flaws.slice(0, FLAWS_IN_SUMMARY).map(({ kind, text, task, seed, citations }) => {
    const where = citations.map(({ episode, step }) => `episode ${episode}, step ${step}`);
    if (kind !== undefined) return `${text} (${where.join("; ")}).`;
    const on = showTask({ id: task, seed: BigInt(seed) });
    return `The model says of ${on}: "${text}" (${where.join("; ")}).`;
  });
}

function inMostLosses(holds: (rollout: Rollout) => boolean): Symptom["shows"] {
  return ({ rollouts }) => {
    const losses = rollouts.filter((rollout) => !isWin(rollout));
    return losses.filter(holds).length > losses.length / 2;
  };
}

/** Steps that left the observation alone, those that changed it, and of those the ones to an earlier one. */
function movesOf({ path }: Rollout): { still: number; moves: number; returns: number } {
  const [first, ...rest] = path?.observations ?? [];
  const seen = new Set([first]);
  const counts = { still: 0, moves: 0, returns: 0 };
  let last = first;
  for (const observation of rest) {
    counts[observation === last ? "still" : "moves"]++;
    if (observation !== last && seen.has(observation)) counts.returns++;
    seen.add(observation);
    last = observation;
  }
  return counts;
}
