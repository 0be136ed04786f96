import { RiglineError } from "../../dist/core/errors.js";
import { type Json, type JsonObject, parseJson, parseObject } from "../../dist/core/json.js";
import type { Space } from "../../dist/core/spaces.js";
import type { Candidate__Output } from "../../dist/wire/generated/rigline/v1/Candidate.js";
import type { Description__Output } from "../../dist/wire/generated/rigline/v1/Description.js";
import type { Epoch__Output } from "../../dist/wire/generated/rigline/v1/Epoch.js";
import type { Evaluation__Output } from "../../dist/wire/generated/rigline/v1/Evaluation.js";
import type { Lesson__Output } from "../../dist/wire/generated/rigline/v1/Lesson.js";
import type { Report__Output } from "../../dist/wire/generated/rigline/v1/Report.js";
import type { TaskSelection__Output } from "../../dist/wire/generated/rigline/v1/TaskSelection.js";
import { decodeSpace } from "../../dist/wire/space.js";
import type { Tasks } from "./arguments.js";

export interface Description {
  readonly name: string;
  readonly observationSpace: Space;
  readonly actionSpace: Space;
  readonly stepLimit: number | undefined;
  readonly metadata: JsonObject;
}

/** A faulted episode counts as not won, and also in `faults`. */
export interface Evaluation {
  readonly episodes: number;
  readonly successes: number;
  /** Undefined when no episode had a verdict. */
  readonly successRate: number | undefined;
  /** 95%, low and high. */
  readonly interval: readonly [number, number] | undefined;
  readonly meanScore: number | undefined;
  readonly meanSteps: number | undefined;
  readonly meanReturn: number | undefined;
  readonly faults: number;
  readonly faultCauses: readonly string[];
  readonly steps: number;
  readonly notes: readonly string[];
}

export interface Lesson {
  readonly wrappers: readonly JsonObject[];
  readonly wrapperSet: string;
  /** Undefined for fresh training tasks. */
  readonly tasks: Tasks | undefined;
  readonly weight: number;
  /** Set if the curriculum has parameters. */
  readonly parameters?: JsonObject;
}

export interface Epoch {
  readonly number: number;
  readonly lessons: readonly Lesson[];
  /** Set when the rigger made this epoch. */
  readonly report: Report | undefined;
}

export interface CurriculumEvaluation {
  readonly epoch: number;
  readonly lessons: readonly (Lesson & Evaluation)[];
  readonly heldOut: Evaluation | undefined;
}

export interface Candidate {
  readonly wrappers: Json;
  readonly task: string | undefined;
  readonly seed: bigint;
  readonly successRate: number | undefined;
  readonly witness: Json | undefined;
  readonly reason: string;
  /** Its share of the new epoch's episodes. */
  readonly weight: number | undefined;
  /** Set if the curriculum has parameters. */
  readonly parameters?: JsonObject;
}

export interface Report {
  /** The epoch that this round started. */
  readonly epoch: number;
  readonly diagnosis: string;
  /** The policy on this round's training tasks, with no lesson. */
  readonly baseline: Evaluation | undefined;
  readonly accepted: readonly Candidate[];
  /** Lessons with a witness, which the trainer's episodes are to judge. */
  readonly onTrial: readonly Candidate[];
  readonly rejected: readonly Candidate[];
  readonly heldOut: Evaluation | undefined;
}

export function present<T>(part: T | null | undefined): T {
  if (part) return part;
  throw new RiglineError("internal", "The server's answer lacks its result.");
}

export function readDescription(given: Description__Output | null | undefined): Description {
  const message = present(given);
  return {
    name: message.name,
    observationSpace: decodeSpace(message.observationSpace),
    actionSpace: decodeSpace(message.actionSpace),
    stepLimit: message.stepLimit || undefined,
    metadata: parseObject(message.metadataJson),
  };
}

export function readEvaluation(message: Evaluation__Output): Evaluation {
  const { episodes, successes, successRate, meanSteps, meanReturn, faults, faultCauses } = message;
  const { intervalLow: low, intervalHigh: high, meanScore, notes, steps } = message;
  const interval = low === undefined || high === undefined ? undefined : ([low, high] as const);
  const figures = { episodes, successes, successRate, interval, meanScore, meanSteps, meanReturn };
  return { ...figures, faults, faultCauses, notes, steps: Number(steps) };
}

function readParameters({ parametersJson }: { parametersJson: string }) {
  return parametersJson ? { parameters: parseObject(parametersJson) } : {};
}

export function readLesson(message: Lesson__Output): Lesson {
  const { wrappers, wrapperSet, tasks, weight = 1 } = message;
  const list = parseJson(wrappers?.json || "[]") as JsonObject[];
  return {
    wrappers: list,
    wrapperSet,
    tasks: tasks ? readTasks(tasks) : undefined,
    weight,
    ...readParameters(message),
  };
}

function readTasks({ seeds, ids, filterJson }: TaskSelection__Output): Tasks | undefined {
  if (filterJson) return { filter: parseObject(filterJson) };
  if (ids.length > 0) return { ids };
  if (seeds.length === 0) return undefined;
  return { seeds: seeds.map(({ first, last }) => ({ first: BigInt(first), last: BigInt(last) })) };
}

export function readEpoch({ epoch }: { epoch: Epoch__Output | null }): Epoch {
  const { number, lessons, report } = present(epoch);
  return {
    number,
    lessons: lessons.map(readLesson),
    report: report ? readReport(report) : undefined,
  };
}

export function readReport(message: Report__Output): Report {
  const { epoch, diagnosis, accepted, onTrial, rejected, heldOut } = message;
  return {
    epoch,
    diagnosis: diagnosis?.summary ?? "",
    baseline: diagnosis?.baseline ? readEvaluation(diagnosis.baseline) : undefined,
    accepted: accepted.map(readCandidate),
    onTrial: onTrial.map(readCandidate),
    rejected: rejected.map(readCandidate),
    heldOut: heldOut ? readEvaluation(heldOut) : undefined,
  };
}

function readCandidate(message: Candidate__Output): Candidate {
  const { wrappersJson, witnessJson, task, successRate, reason, weight } = message;
  const wrappers = parseJson(wrappersJson || "[]");
  const witness = witnessJson ? parseJson(witnessJson) : undefined;
  return {
    wrappers,
    task,
    seed: BigInt(message.seed),
    successRate,
    witness,
    reason,
    weight,
    ...readParameters(message),
  };
}
