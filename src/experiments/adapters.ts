import type { z } from "zod";
import type { Awaitable } from "../core/environment.js";
import { parseWith } from "../core/input/located.js";
import type { Json, JsonObject } from "../core/json.js";
import type { Random, Seed } from "../core/random.js";
import type { Tool } from "../core/spaces.js";
import type { TokenCounts } from "../llm/meter.js";
import type { LanguageModel, ModelRef } from "../llm/model.js";
import type { Policy } from "../policies/policy.js";
import type { CodeFingerprint } from "../util/code-fingerprint.js";
import type { State } from "./state.js";

export interface Step {
  readonly action: Json;
  /** The model's whole reply, where the agent has one. */
  readonly said?: string | undefined;
  /** What the agent saw after the action. */
  readonly observation: Json;
  readonly reward: number;
  /** The environment called the action invalid, or a Contract blocked it. */
  readonly refused?: boolean | undefined;
}

/** One attempt at a train task: what the agent saw and did, and its verdict. A fault is a loss. */
export interface Trajectory {
  readonly taskId: string;
  readonly attributes: JsonObject;
  /** From 0. A task's attempts start alike, and differ in the agent's own draws. */
  readonly attempt: number;
  /** The environment's seed. */
  readonly seed: Seed;
  /** The first observation, which states the task. */
  readonly start: Json;
  /** What the agent was asked to do, where the environment says so apart. */
  readonly taskText?: string | undefined;
  readonly steps: readonly Step[];
  readonly success: boolean;
  readonly score: number;
  /** What went wrong in the agent's own code, that it ran out of time, or a fault's cause. */
  readonly error?: string | undefined;
}

/** Opens the experiment's model, metered. It throws if none is named, so call it only to use one. */
export type ModelSource = (other?: ModelRef) => LanguageModel;

/** Content only: nothing here leads to the run's folder, or to a task outside the batch. */
export interface UpdateRequest {
  readonly state: State;
  readonly trajectories: readonly Trajectory[];
  /** This update's number, from 1, and how many are planned. */
  readonly index: number;
  readonly total: number;
  /** For every draw that the update makes. */
  readonly seed: Seed;
  readonly model: ModelSource;
  /** The environment's. */
  readonly tools?: readonly Tool[] | undefined;
  /** Plays train tasks that it has already been given, once each, at this update's cost. */
  play(state: State, taskIds: readonly string[]): Promise<readonly Trajectory[]>;
  readonly signal: AbortSignal;
}

type Count = number | string | null | undefined;

/** An adapter's own counts of tokens. Undefined if it gave neither the input's nor the output's. */
export function reportedTokens(
  input: Count,
  cached: Count,
  output: Count,
): TokenCounts | undefined {
  if ((input ?? output ?? null) === null) return undefined;
  return {
    input: Number(input ?? 0),
    cachedInput: Number(cached ?? 0),
    output: Number(output ?? 0),
  };
}

export interface Update {
  readonly state: State;
  /** Goes on the update's record, as `update_summary.metrics`. */
  readonly summary?: JsonObject | undefined;
  /** What it used by its own account, beyond its calls to `model`. */
  readonly tokens?: TokenCounts | undefined;
  readonly costUsd?: number | undefined;
}

/**
 * Makes the next state. It keeps nothing between calls outside the state, so that a resume or a
 * rollback is exact. A file that is missing stands for an empty one, so all methods share one A_0.
 * One that throws leaves the last good state. It must let CapSpent and `cancelled` through.
 */
export interface Updater {
  /** How many attempts at each train task it wants. 1 by default. */
  readonly attempts?: number | undefined;
  /** Set if it can make just this many updates, so that another plan is refused. */
  readonly updates?: number | undefined;
  /** Stands for any input besides its options and code, such as files, so that a run on other input is not resumed. */
  readonly version?: string | undefined;
  /** Its code, where that is in a client. */
  readonly fingerprint?: CodeFingerprint | undefined;
  /** It calls `model`, so a missing key is reported before anything is spent. */
  readonly needsModel?: boolean | undefined;
  update(request: UpdateRequest): Awaitable<Update>;
  close?(): Awaitable<void>;
}

export interface AgentPolicy extends Policy {
  /** The model's latest reply in the episode that has this generator. */
  lastSaid?(random: Random): string | undefined;
}

/** A loaded state. */
export interface AgentPlayer {
  /** Called for each episode, so that its calls are metered apart, and once for a round of the rigger. */
  policy(model: ModelSource): AgentPolicy;
  close?(): Awaitable<void>;
}

