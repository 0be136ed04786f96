import { mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { invalid, RiglineError } from "../../../core/errors.js";
import { inlineDocument } from "../../../core/input/document.js";
import type { Updater } from "../../../experiments/adapters.js";
import { readState, Snapshots } from "../../../experiments/engine/snapshots.js";
import { parseExperiment } from "../../../experiments/load.js";
import { RECORDS_FILE } from "../../../experiments/records/read.js";
import { type ExperimentOutcome, runExperiment } from "../../../experiments/run.js";
import { writeReport } from "../../../reporting/experiment/index.js";
import { folderName } from "../../../store/files.js";
import type * as pb from "../../../wire/generated/messages.js";
import type { Context } from "../../context.js";
import type { Conversation } from "../conversation.js";
import { decodeObject } from "../requests.js";
import { clientUpdater, type UpdaterQuery } from "./client-adapters.js";
import { type AdapterReply, asker, encodeState } from "./messages.js";
import { registriesFor } from "./registries.js";

export async function run(
  context: Context,
  start: pb.RunExperimentStart__Output,
  conversation: Conversation<pb.RunExperimentResponse, AdapterReply>,
): Promise<pb.RunExperimentResponse> {
  const { catalog, languageModels, limits, isPrivate, dataFolder } = context;
  const { signal, send } = conversation;
  const given = decodeObject(start.configJson, "config", limits);
  const parsed = await parseExperiment(inlineDocument(given, "config"), {
    name: "experiment",
    folder: process.cwd(),
    confined: !isPrivate,
    registries: registriesFor(context, start, asker(conversation), signal),
  });
  const { ref, config, name } = parsed;
  const pythonCallable = start.pythonCallable.length > 0 ? start.pythonCallable : undefined;
  const experiment =
    ref && pythonCallable ? { ...parsed, ref: { ...ref, pythonCallable } } : parsed;
  const named =
    given.name && dataFolder ? join(dataFolder, "experiments", folderName(name)) : undefined;
  const kept = given.data ? config.data : named;
  const release = context.quotas.hold("total_lanes", config.concurrency);
  let [data, isComplete] = [kept, false];
  try {
    data ??= await mkdtemp(join(tmpdir(), "rigline-experiment-"));
    const outcome = await runExperiment(experiment, {
      data,
      acceptChanges: start.acceptChanges,
      environments: catalog,
      languageModels,
      signal,
      writeReport,
      onProgress: ({ run, update: done, updates: total, phase, done: episodes }) => {
        if (episodes === 0) send({ progress: { run, phase, done, total } });
      },
      warn: (warning) => send({ warning }),
    });
    isComplete = true;
    return { result: await resultOf(outcome) };
  } finally {
    release();
    context.lentUpdaters.giveBack(signal, isComplete);
    if (data && !kept) await rm(data, { recursive: true, force: true });
  }
}

async function resultOf({ data, runs }: ExperimentOutcome): Promise<pb.ExperimentResult> {
  const snapshots = new Snapshots(data);
  const results = runs.map(async ({ name, folder, rows }) => {
    const last = rows.findLast(({ mode }) => mode === "update") ?? rows[0];
    return {
      name,
      metricsJson: await readFile(join(folder, "metrics.json"), "utf8"),
      recordsJsonl: await readFile(join(folder, "records", RECORDS_FILE), "utf8"),
      state: last && encodeState(snapshots.get(last.snapshot)),
    };
  });
  return {
    runs: await Promise.all(results),
    report: encodeState(readState(join(data, "reports"))),
  };
}

export async function serveUpdates(
  { lentUpdaters, limits }: Context,
  start: pb.ClientAdapter__Output,
  conversation: Conversation<pb.ServeUpdatesResponse, AdapterReply>,
): Promise<pb.ServeUpdatesResponse> {
  if (start.name === "") throw invalid("An updater needs a name.");
  const updater = clientUpdater(start, asker<UpdaterQuery>(conversation), limits);
  let updates = 0;
  const counted: Updater = {
    ...updater,
    update(request) {
      updates++;
      return updater.update(request);
    },
  };
  if (await lentUpdaters.lend(start.name, counted, conversation.signal)) return { result: updates };
  // The cause might quote a held-out task.
  throw new RiglineError(
    "cancelled",
    "The experiment stopped before its end. The cause was reported to the client that started it.",
  );
}
