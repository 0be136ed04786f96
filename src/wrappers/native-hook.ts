import { concatMap, defaultIfEmpty, map, type OperatorFunction, of, take } from "rxjs";
import { z } from "zod";
import { invalid, messageOf } from "../core/errors.js";
import { plainCopy } from "../core/input/plain-copy.js";
import type { Json, JsonObject } from "../core/json.js";
import { at } from "../util/arrays.js";
import { suggest } from "../util/text.js";
import type { HookBatch, HookOperator, StockHook } from "./hook.js";
import { STOCK_HOOKS } from "./hooks/index.js";
import { actions, type Exchange, observations, transitions } from "./values/exchange.js";

/** The same as in Contract code, with the Contract's options added. */
export interface HookContext {
  readonly options: JsonObject;
  readonly step: number;
  readonly staging: boolean;
  /** Only for a module that exports `readsState = true`. */
  readonly state: Json;
  /** This episode's own. It starts as {}. */
  readonly memory: Record<string, unknown>;
  random(): number;
  /** In `onAction`: give this as the lane's result. */
  block(reason: string, options?: { readonly reward?: number }): unknown;
}

/** One lane's action, step or observation. */
export interface HookCall<Value = Json> {
  readonly value: Value;
  readonly ctx: HookContext;
}

/** Gets one emission for a whole batch, and emits one result for each call, in order. */
export type NativeOperator<Value = Json> = OperatorFunction<
  readonly HookCall<Value>[],
  readonly unknown[]
>;

type NativeBatch = HookBatch<JsonObject, Record<string, unknown>>;

const EXPORTS = ["onAction", "onTransition", "onObservation", "readsState"];

const registered = new Map<string, StockHook>();

/** The operator's own hooks, by the names that their config gives them. Like modules, they are the process's. */
export const NATIVE_HOOKS: ReadonlyMap<string, StockHook> = registered;

/** Lets wrapper sets `use` a module of RxJS operators. It runs outside the sandbox. */
export function addNativeHook(name: string, module: Readonly<Record<string, unknown>>): void {
  const refuse = (why: string) => invalid(`The hook "${name}" ${why}`);
  if (STOCK_HOOKS.has(name)) throw refuse("has the name of a stock hook. Choose another.");
  const unknown = Object.keys(module).find((key) => !EXPORTS.includes(key));
  if (unknown) throw refuse(`has the unknown export "${unknown}".${suggest(unknown, EXPORTS)}`);
  const lift = <Value extends Json>(exchange: Exchange<Value>) => {
    const operator = module[exchange.name];
    if (operator === undefined) return undefined;
    if (typeof operator !== "function")
      throw refuse(`exports an ${exchange.name} that is not an RxJS operator.`);
    return overBatches(
      operator as NativeOperator,
      exchange,
      module.readsState === true,
    ) as HookOperator;
  };
  const onAction = lift(actions);
  const onTransition = lift(transitions);
  const onObservation = lift(observations);
  if (!onAction && !onTransition && !onObservation)
    throw refuse("exports no onAction, onTransition or onObservation.");
  registered.set(name, {
    name,
    description: "",
    options: z.looseObject({}),
    prepare: (options) => options,
    blocks: onAction !== undefined,
    onAction,
    onTransition,
    onObservation,
  });
}

class Block {
  constructor(
    readonly reason: string,
    readonly reward: number,
  ) {}
}

function overBatches<Value extends Json>(
  operator: NativeOperator,
  exchange: Exchange<Value>,
  readsState: boolean,
) {
  const withCalls = async (batch: NativeBatch) => {
    const views = readsState ? await batch.stateViews(batch.lanes) : undefined;
    const calls = batch.lanes.map((lane, row) => ({
      value: exchange.read(batch, lane),
      ctx: contextOf(batch, lane, views && at(views, row)),
    }));
    return { batch, calls };
  };
  const applyAll = (batch: NativeBatch, results: readonly unknown[] | undefined) => {
    if (!Array.isArray(results) || results.length !== batch.lanes.length) {
      throw new Error(`${exchange.name} must emit one list, with a result for each call.`);
    }
    for (const [row, lane] of batch.lanes.entries()) {
      const problem = apply(batch, lane, exchange, results[row]);
      if (problem) batch.fail(lane, `${exchange.name} gave ${problem}`);
    }
    return batch;
  };
  return (batches: Parameters<HookOperator<JsonObject, Record<string, unknown>>>[0]) =>
    batches.pipe(
      concatMap(withCalls),
      concatMap(({ batch, calls }) =>
        of(calls).pipe(
          operator,
          take(1),
          defaultIfEmpty(undefined),
          map((results) => applyAll(batch, results)),
        ),
      ),
    );
}

function contextOf(batch: NativeBatch, lane: number, state: Json | undefined): HookContext {
  const episode = at(batch.episodes, lane);
  episode.memory ??= {};
  return {
    options: episode.settings,
    step: episode.step,
    staging: batch.staging,
    memory: episode.memory,
    get state() {
      if (state !== undefined) return state;
      throw new Error("to read ctx.state, the module must export readsState = true.");
    },
    random: () => episode.random.next(),
    block: (reason, { reward = 0 } = {}) => new Block(String(reason), reward),
  };
}

/** Acts on one lane's result, or says what is wrong with it. */
function apply<Value extends Json>(
  batch: NativeBatch,
  lane: number,
  exchange: Exchange<Value>,
  result: unknown,
) {
  if (result === undefined) return "no result: return the value, changed or not";
  if (result instanceof Block) {
    if (exchange.name !== "onAction") return "a block, which only onAction can";
    batch.block(lane, result.reason, result.reward);
    return undefined;
  }
  try {
    // The operator may have changed its copy in place, so the value is read again to compare.
    return exchange.write(batch, lane, exchange.read(batch, lane), plainCopy(result));
  } catch (error) {
    return `something that cannot be used: ${messageOf(error)}`;
  }
}