interface RolloutBase {
  /** Its code, where that is in a client. */
  readonly fingerprint?: CodeFingerprint | undefined;
  readonly needsModel?: boolean | undefined;
  /** A_0, before the experiment's own `state` files are added. Empty by default. */
  initial?(): Awaitable<State>;
  close?(): Awaitable<void>;
}

/**
 * Plays on Rigline's lanes. It learns its task from the first observation, and keeps nothing from
 * one episode to the next. If `load` or `act` throws, the state is at fault: the episode is a loss
 * with an error. `query.fault` is a loss too. For an outage, throw a RiglineError with the code
 * `unavailable`, which stops the run so that it can be resumed.
 */
export interface Agent extends RolloutBase {
  load(state: State): Awaitable<AgentPlayer>;
}

/** A task of the index. `source` is SEAGym's, with its paths made absolute. */
export interface IndexedTask {
  readonly id: string;
  readonly attributes: JsonObject;
  readonly source: JsonObject;
  /** The reward that decides its score. "reward" by default. */
  readonly rewardKey?: string | undefined;
  /** SEAGym's canned scores, for a dry run. */
  readonly fixtures?: JsonObject | undefined;
}

export interface ExperimentTrial {
  readonly task: IndexedTask;
  /** The environment's seed, and the one for the agent's draws. Every snapshot gets the same pair. */
  readonly seed: Seed;
  readonly agentSeed: Seed;
}

export type TrialOutcome = {
  /** What the trial used, beyond its calls to `TrialBatch.model`. */
  readonly tokens?: TokenCounts | undefined;
  readonly costUsd?: number | undefined;
  readonly seconds?: number | undefined;
  /** The agent's steps, where `steps` does not list them, and those that a Stage replayed. */
  readonly stepCount?: number | undefined;
  readonly replayed?: number | undefined;
  readonly toolCalls?: number | undefined;
  /** For the record only. An updater never sees them. */
  readonly refs?: JsonObject | undefined;
} & (
  | { readonly fault: string }
  | {
      readonly fault?: undefined;
      /** The task's `scoring` turns these into a score and a success. */
      readonly rewards: Readonly<Record<string, number>>;
      /** The agent's own failure, such as a time-out. It rules out success. */
      readonly error?: string | undefined;
      /** Set by an environment's own verifier, whose success need not follow from its score. */
      readonly success?: boolean | undefined;
      readonly start?: Json | undefined;
      readonly taskText?: string | undefined;
      readonly steps?: readonly Step[] | undefined;
    }
);

export interface TrialBatch {
  readonly state: State;
  readonly trials: readonly ExperimentTrial[];
  readonly view?: { readonly name: string; readonly mode: string } | undefined;
  /** The model to play with, by name for a runner that calls it itself. */
  readonly modelRef: ModelRef;
  /** The metered model of one trial. */
  model(trial: number, other?: ModelRef): LanguageModel;
  /** How many trials to run at once. */
  readonly concurrency: number;
  /** An empty folder of this batch's own, which is kept if anything is written in it. */
  readonly folder: string;
  readonly signal: AbortSignal;
  /** Call it as each trial ends, in any order. A trial that is never reported is a fault. */
  report(trial: number, outcome: TrialOutcome): void;
}

/** Runs whole trials itself, as Harbor does. An error that it throws stops the run, which can be resumed. */
export interface TrialRunner extends RolloutBase {
  /** Refuses tasks that it cannot run, before anything is spent. */
  check?(tasks: readonly IndexedTask[]): Awaitable<void>;
  run(batch: TrialBatch): Promise<void>;
}

export type RolloutAdapter = Agent | TrialRunner;

export interface Setting {
  /** The config's folder, which paths in options start from. */
  readonly folder: string;
  /** The interpreter that the user chose, if any. */
  readonly python?: string | undefined;
}

/** An entry of a registry. It checks the options at once, and makes the adapter only when asked. */
export type Adapter<T> = (options: JsonObject) => (setting: Setting) => Awaitable<T>;

export function defineAdapter<Schema extends z.ZodType, T>(
  schema: Schema,
  create: (options: z.output<Schema>, setting: Setting) => Awaitable<T>,
): Adapter<T> {
  return (given) => {
    const options = parseWith(schema, given, "invalid_argument");
    return (setting) => create(options, setting);
  };
}
