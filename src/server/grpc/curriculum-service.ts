import { once } from "node:events";
import { Follower } from "../../cluster/follower.js";
import { batchOf } from "../../core/batch.js";
import { invalid } from "../../core/errors.js";
import { type Limits, overLimit } from "../../core/input/limits.js";
import { type JsonObject, stringifyJson } from "../../core/json.js";
import { summarizeWarnings } from "../../core/warnings.js";
import type { Curriculum } from "../../curriculum/curriculum.js";
import { exportCurriculum, storedDefinition } from "../../curriculum/export-file.js";
import type { Recording } from "../../curriculum/recorded-witnesses.js";
import { mapStoredLessons, storedEpoch } from "../../curriculum/stored-epochs.js";
import { ifUnplayable, Unplayable } from "../../curriculum/unplayable.js";
import type { Report } from "../../rigger/report.js";
import { counted, wellFormed } from "../../util/text.js";
import { mapInTurns } from "../../util/turns.js";
import { encodeBatch } from "../../wire/batch.js";
import type * as pb from "../../wire/generated/messages.js";
import { encodeDescription } from "../../wire/space.js";
import { environmentsFor } from "../access/held-out.js";
import { requireRole } from "../access/roles.js";
import type { Context } from "../context.js";
import { preferShortPauses } from "../ops/engine-flags.js";
import { errorMessage, unary } from "./calls.js";
import { checkOpening, checkSplit, isNameAlone, redactHeldOut } from "./curriculum-access.js";
import { drawCallsOf } from "./draws.js";
import { forwardingService } from "./forwarding.js";
import { decodeModelRef } from "./model-ref.js";
import {
  decodeJson,
  decodeObject,
  decodeParameters,
  decodeRef,
  decodeSelection,
  decodeWrappers,
} from "./requests.js";
import { encodeLesson, encodeReport } from "./responses.js";
import { lessonsKey, rollbackKey } from "./retry-keys.js";
import { loadRigger, serveRound } from "./round.js";

interface Asked {
  readonly withoutLessons: boolean;
}

async function recounted(report: Report): Promise<Report> {
  return (await import("../../rigger/stored-report.js")).withFaultsAsLosses(report);
}

export function curriculumService(context: Context): pb.CurriculumServiceHandlers {
  const { cluster, curricula, store, limits, role } = context;
  if (cluster instanceof Follower) return forwardingService(cluster, context);

  const epochOf = async (name: string, { withoutLessons }: Asked, number?: number) => {
    const row = storedEpoch(store, name, number);
    const lessons = withoutLessons ? [] : await mapStoredLessons(store, row, encodeLesson);
    const stored = row.report as Report | undefined;
    const report = stored && redactHeldOut(encodeReport(await recounted(stored)), role);
    const startedAt = store.epochStart(name, row.number)?.startedAt;
    return { epoch: { number: row.number, lessons, report, startedAt } };
  };

  /** The answer is the caller's own epoch, even if another starts while the followers take it up. */
  const announceEpoch = async (curriculum: Curriculum, asked: Asked, number?: number) => {
    const answer = await epochOf(curriculum.name, asked, number ?? curriculum.epoch.number);
    await cluster.spread();
    return answer;
  };

  const withWarnings = async <Answer>(curriculum: Curriculum, answer: Answer) => {
    const target = { ...curriculum.target, environments: environmentsFor(context, curriculum) };
    const sets = curriculum.epoch.lessons.map(({ set }) => set);
    const stageWarnings = await context.stages.check(target, sets);
    const warnings = [
      curriculum.split.warning,
      summarizeWarnings(target.description, stageWarnings),
    ];
    return { ...answer, warning: warnings.filter(Boolean).join("\n") };
  };

  const draws = drawCallsOf(context);

  return {
    OpenCurriculum: unary(async (request) => {
      await checkOpening(context, request);
      // Loaded now, because loading it at the first round would stall the curriculum's streams.
      await loadRigger();
      preferShortPauses();
      const opening = curricula.open({
        name: request.name,
        ref: request.environment ? decodeRef(request.environment, limits) : undefined,
        wrappers: request.wrappers ? await decodeWrappers(request.wrappers, limits) : undefined,
        parameters: decodeParameters(request.parameters, limits),
        seed: request.seed === undefined ? undefined : BigInt(request.seed),
        tasks: decodeSelection(request.tasks, limits),
        heldOut: decodeSelection(request.heldOut, limits),
        settings: decodeSettings(request.settings),
        acceptChanges: request.acceptChanges,
        witnesses: request.witnesses.map(({ seed, task, actionsJson, recording }) => ({
          seed: seed === undefined ? undefined : BigInt(seed),
          id: task,
          actions: decodeJson(actionsJson, "A witness", limits),
          recording: recording ? decodeRecording(recording, limits) : undefined,
        })),
      });
      const curriculum = await (isNameAlone(request) ? opening.catch(ifUnplayable) : opening);
      if (curriculum instanceof Unplayable)
        return { ...(await epochOf(request.name, request)), warning: curriculum.message };
      return withWarnings(curriculum, await announceEpoch(curriculum, request));
    }),
    ListCurricula: unary(() => ({ curricula: store.curricula() })),
    GetEpoch: unary(async (request) => {
      const { curriculum: name, number } = request;
      const curriculum = await curricula.get(name, { onlyReads: true }).catch(ifUnplayable);
      const current = curriculum instanceof Unplayable ? undefined : curriculum.epoch.number;
      return epochOf(name, request, number ?? current);
    }),
    SetLessons: unary(async (request) => {
      if (request.lessons.length > limits.lessons) {
        const fact = `The epoch has ${counted(request.lessons.length, "lesson")}`;
        throw invalid(overLimit(limits, "lessons", fact));
      }
      const curriculum = await curricula.get(request.curriculum);
      const lessons = await mapInTurns(
        request.lessons,
        async ({ wrappers, tasks, weight, parametersJson: parameters }) => {
          decodeObject(parameters, "A lesson's parameters", limits);
          return {
            wrappers: await decodeWrappers(wrappers, limits),
            tasks: decodeSelection(tasks, limits),
            weight,
            parameters,
          };
        },
      );
      const number = await curriculum.set(lessons, await lessonsKey(request));
      return withWarnings(curriculum, await announceEpoch(curriculum, request, number));
    }),
    Rollback: unary(async (request) => {
      const curriculum = await curricula.get(request.curriculum);
      const key = rollbackKey(request);
      const number = request.withState
        ? await curriculum.restore(request.number, key)
        : await curriculum.rollback(request.number, key);
      return announceEpoch(curriculum, request, number);
    }),
    ExportCurriculum: unary(async ({ curriculum: name }) => {
      if (storedDefinition(store, name).heldOut)
        requireRole(role, "evaluator", "Exporting a curriculum with held_out=");
      return { file: Buffer.from((await exportCurriculum(store, name)).text) };
    }),
    ImportCurriculum: unary(async ({ file, fileName, name, pythonCallable }) => {
      const { readCurriculumFile } = await import("../../curriculum/import-file.js");
      const read = await readCurriculumFile(file, fileName || "The file", limits);
      const ref = { ...read.ref, ...(pythonCallable.length > 0 && { pythonCallable }) };
      const request = { ...read, ref, name: name || read.name };
      await checkSplit(context, request);
      await loadRigger();
      const curriculum = await curricula.open(request);
      const answer = { name: request.name, epoch: curriculum.epoch.number };
      await cluster.spread();
      return withWarnings(curriculum, answer);
    }),
    Draw: unary((request) => draws.draw(request)),
    Grade: unary((request) => draws.grade(request)),
    Observe: unary((request) => draws.observe(request)),
    ListDemonstrations: (call) => void streamDemonstrations(context, call),
    EndEpoch: (call) => serveRound(context, cluster, call),
  };
}

