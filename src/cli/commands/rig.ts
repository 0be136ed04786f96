import { resolve } from "node:path";
import type { Command } from "commander";
import { RiglineError } from "../../core/errors.js";
import type { ModelSettings } from "../../llm/endpoint.js";
import { Meter } from "../../llm/meter.js";
import { openLanguageModels } from "../../llm/models.js";
import { loadRigFile, type RigFile } from "../../rig-run/file.js";
import { Ledger } from "../../rig-run/ledger.js";
import { checkRigFile, openCurriculum, openPolicies } from "../../rig-run/open.js";
import { policyChanged, policyDigest } from "../../rig-run/policy.js";
import { type Run, roundsDone, runRounds } from "../../rig-run/rounds.js";
import { exportRun } from "../../rigger/export.js";
import { storedReports } from "../../rigger/export-lessons.js";
import { type Context, openContext } from "../../server/context.js";
import { counted } from "../../util/text.js";
import { enterFolder, INTERRUPTED, whenInterrupted } from "../long-run.js";
import { addRuntimeOptions, type EnvironmentFlags } from "../options/environment.js";
import { type JsonFlag, warn } from "../output.js";
import { withProgress } from "../progress.js";
import { Display } from "../rig-output.js";

interface Flags extends Pick<EnvironmentFlags, "supervision">, JsonFlag {
  readonly data?: string;
  readonly export?: string;
  readonly assisted?: boolean;
  readonly acceptChanges?: boolean;
  readonly python?: string;
  /** From --config. */
  readonly models?: readonly ModelSettings[];
}

export function addRig(program: Command): void {
  addRuntimeOptions(program.command("rig"))
    .description("run the rigger on its own, or go on with a run")
    .argument("<file>", "YAML or JSON")
    .option("--data <dir>", "where the run is stored (default: runs/NAME beside the file)")
    .option("--export <dir>", "write accepted lessons and winning trajectories here")
    .option("--assisted", "also export lessons that hint or rewrite actions, and their wins")
    .option("--accept-changes", "keep the run although its environment or policy has changed")
    .action(rig);
}

async function rig(path: string, flags: Flags): Promise<void> {
  const file = withFlags(await loadRigFile(path), flags);
  if (flags.assisted && !file.export) {
    throw new RiglineError("invalid_argument", "--assisted needs --export DIR.");
  }
  await checkRigFile(file);
  enterFolder(file.folder);
  const { data, python, workers } = file;
  const context = await openContext({
    ...flags.supervision,
    keyVariables: file.models?.flatMap((model) => model.api_key_env ?? []),
    allowed: ["*"],
    models: file.models,
    anyModel: true,
    data,
    python,
    workers,
  });
  try {
    await runIn(context, file, flags);
  } finally {
    await context.close();
  }
}

/** A flag's path is relative to where the command was typed. */
function withFlags(file: RigFile, flags: Flags): RigFile {
  const { data = file.data, export: folder = file.export, python = file.python } = flags;
  return {
    ...file,
    data: resolve(data),
    export: folder && resolve(folder),
    python: python?.includes("/") ? resolve(python) : python,
    models: [...(file.models ?? []), ...(flags.models ?? [])],
  };
}

async function runIn(context: Context, file: RigFile, flags: Flags): Promise<void> {
  const { name, data, cache, models } = file;
  const languageModels = openLanguageModels({
    models,
    data: cache === false ? undefined : typeof cache === "string" ? cache : data,
    cachesEveryModel: Boolean(cache),
    anyModel: true,
  });
  const ledger = new Ledger(data, name);
  if (context.store.curriculum(name) === undefined) {
    await openPolicies(file, languageModels, new Meter(file.budget));
    ledger.clear();
  }
  const curriculum = await openCurriculum(file, context, flags.acceptChanges);
  if (curriculum.split.warning) warn(curriculum.split.warning);
  const display = new Display(flags.json === true);
  const done = roundsDone(curriculum);
  const [policy, startedAt] = [await policyDigest(file), curriculum.epoch.number];
  if (done > 0 && (flags.acceptChanges || ledger.policy === undefined)) ledger.savePolicy(policy);
  if (done >= file.epochs && ledger.policy !== policy) throw policyChanged(file);
  if (done > 0 && done < file.epochs) display.say(`Going on after ${counted(done, "round")}.`);
  const signal = whenInterrupted();
  const run = { file, curriculum, languageModels, ledger, policy, display, signal };
  const unlessInterrupted = (error: unknown) => {
    if (!signal.aborted) throw error;
    return undefined;
  };
  const reason = await runRounds(run).catch(unlessInterrupted);
  const exported = signal.aborted
    ? undefined
    : await exportIfAsked(run, flags).catch(unlessInterrupted);
  if (signal.aborted) process.exitCode = INTERRUPTED;
  const ending = reason === undefined ? "done" : "budget_spent";
  display.finish({
    name,
    status: signal.aborted ? "interrupted" : ending,
    reason,
    data,
    epoch: curriculum.epoch.number,
    rounds: roundsDone(curriculum),
    startedAt,
    spent: ledger.account.spent,
    reports: storedReports(curriculum),
    exported,
  });
}

async function exportIfAsked({ file, curriculum, ledger, signal }: Run, { assisted }: Flags) {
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
