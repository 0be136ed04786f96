// The resumable run behind `rigline rig`.

import { subtle } from "node:crypto";
import { conflict, type RiglineError } from "../core/errors.js";
import { canonicalJson, contentHash, type Json } from "../core/json.js";
import type { Curriculum } from "../curriculum/curriculum.js";
import { budgetLeft } from "../experiments/engine/spending.js";
import { Meter } from "../llm/meter.js";
import type { LanguageModels } from "../llm/model.js";
import { openLanguageModels } from "../llm/models.js";
import { optionsIn } from "../llm/options.js";
import { readModel } from "../policies/onnx/registry.js";
import { DEFAULT_MAX_STEPS } from "../rigger/budgets.js";
import { storedReports } from "../rigger/export/lessons.js";
import { exportRun } from "../rigger/export/run.js";
import { type Report, totalSteps } from "../rigger/report.js";
import { endEpoch } from "../rigger/rigger.js";
import { addingWins, keptBy } from "../rigger/wins/policy-wins.js";
import { WinStore } from "../rigger/wins/win-store.js";
import type { ShowProgress } from "../util/progress.js";
import { counted } from "../util/text.js";
import type { PolicyChoice, RigFile } from "./file.js";
import { RigLedger } from "./ledger.js";
import { openCurriculum, openPolicies, type RigHost } from "./open.js";

export interface RigRunOptions {
  readonly acceptChanges?: boolean | undefined;
  readonly assisted?: boolean | undefined;
  /** Called once the curriculum is open, and gives the signal that stops the run. */
  whenInterrupted(): AbortSignal;
  withProgress<T>(work: (show: ShowProgress) => Promise<T>): Promise<T>;
  onRound(report: Report): void;
  onResume(roundsDone: number): void;
  warn(text: string): void;
}

export type RigRunResult = Awaited<ReturnType<typeof runRigFile>>;

/** Runs the rounds that are left, and then the export if the file asks for one. */
export async function runRigFile(file: RigFile, host: RigHost, options: RigRunOptions) {
  const { name, data, cache, models } = file;
  const languageModels = openLanguageModels({
    models,
    data: cache === false ? undefined : typeof cache === "string" ? cache : data,
    cachesEveryModel: Boolean(cache),
    anyModel: true,
  });
  const ledger = new RigLedger(data, name);
  if (host.store.curriculum(name) === undefined) {
    await openPolicies(file, languageModels, new Meter(file.budget));
    ledger.clear();
  }
  const curriculum = await openCurriculum(file, host, options.acceptChanges);
  if (curriculum.split.warning) options.warn(curriculum.split.warning);
  const done = roundsDone(curriculum);
  const [policy, startedAt] = [await policyDigest(file), curriculum.epoch.number];
  if (done > 0 && (options.acceptChanges || ledger.policy === undefined)) ledger.savePolicy(policy);
  if (done >= file.epochs && ledger.policy !== policy) throw policyChanged(file);
  if (done > 0 && done < file.epochs) options.onResume(done);

  const signal = options.whenInterrupted();
  const run = { file, curriculum, languageModels, ledger, policy, options, signal };
  const unlessInterrupted = (error: unknown) => {
    if (!signal.aborted) throw error;
    return undefined;
  };
  const reason = await runRounds(run).catch(unlessInterrupted);
  const exported = signal.aborted ? undefined : await exportIfAsked(run).catch(unlessInterrupted);
  const ending = reason === undefined ? "done" : "budget_spent";
  return {
    name,
    status: signal.aborted ? "interrupted" : ending,
    reason,
    data,
    epoch: curriculum.epoch.number,
    rounds: roundsDone(curriculum),
    /** The epoch when the command began. Reports up to it are from earlier commands. */
    startedAt,
    spent: ledger.account.spent,
    reports: storedReports(curriculum),
    exported,
  } as const;
}

