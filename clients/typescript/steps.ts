import { isTensorColumn, readValue } from "../../dist/core/batch.js";
import type { Tensor } from "../../dist/core/dtypes.js";
import { type Json, type JsonObject, parseJson, parseObject } from "../../dist/core/json.js";
import { leavesOf, type Space } from "../../dist/core/spaces.js";
import { at, range } from "../../dist/util/arrays.js";
import { decodeBatch, decodeData } from "../../dist/wire/batch.js";
import type { Batch__Output } from "../../dist/wire/generated/rigline/v1/Batch.js";
import type { Steps__Output } from "../../dist/wire/generated/rigline/v1/Steps.js";

/** What Rigline itself has to say about a step. Each is there only when it applies. */
export interface Facts {
  seed?: bigint;
  /** Seeds the hooks in place of `seed`. The reset option `hook_seed` takes it. */
  hookSeed?: number;
  epoch?: number;
  wrapperSet?: string;
  task?: string;
  /** The observation before each action that Stages replayed, if the lanes asked for them. */
  stageObservations?: Observations & { readonly length: number };
  parameters?: JsonObject;
  /** The bare environment's verdict. A fault has none, and no return. */
  success?: boolean;
  score?: number;
  envReturn?: number;
  legs?: Json;
  trace?: string;
  /** Why a Contract blocked the action. */
  blocked?: string;
  /** The environment that a Chain moved on to. */
  handOff?: string;
  /** What broke. */
  fault?: string;
}

export interface Step {
  readonly observation: Json;
  readonly reward: number;
  readonly terminated: boolean;
  readonly truncated: boolean;
  readonly info: JsonObject;
  readonly facts: Facts;
  /** 1 for each allowed choice, where the environment has action masks. */
  readonly actionMask?: Uint8Array;
  /** In the same-step mode: how the last episode ended. The rest is of the next one's start. */
  readonly final?: { readonly observation: Json; readonly info: JsonObject; readonly facts: Facts };
}

export interface Observations {
  /** Each tensor leaf's elements, row first, by its keys joined with "."; "" for a plain one. */
  readonly tensors: Readonly<Record<string, Tensor>>;
  /** One row as plain data. */
  row(index: number): Json;
}

/** A row for each lane that was named. The typed arrays cost nothing a row; `rows()` does. */
export interface Steps {
  readonly observations: Observations;
  readonly rewards: Float64Array;
  readonly terminated: Uint8Array;
  readonly truncated: Uint8Array;
  /** The rows' action masks, end to end, where the environment has them. */
  readonly actionMasks: Uint8Array | undefined;
  readonly replayedSteps: number;
  /** Steps of Stages that snapshots stood in for. */
  readonly skippedSteps: number;
  rows(): Step[];
}

const [FAILURE, SUCCESS, FAULT] = [1, 2, 3];

export function readObservations(space: Space, message: Batch__Output | null): Observations {
  const batch = decodeBatch(message);
  const tensors = leavesOf(space).flatMap(({ path }, index) => {
    const column = at(batch, index);
    return isTensorColumn(column) ? [[path, { dtype: column.dtype, data: column.data }]] : [];
  });
  return { tensors: Object.fromEntries(tensors), row: (row) => readValue(space, batch, row) };
}

export function readSteps(space: Space, message: Steps__Output): Steps {
  const observations = readObservations(space, message.observations);
  const rewards = decodeData("float64", message.rewards) as Float64Array;
  const { terminated, truncated, infos, ends, replayedSteps, skippedSteps } = message;
  const actionMasks = message.actionMasks.length > 0 ? message.actionMasks : undefined;
  const width = message.actionMasks.length / rewards.length;
  const rows = () => {
    const steps: (Step & { final?: Step["final"] })[] = range(rewards.length).map((row) => ({
      observation: observations.row(row),
      reward: at(rewards, row),
      terminated: terminated[row] === 1,
      truncated: truncated[row] === 1,
      info: parseObject(infos[row] ?? ""),
      facts: {},
      ...(actionMasks && { actionMask: actionMasks.subarray(row * width, (row + 1) * width) }),
    }));
    if (ends?.finalObservations) {
      const last = readObservations(space, ends.finalObservations);
      for (const [i, row] of ends.rows.entries()) {
        const info = parseObject(ends.finalInfos[i] ?? "");
        steps[row] = { ...at(steps, row), final: { observation: last.row(i), info, facts: {} } };
      }
    }
    addFacts(steps, message);
    for (const { row, length, observations: batch } of message.starts?.stageObservations ?? [])
      at(steps, row).facts.stageObservations = { ...readObservations(space, batch), length };
    return steps;
  };
  return {
    observations,
    rewards,
    terminated,
    truncated,
    actionMasks,
    replayedSteps,
    skippedSteps,
    rows,
  };
}

function addFacts(steps: readonly Step[], message: Steps__Output): void {
  const { starts, ends, blocked, handOffs, faults } = message;
  const ofStart = (row: number) => at(steps, row).facts;
  const ofAction = (row: number) => at(steps, row).final?.facts ?? ofStart(row);
  starts?.rows.forEach((row, i) => {
    const facts = ofStart(row);
    if (starts.seeds.length > 0 && starts.seeded[i] !== 0) {
      facts.seed = starts.seeds.readBigUInt64LE(i * 8);
    }
    if (starts.epochs.length > 0) facts.epoch = starts.epochs[i];
    if (starts.wrapperSets[i]) facts.wrapperSet = starts.wrapperSets[i];
    if (Number(starts.hookSeeds[i]) >= 0) facts.hookSeed = Number(starts.hookSeeds[i]);
    if (starts.parameters[i]) facts.parameters = parseObject(starts.parameters[i]);
    if (starts.tasks[i]) facts.task = starts.tasks[i];
  });
  ends?.rows.forEach((row, i) => {
    const [facts, outcome] = [ofAction(row), ends.outcomes[i]];
    if (outcome === SUCCESS || outcome === FAILURE) {
      facts.success = outcome === SUCCESS;
      facts.score = ends.scores.readDoubleLE(i * 8);
    }
    if (outcome !== FAULT) facts.envReturn = ends.envReturns.readDoubleLE(i * 8);
    if (ends.legs[i]) facts.legs = parseJson(ends.legs[i]);
    if (ends.traces[i]) facts.trace = ends.traces[i];
  });
  blocked?.rows.forEach((row, i) => {
    ofAction(row).blocked = blocked.texts[i];
  });
  handOffs?.rows.forEach((row, i) => {
    ofAction(row).handOff = handOffs.texts[i];
  });
  faults?.rows.forEach((row, i) => {
    (faults.atStart[i] ? ofStart(row) : ofAction(row)).fault = faults.causes[i];
  });
}
