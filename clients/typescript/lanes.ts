import { RiglineError } from "../../dist/core/errors.js";
import { type Json, type JsonObject, parseJson, show } from "../../dist/core/json.js";
import { at } from "../../dist/util/arrays.js";
import { encodeSeeds } from "../../dist/wire/batch.js";
import type { MemberUse } from "../../dist/wire/generated/rigline/v1/MemberUse.js";
import type { Open } from "../../dist/wire/generated/rigline/v1/Open.js";
import {
  actionsMessage,
  type Cancellable,
  invalid,
  jsonText,
  type Seed,
  uint32,
  unsigned,
} from "./arguments.js";
import { type Description, readDescription } from "./results.js";
import { readSteps, type Step, type Steps } from "./steps.js";
import {
  cancelled,
  deferred,
  inBandError,
  type Request,
  type Response,
  type Transport,
  unlessAborted,
} from "./transport.js";

const AUTORESET = {
  next_step: "AUTORESET_NEXT_STEP",
  same_step: "AUTORESET_SAME_STEP",
  disabled: "AUTORESET_DISABLED",
} as const;

const FAULTS_IN_A_ROW = 3;
const ALL_ROWS = 2 ** 32 - 1;

export type Autoreset = keyof typeof AUTORESET;

export interface LaneOptions extends Cancellable {
  /** Stores a trace of each episode. */
  readonly record?: boolean | undefined;
  /** Gives each episode's start the observations that its Stages replayed: all, or this many of the last. */
  readonly stageObservations?: boolean | number | undefined;
}

export interface VectorOptions extends LaneOptions {
  /** Gymnasium's modes; "next_step" by default. */
  readonly autoreset?: Autoreset | undefined;
}

export interface ResetOptions extends Cancellable {
  readonly seed?: Seed | undefined;
  /** For the environment. The key "task" picks a named task. */
  readonly options?: JsonObject | undefined;
  /** Episodes with one key have the same task, seed and wrappers, on any stream. */
  readonly group?: string | undefined;
}

interface SomeLanes extends Cancellable {
  /** All by default. Calls on different lanes do not wait for each other. */
  readonly lanes?: readonly number[] | undefined;
}

export interface VectorResetOptions extends SomeLanes, Pick<ResetOptions, "options"> {
  /** One for each row, or a first one to which each lane adds its number. */
  readonly seed?: Seed | readonly (Seed | undefined)[] | undefined;
  /** One for each row, or one for all. */
  readonly group?: string | readonly string[] | undefined;
}

export interface CallOptions extends SomeLanes {
  readonly args?: readonly unknown[] | undefined;
  readonly kwargs?: Readonly<Record<string, unknown>> | undefined;
}

/** What a lane offers now; null where the environment does not say. */
interface Inspection {
  readonly stateView: Json;
  readonly validActions: Json;
  readonly tools: Json;
}

/** An aborted reset or step still happens: only its result is dropped. */
export interface VectorEnv extends Description {
  readonly laneCount: number;
  reset(options?: VectorResetOptions): Promise<Steps>;
  /** An action for each row. Three faults in a row on a lane are an error. */
  step(actions: ArrayLike<unknown>, options?: SomeLanes): Promise<Steps>;
  inspect(options?: SomeLanes): Promise<Inspection[]>;
  /** Calls a method of each lane's Python environment. A missing member has the code `not_found`. */
  call(name: string, options?: CallOptions): Promise<Json[]>;
  getAttr(name: string, options?: SomeLanes): Promise<Json[]>;
  /** An array has a value for each row. Any other value goes to all of them. */
  setAttr(name: string, values: unknown, options?: SomeLanes): Promise<void>;
  close(): void;
}

/** One environment, which never resets by itself. */
export interface Env extends Description {
  reset(options?: ResetOptions): Promise<Step>;
  step(action: unknown, options?: Cancellable): Promise<Step>;
  inspect(options?: Cancellable): Promise<Inspection>;
  close(): void;
}

type Source = Pick<Open, "environment" | "wrappers" | "curriculum">;

export async function openEnv(
  transport: Transport,
  source: Source,
  options: LaneOptions,
): Promise<Env> {
  const {
    laneCount: _,
    call,
    getAttr,
    setAttr,
    ...lanes
  } = await openVectorEnv(transport, source, 1, {
    ...options,
    autoreset: "disabled",
  });
  return {
    ...lanes,
    reset: async (options) => at((await lanes.reset(options)).rows(), 0),
    step: async (action, options) => at((await lanes.step([action], options)).rows(), 0),
    inspect: async (options) => at(await lanes.inspect(options), 0),
  };
}

