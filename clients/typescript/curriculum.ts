import { at } from "../../dist/util/arrays.js";
import {
  type Cancellable,
  type EnvironmentOptions,
  invalid,
  jsonText,
  type Seed,
  sourceMessages,
  type Tasks,
  tasksMessage,
  uint32,
  uint64,
  wrappersMessage,
} from "./arguments.js";
import { type DrawCalls, drawCalls } from "./draws.js";
import {
  type Env,
  type LaneOptions,
  openEnv,
  openVectorEnv,
  type VectorEnv,
  type VectorOptions,
} from "./lanes.js";
import { type ModelOptions, modelMessage } from "./models.js";
import {
  type CurriculumEvaluation,
  type Epoch,
  present,
  type Report,
  readEpoch,
  readEvaluation,
  readLesson,
  readReport,
} from "./results.js";
import { evaluate, type Policy, policyRef, rollOut, type ScoringOptions } from "./rollouts.js";
import type { Transport } from "./transport.js";

/** Its values run from the easiest to the target. `via` is "options" by default. */
export type Parameter = { readonly via?: "options" | "kwargs" } & (
  | {
      readonly range: readonly [easy: number, target: number];
      /** Needed if both ends are whole numbers. */
      readonly integer?: boolean;
    }
  | { readonly levels: readonly unknown[] }
);

/** On reopening, whatever is left out keeps its stored value. */
export interface CurriculumOptions extends EnvironmentOptions {
  readonly env?: string | undefined;
  readonly seed?: Seed | undefined;
  readonly tasks?: Tasks | undefined;
  readonly heldOut?: Tasks | undefined;
  /** The environment's parameters, which the rigger moves from easy values to their targets. */
  readonly parameters?: Readonly<Record<string, Parameter>> | undefined;
  /** Known wins. */
  readonly witnesses?: readonly { seed?: Seed; task?: string; actions: readonly unknown[] }[];
  /**
   * `instructions` is your own guidance for the model that writes the lessons. "none" makes a
   * control, whose rounds score the held-out tasks and write no lessons.
   */
  readonly designer?:
    | "search"
    | "llm"
    | "none"
    | { readonly llm: ModelOptions & { readonly instructions?: string | undefined } }
    | undefined;
  /** The success rates that a lesson may have. */
  readonly band?: readonly [low: number, high: number] | undefined;
  readonly tasksPerRound?: number | undefined;
  /** The most that the rigger may spend while a trainer has lanes open, as a share of all steps. */
  readonly overhead?: number | undefined;
  /** The parts of the observation or info that tell places apart in search. */
  readonly cell?: readonly string[] | undefined;
  /** The numbers of the rule that weighs lessons, as in `{ plain_floor: 0.2 }`. */
  readonly scheduler?: Readonly<Record<string, number>> | undefined;
  /** Keeps the curriculum although its environment's code or data has changed. */
  readonly acceptChanges?: boolean | undefined;
}

export interface LessonPlan {
  readonly wrappers?: readonly object[] | undefined;
  /** Fresh training tasks by default. */
  readonly tasks?: Tasks | undefined;
  readonly weight?: number | undefined;
  /** Values of the curriculum's parameters. Any that are left out are at their targets. */
  readonly parameters?: Readonly<Record<string, unknown>> | undefined;
}

export interface EndEpochOptions extends Cancellable {
  /** A fixed policy whose success is reported on every candidate too. */
  readonly baseline?: Policy | undefined;
  readonly maxSteps?: number | undefined;
  readonly maxTokens?: number | undefined;
  readonly deterministic?: boolean | undefined;
}

export interface Curriculum extends DrawCalls {
  readonly name: string;
  /** Each episode draws a lesson, and a new epoch reaches each lane at its next reset. */
  make(options?: LaneOptions): Promise<Env>;
  makeVec(lanes: number, options?: VectorOptions): Promise<VectorEnv>;
  /** The current epoch, or the one with this number. */
  epoch(options?: Cancellable & { readonly number?: number }): Promise<Epoch>;
  /** Starts a new epoch with exactly these lessons. */
  set(lessons: readonly LessonPlan[], options?: Cancellable): Promise<Epoch>;
  /**
   * Starts a new epoch with an old one's lessons. `withState` also brings back what the rigger knew
   * then: its table, wins and budget.
   */
  rollback(epoch: number, options?: Cancellable & { readonly withState?: boolean }): Promise<Epoch>;
  /** Scores a policy on each lesson and on the held-out tasks. The result is stored, and changes no lesson. */
  evaluate(policy: Policy, options?: ScoringOptions): Promise<CurriculumEvaluation>;
  /**
   * Runs one round of the rigger, and starts the next epoch. Aborting it stops the round. Once there
   * are training episodes or draws, it needs no policy.
   */
  endEpoch(policy?: Policy, options?: EndEpochOptions): Promise<Report>;
}