async function exportIfAsked({ file, curriculum, ledger, signal, options }: RigRun) {
  const { assisted, warn, withProgress } = options;
  const { export: folder, policy } = file;
  if (!folder) return undefined;
  const counts = await withProgress((show) =>
    exportRun(curriculum, folder, {
      wins: new WinStore(curriculum, ledger.wins(curriculum)),
      voice: typeof policy === "object" && "agent" in policy ? policy.agent : {},
      assisted,
      signal,
      warn,
      onProgress: (done, total) => show({ name: "export", done, total, unit: "replay" }),
    }),
  );
  return { folder, ...counts };
}

/** Changes with the file's policies, and with an ONNX policy's weights. It needs no model's key. */
async function policyDigest(file: RigFile): Promise<string> {
  const identityOf = async (choice: PolicyChoice | undefined) => {
    if (typeof choice !== "object") return choice ?? null;
    if ("onnx" in choice) {
      const { bytes } = await readModel(choice.onnx);
      return Buffer.from(await subtle.digest("SHA-256", bytes)).toString("hex");
    }
    const { model, url } = choice.agent.model;
    const listed = file.models?.find((entry) => entry.model === model);
    const options = optionsIn(choice.agent.model);
    return { ...choice.agent, model: { model, url: url ?? listed?.url, ...options } };
  };
  const policies = [await identityOf(file.policy), await identityOf(file.baseline)];
  return contentHash([policies, file.deterministic] as Json);
}

function policyChanged({ name, data, epochs }: RigFile): RiglineError {
  return conflict(
    `The policy has changed since the last round of "${name}" in ${data}, and no round is left to run, ` +
      `so every report is of an earlier policy. Raise epochs above ${epochs} to continue with the new policy, ` +
      "or use another name or --data. If the policy behaves the same as before, pass --accept-changes.",
  );
}

interface RigRun {
  readonly file: RigFile;
  readonly curriculum: Curriculum;
  readonly languageModels: LanguageModels;
  readonly ledger: RigLedger;
  /** From `policyDigest`. */
  readonly policy: string;
  readonly options: RigRunOptions;
  readonly signal: AbortSignal;
}

/** How often spending is saved, which limits how much a killed run leaves uncounted. */
const TICK_MS = 500;

/** A round that the budget left no room to observe does not count towards `epochs`. A control observes nothing. */
function roundsDone(curriculum: Curriculum): number {
  return storedReports(curriculum).filter((report) => counts(report, curriculum)).length;
}

function counts({ diagnosis }: Report, { settings }: Curriculum): boolean {
  return diagnosis.baseline.episodes > 0 || settings.designer === "none";
}

/** Runs the rounds that are left. If the budget stops them, it says how. */
async function runRounds(run: RigRun): Promise<string | undefined> {
  const { file, curriculum, ledger, options } = run;
  const limits = canonicalJson([file.budget, file.epochs, file.settings] as Json);
  for (let done = roundsDone(curriculum); done < file.epochs; done++) {
    const { spent, exhausted } = ledger.account;
    const left = budgetLeft(file.budget, spent);
    if (typeof left === "string") return left;
    if (exhausted?.limits === limits) return exhausted.why;
    // Search spends whatever steps it is given, so they are shared out. Tokens are only capped.
    const maxSteps = left.steps ? Math.ceil(left.steps / (file.epochs - done)) : DEFAULT_MAX_STEPS;
    const meter = new Meter(left);
    const report = await options.withProgress((show) =>
      runRound(run, meter, maxSteps, done + 1, show),
    );
    options.onRound(report);
    if (counts(report, curriculum) && !meter.spent) continue;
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
  const wins = new WinStore(curriculum);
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
      policy: addingWins(wins, curriculum, policy),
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
    ledger.saveWins(report.epoch, keptBy(report, wins.policyWins));
    if (counts(report, run.curriculum)) ledger.savePolicy(run.policy);
    return report;
  } finally {
    clearInterval(timer);
    save();
  }
}