function decodeRecording(message: pb.Recording__Output, limits: Limits): Recording {
  const { dataset, episode, optionsJson, firstObservationJson: first, totalReward } = message;
  return {
    dataset,
    episode: Number(episode),
    options: decodeObject(optionsJson, "A recording's options", limits),
    firstObservation: first ? decodeJson(first, "A recording's observation", limits) : undefined,
    totalReward,
  };
}

function decodeSettings(message: pb.RiggerSettings__Output | null): JsonObject {
  const given = {
    designer: message?.designer,
    band_low: message?.bandLow,
    band_high: message?.bandHigh,
    baseline_rollouts: message?.baselineRollouts,
    validation_rollouts: message?.validationRollouts,
    protocol: message?.protocol,
    max_validation_rollouts: message?.maxValidationRollouts,
    tasks_per_round: message?.tasksPerRound,
    held_out_episodes: message?.heldOutEpisodes,
    overhead: message?.overhead,
    cell: message?.cell?.parts,
    scheduler: message?.scheduler
      ? Object.fromEntries(message.scheduler.settings.map(({ name, value }) => [name, value]))
      : undefined,
    llm: message?.llm ? decodeLlmDesigner(message.llm) : undefined,
    search: message?.search
      ? { objective: message.search.objective, harder: message.search.harder }
      : undefined,
  };
  return Object.fromEntries(
    Object.entries(given).filter(([, value]) => value !== undefined),
  ) as JsonObject;
}

function decodeLlmDesigner({ model, objective, instructions }: pb.LlmDesigner__Output) {
  return { ...decodeModelRef(model), objective, instructions };
}

type Call = Parameters<pb.CurriculumServiceHandlers["ListDemonstrations"]>[0];

async function streamDemonstrations(context: Context, call: Call): Promise<void> {
  const cancelled = new AbortController();
  const { signal } = cancelled;
  const cancel = () => cancelled.abort();
  call.on("cancelled", cancel).on("error", cancel);
  try {
    const { since, assisted, lucky } = call.request;
    const { demonstrations } = await import("../../rigger/wins/demonstrations.js");
    const curriculum = await context.curricula.get(call.request.curriculum);
    const { description } = curriculum.target;
    call.write({ description: encodeDescription(description) });
    const warn = (text: string) => void call.write({ warning: wellFormed(text) });
    const environments = environmentsFor(context, curriculum);
    const options = { since, assisted, lucky, signal, warn, environments };
    for await (const found of demonstrations(curriculum, options)) {
      const demonstration = {
        task: found.task.id,
        seed: String(found.task.seed),
        wrappersJson: stringifyJson(found.set.data),
        assisted: found.assisted,
        epoch: found.epoch,
        observations: encodeBatch(found.observations),
        actions: encodeBatch(batchOf(description.actionSpace, found.actions)),
        rewards: [...found.rewards],
        finalObservation: encodeBatch(found.finalObservation),
        terminated: found.terminated,
        infos: [...found.infos],
      };
      if (!call.write({ demonstration })) await once(call, "drain", { signal });
    }
  } catch (error) {
    if (!signal.aborted) call.write({ error: errorMessage(error) });
  }
  if (!signal.aborted) call.end();
}