export async function openCurriculum(
  transport: Transport,
  name: string,
  options: CurriculumOptions,
): Promise<Curriculum> {
  await transport.call("OpenCurriculum", { name, ...definition(options) }, options.signal);
  const source = { curriculum: name };
  return {
    name,
    ...drawCalls(transport, name),
    make: (options = {}) => openEnv(transport, source, options),
    makeVec: (lanes, options = {}) => openVectorEnv(transport, source, lanes, options),
    async epoch({ number, signal } = {}) {
      const request = { ...source, number: uint32("An epoch", number) };
      return readEpoch(await transport.call("GetEpoch", request, signal));
    },
    async set(lessons, { signal } = {}) {
      const request = { ...source, lessons: lessons.map(lessonMessage) };
      return readEpoch(await transport.call("SetLessons", request, signal));
    },
    async rollback(epoch, { withState, signal } = {}) {
      const request = { ...source, withState, number: uint32("An epoch", epoch ?? Number.NaN) };
      return readEpoch(await transport.call("Rollback", request, signal));
    },
    async evaluate(policy, options = {}) {
      const { curriculumEvaluation } = await evaluate(transport, source, policy, options);
      const { epoch, lessons, evaluations, heldOut } = present(curriculumEvaluation);
      return {
        epoch,
        lessons: lessons.map((lesson, index) => ({
          ...readLesson(lesson),
          ...readEvaluation(at(evaluations, index)),
        })),
        heldOut: heldOut ? readEvaluation(heldOut) : undefined,
      };
    },
    async endEpoch(policy, { baseline, maxSteps, maxTokens, deterministic, signal } = {}) {
      const start = {
        ...source,
        deterministic,
        maxSteps: uint64("maxSteps", maxSteps),
        maxTokens: uint64("maxTokens", maxTokens),
        policy: policy === undefined ? undefined : await policyRef(transport, policy, signal),
        baseline: baseline && (await policyRef(transport, baseline, signal)),
      };
      const result = await rollOut(transport, "EndEpoch", { start }, [policy, baseline], signal);
      return readReport(present(result.report));
    },
  };
}

function definition(options: CurriculumOptions) {
  const { designer, overhead, cell, band: [bandLow, bandHigh] = [], witnesses = [] } = options;
  const tasksPerRound = uint32("tasksPerRound", options.tasksPerRound);
  if (overhead !== undefined && typeof overhead !== "number")
    throw invalid(`overhead must be a number, not ${jsonText(overhead)}.`);
  if (
    cell !== undefined &&
    !(Array.isArray(cell) && cell.every((part) => typeof part === "string"))
  )
    throw invalid(`cell must be a list of strings, not ${jsonText(cell)}.`);
  return {
    ...sourceMessages(options.env, options),
    seed: uint64("A seed", options.seed),
    tasks: tasksMessage(options.tasks),
    heldOut: tasksMessage(options.heldOut),
    parameters: options.parameters && {
      declared: Object.entries(options.parameters).map(parameterMessage),
    },
    witnesses: witnesses.map(({ seed, task, actions }) => ({
      task,
      seed: uint64("A seed", seed),
      actionsJson: jsonText(actions),
    })),
    ...(options.acceptChanges && { acceptChanges: true }),
    settings: {
      ...(typeof designer === "object"
        ? {
            designer: "llm",
            llm: { model: modelMessage(designer.llm), instructions: designer.llm.instructions },
          }
        : { designer }),
      bandLow,
      bandHigh,
      tasksPerRound,
      overhead,
      cell: cell && { parts: cell },
      scheduler: options.scheduler && {
        settings: Object.entries(options.scheduler).map(([name, value]) => ({ name, value })),
      },
    },
  };
}

function parameterMessage([name, parameter]: [string, Parameter]) {
  const { via, range, integer, levels, ...others } = Object(parameter);
  const isRange = Array.isArray(range) && range.length === 2 && range.every(Number.isFinite);
  if (Object.keys(others).length === 0 && isRange && levels === undefined)
    return { name, via, range: { easy: range[0], target: range[1], integer } };
  if (Object.keys(others).length === 0 && Array.isArray(levels) && range === undefined)
    return { name, via, levels: { valuesJson: levels.map((level) => jsonText(level) ?? "null") } };
  const forms = "{range: [easy, target], integer, via} or {levels, via}";
  throw invalid(`The parameter "${name}" must be ${forms}, not ${jsonText(parameter)}.`);
}

function lessonMessage({ wrappers, tasks, weight, parameters, ...others }: LessonPlan) {
  // A lesson that was read from an epoch may be set again.
  const stranger = Object.keys(others).find((key) => key !== "wrapperSet");
  if (stranger)
    throw invalid(`A lesson has wrappers, tasks, weight and parameters, but no "${stranger}".`);
  return {
    wrappers: wrappersMessage(wrappers),
    tasks: tasksMessage(tasks),
    weight,
    parametersJson: jsonText(parameters),
  };
}