export async function openVectorEnv(
  transport: Transport,
  source: Source,
  laneCount: number,
  { autoreset = "next_step", record, stageObservations: wanted = false, signal }: VectorOptions,
): Promise<VectorEnv> {
  if (!Object.hasOwn(AUTORESET, autoreset)) {
    throw invalid(`autoreset is one of ${Object.keys(AUTORESET).join(", ")}, not ${autoreset}.`);
  }
  const lanes = uint32("The number of lanes", laneCount);
  const stageObservations = wanted === true ? ALL_ROWS : uint32("stageObservations", wanted || 0);
  const { ask, close } = exchangeOn(transport);
  const open = { ...source, lanes, record, stageObservations, autoreset: AUTORESET[autoreset] };
  const description = await ask({ open }, signal)
    .then(({ opened }) => readDescription(opened))
    .catch((error) => {
      close();
      throw error;
    });

  const advance = async (request: Request<"Lanes">, signal: AbortSignal | undefined) => {
    const { steps } = await ask(request, signal);
    if (!steps) throw new RiglineError("internal", "The server answered with no steps.");
    const { streaks = [], causes = [] } = steps.faults ?? {};
    const stuck = streaks.findIndex((streak) => streak >= FAULTS_IN_A_ROW);
    if (stuck < 0) return readSteps(description.observationSpace, steps);
    const problem = `A lane faulted ${streaks[stuck]} times in a row: ${causes[stuck]}`;
    throw new RiglineError("fault", problem);
  };
  const warned = new Set<string | undefined>();
  const useMember = async (
    name: string,
    use: MemberUse,
    values: readonly unknown[],
    some: SomeLanes,
  ) => {
    const valuesJson = values.map((value) => jsonText(value) ?? "null");
    const member = { lanes: namedLanes(some), name, use, valuesJson };
    const { results = [], warning } = (await ask({ member }, some.signal)).members ?? {};
    if (warning && !warned.has(warning)) process.emitWarning(warning);
    warned.add(warning);
    return results.map(({ error, valueJson }) => {
      if (error) throw inBandError(error);
      return parseJson(valueJson || "null");
    });
  };
  return {
    ...description,
    laneCount,
    close,
    call: (name, { args = [], kwargs = {}, ...some } = {}) =>
      useMember(name, "MEMBER_USE_CALL", [{ args, kwargs }], some),
    getAttr: (name, some = {}) => useMember(name, "MEMBER_USE_CALL", [], some),
    async setAttr(name, values, some = {}) {
      const rows = some.lanes?.length ?? laneCount;
      if (Array.isArray(values) && values.length !== rows)
        throw invalid(`Expected ${rows} values, one for each lane, got ${values.length}.`);
      await useMember(name, "MEMBER_USE_SET", Array.isArray(values) ? values : [values], some);
    },
    async reset({ seed, group, options, signal, ...some } = {}) {
      const lanes = namedLanes(some);
      const rows = lanes ?? [...Array(laneCount).keys()];
      const groups = typeof group === "string" ? rows.map(() => group) : [...(group ?? [])];
      const reset = { lanes, groups, optionsJson: jsonText(options), ...seedsFor(rows, seed) };
      return advance({ reset }, signal);
    },
    async step(given, some = {}) {
      const lanes = namedLanes(some);
      const actions = actionsMessage(description.actionSpace, given, lanes?.length ?? laneCount);
      return advance({ step: { lanes, actions } }, some.signal);
    },
    async inspect(some = {}) {
      const { inspection } = await ask({ inspect: { lanes: namedLanes(some) } }, some.signal);
      return (inspection?.stateViews ?? []).map((view, row) => ({
        stateView: parseJson(view),
        validActions: parseJson(inspection?.validActions[row] ?? "null"),
        tools: parseJson(inspection?.tools[row] ?? "null"),
      }));
    },
  };
}

function namedLanes({ lanes }: SomeLanes): number[] | undefined {
  // On the wire, an empty list would name them all.
  if (lanes?.length === 0) throw invalid("lanes is empty. Name at least one, or leave it out.");
  return lanes && Array.from(lanes, (lane) => Number(unsigned("A lane", lane, 32)));
}

function seedsFor(lanes: readonly number[], seed: VectorResetOptions["seed"]) {
  if (seed === undefined) return {};
  const seeds: (Seed | undefined)[] = Array.isArray(seed)
    ? seed
    : lanes.map((lane) => unsigned("A seed", seed as Seed, 64) + BigInt(lane));
  if (seeds.length !== lanes.length) {
    throw invalid(`Expected ${lanes.length} seeds, one for each lane, got ${show(seeds.length)}.`);
  }
  return encodeSeeds(seeds.map((one) => (one === undefined ? one : unsigned("A seed", one, 64))));
}

/** Matches each response to its request, in whatever order they come. */
function exchangeOn(transport: Transport) {
  const waiting = new Map<number, ReturnType<typeof deferred<Response<"Lanes">>>>();
  let lastId = 0;
  let ending: RiglineError | undefined;
  const end = (why: RiglineError) => {
    ending ??= why;
    for (const { reject } of waiting.values()) reject(ending);
    waiting.clear();
  };
  const take = (response: Response<"Lanes">) => {
    if (response.error) waiting.get(response.id)?.reject(inBandError(response.error));
    else waiting.get(response.id)?.resolve(response);
    waiting.delete(response.id);
  };
  const call = transport.converse("Lanes", take, end);
  return {
    async ask(request: Request<"Lanes">, signal: AbortSignal | undefined) {
      if (ending) throw ending;
      if (signal?.aborted) throw cancelled(signal);
      const answer = deferred<Response<"Lanes">>();
      lastId = (lastId + 1) >>> 0;
      waiting.set(lastId, answer);
      call.write({ ...request, id: lastId });
      return unlessAborted(answer.promise, signal);
    },
    close() {
      end(new RiglineError("cancelled", "This stream is closed."));
      call.cancel();
    },
  };
}
