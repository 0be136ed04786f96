// The round of a control: a curriculum that has no lessons, and is measured like any other.

import { throwIfCancelled } from "../core/errors.js";
import type { Json, JsonObject } from "../core/json.js";
import type { Curriculum } from "../curriculum/curriculum.js";
import { summarise } from "../evaluation/summary.js";
import type { Lanes } from "../lanes/lanes.js";
import type { Meter } from "../llm/meter.js";
import { afterSpending, type BudgetOpener, DEFAULT_MAX_STEPS, withoutSavings } from "./budgets.js";
import { scoreHeldOut } from "./held-out.js";
import type { Report } from "./report.js";
import type { RoundOptions } from "./round-options.js";
import { RiggerState } from "./state.js";

const SUMMARY = "This curriculum is a control, so it has no lessons.";

/** Scores the held-out tasks out of the same budget as a rigged round, and starts a plain epoch. */
export async function runControlRound(
  curriculum: Curriculum,
  lanes: Lanes,
  options: RoundOptions & { readonly meter: Meter },
  open: BudgetOpener,
): Promise<Report> {
  const { signal, maxSteps = DEFAULT_MAX_STEPS, meter } = options;
  const samplers = curriculum.history?.round();
  const state = await RiggerState.read(curriculum, options);
  const { followsTrainer, journal } = state;
  const questions = curriculum.journal.questions.read();
  const limit = followsTrainer ? state.overhead : maxSteps;
  const budgets = open(limit);
  const notes: string[] = [];

  budgets.enter("held out");
  const heldOut = await scoreHeldOut(curriculum, lanes, options, {
    budget: budgets.heldOut,
    sampler: samplers?.held_out,
    followsTrainer,
    note: (text) => notes.push(text),
  });
  if (meter.spent) notes.push(meter.spent);
  const { spent } = budgets.heldOut;
  const report: Report = {
    epoch: curriculum.epoch.number + 1,
    diagnosis: {
      summary: [SUMMARY, ...notes].join(" "),
      baseline: summarise([]),
      findings: [],
      notes,
      actionNoise: 0,
    },
    accepted: [],
    rejected: [],
    heldOut,
    cost: { observe: 0, search: 0, validate: 0, heldOut: spent, skipped: budgets.total.skipped },
    mix: {
      plainShare: 1,
      trainingEpisodes: journal.entries.length,
      freshSuccessRate: state.freshSuccessRate,
    },
    usage: meter.usage,
  };
  throwIfCancelled(signal);
  // If it is given a designer later, that finds what an earlier one knew, and no saved-up budget.
  const overhead = withoutSavings(afterSpending(state.overhead, 0, followsTrainer ? spent : 0));
  const before = curriculum.memory as { coevolution?: JsonObject } | null;
  const coevolution = { ...before?.coevolution, overhead, wasDrawnFrom: state.wasDrawnFrom };
  const plain = curriculum.lesson(curriculum.base, undefined, 1);
  await curriculum.commit([plain], "rigger", { ...before, coevolution }, report as Json);
  curriculum.wantsWins = false;
  journal.forget();
  questions.forget();
  samplers?.keep();
  return report;
}
