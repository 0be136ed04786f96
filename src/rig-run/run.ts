// The resumable run behind `rigline rig`.

import { subtle } from "node:crypto";
import { conflict, type RiglineError } from "../core/errors.js";
import { contentHash, type Json } from "../core/json.js";
import { Meter } from "../llm/meter.js";
import { openLanguageModels } from "../llm/models.js";
import { readModel } from "../policies/onnx/registry.js";
import { storedReports } from "../rigger/export/lessons.js";
import { exportRun } from "../rigger/export/run.js";
import type { PolicyChoice, RigFile } from "./file.js";
import { RigLedger } from "./ledger.js";
import { openCurriculum, openPolicies, type RigHost } from "./open.js";
import { type RigRun, type RigRunHooks, roundsDone, runRounds } from "./rounds.js";

export interface RigRunOptions extends RigRunHooks {
  readonly acceptChanges?: boolean | undefined;
  readonly assisted?: boolean | undefined;
  /** Called once the curriculum is open, and gives the signal that stops the run. */
  whenInterrupted(): AbortSignal;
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
  const run = { file, curriculum, languageModels, ledger, policy, hooks: options, signal };
  const unlessInterrupted = (error: unknown) => {
    if (!signal.aborted) throw error;
    return undefined;
  };
  const reason = await runRounds(run).catch(unlessInterrupted);
  const exported = signal.aborted
    ? undefined
    : await exportIfAsked(run, options).catch(unlessInterrupted);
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

async function exportIfAsked(
  { file, curriculum, ledger, signal }: RigRun,
  { assisted, warn, withProgress }: RigRunOptions,
) {
  const { export: folder, policy } = file;
  if (!folder) return undefined;
  const counts = await withProgress((show) =>
    exportRun(curriculum, folder, {
      ownWins: storedReports(curriculum).flatMap(({ epoch }) => ledger.wins(epoch)),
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
    return { ...choice.agent, model: { model, url: url ?? listed?.url } };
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
