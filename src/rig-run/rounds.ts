import { canonicalJson, type Json } from "../core/json.js";
import type { Curriculum } from "../curriculum/curriculum.js";
import { budgetLeft } from "../experiments/engine/spending.js";
import { Meter } from "../llm/meter.js";
import type { LanguageModels } from "../llm/model.js";
import { DEFAULT_MAX_STEPS } from "../rigger/budgets.js";
import { storedReports } from "../rigger/export/lessons.js";
import { type Report, totalSteps } from "../rigger/report.js";
import { endEpoch } from "../rigger/rigger.js";
import { OwnWins } from "../rigger/wins/own-wins.js";
import type { ShowProgress } from "../util/progress.js";
import { counted } from "../util/text.js";
import type { RigFile } from "./file.js";
import type { RigLedger } from "./ledger.js";
import { openPolicies } from "./open.js";

export interface RigRunHooks {
  withProgress<T>(work: (show: ShowProgress) => Promise<T>): Promise<T>;
  onRound(report: Report): void;
}

export interface RigRun {
  readonly file: RigFile;
  readonly curriculum: Curriculum;
  readonly languageModels: LanguageModels;
  readonly ledger: RigLedger;
  /** From `policyDigest`. */
  readonly policy: string;
  readonly hooks: RigRunHooks;
  readonly signal: AbortSignal;
}

/** How often spending is saved, which limits how much a killed run leaves uncounted. */
const TICK_MS = 500;

/** A round that the budget left no room to observe does not count towards `epochs`. */
export function roundsDone(curriculum: Curriculum): number {
  return storedReports(curriculum).filter(hasObserved).length;
}

function hasObserved({ diagnosis }: Report): boolean {
  return diagnosis.baseline.episodes > 0;
}

/** Runs the rounds that are left. If the budget stops them, it says how. */
export async function runRounds(run: RigRun): Promise<string | undefined> {
  const { file, curriculum, ledger, hooks } = run;
  const limits = canonicalJson([file.budget, file.epochs, file.settings] as Json);
  for (let done = roundsDone(curriculum); done < file.epochs; done++) {
    const { spent, exhausted } = ledger.account;
    const left = budgetLeft(file.budget, spent);
    if (typeof left === "string") return left;
    if (exhausted?.limits === limits) return exhausted.why;
    // Search spends whatever steps it is given, so they are shared out. Tokens are only capped.
    const maxSteps = left.steps ? Math.ceil(left.steps / (file.epochs - done)) : DEFAULT_MAX_STEPS;
    const meter = new Meter(left);
    const report = await hooks.withProgress((show) =>
      runRound(run, meter, maxSteps, done + 1, show),
    );
    hooks.onRound(report);
    if (hasObserved(report) && !meter.spent) continue;
    const why = meter.spent
      ? "The budget for models does not cover another call."
      : `The budget leaves a round ${counted(maxSteps, "step")}, too few for one episode.`;
    ledger.save({ spent: ledger.account.spent, exhausted: { limits, why } });
    return why;
  }
  return undefined;
}

async function runRound(
  run: RigRun,
  meter: Meter,
  maxSteps: number,
  round: number,
  show: ShowProgress,
): Promise<Report> {
  const { file, curriculum, languageModels, ledger, signal } = run;
  const { policy, baseline } = await openPolicies(file, languageModels, meter);
  const own = new OwnWins(curriculum, policy);
  const before = ledger.account.spent;
  let progress = { phase: "start", steps: 0, maxSteps };
  const save = () => {
    const { cost } = meter.usage;
    const spent = {
      steps: before.steps + progress.steps,
      tokens: before.tokens + meter.tokens,
      cost: cost === undefined || before.cost === null ? null : before.cost + cost,
    };
    ledger.save({ spent });
  };
  const tell = () =>
    show({
      name: `round ${round} of ${file.epochs}`,
      done: progress.steps,
      total: progress.maxSteps,
      unit: "step",
      note: progress.phase + (meter.tokens > 0 ? `, ${counted(meter.tokens, "token")}` : ""),
      after: maxSteps * (file.epochs - round),
      isBudget: true,
    });
  save();
  const timer = setInterval(() => {
    tell();
    try {
      save();
    } catch {
      // A temporary failure must not end the round. A lasting one is reported by the final save.
    }
  }, TICK_MS);
  try {
    const report = await endEpoch(curriculum, {
      policy: own.policy,
      baseline,
      maxSteps,
      languageModels,
      meter,
      signal,
      onProgress(now) {
        progress = now;
        tell();
      },
    });
    progress = { ...progress, steps: totalSteps(report.cost) };
    ledger.saveWins(report.epoch, own.keptBy(report));
    if (hasObserved(report)) ledger.savePolicy(run.policy);
    return report;
  } finally {
    clearInterval(timer);
    save();
  }
}
