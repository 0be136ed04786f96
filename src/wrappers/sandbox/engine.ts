import { createContext, Script } from "node:vm";
import { messageOf } from "../../core/errors.js";
import { getOrSet } from "../../util/cache.js";
import { processCpuMs, threadCpuMs } from "./cpu-time.js";
import { createGuest, type Guest } from "./guest.js";
import { guestJson } from "./guest-json.js";
import { lockDown } from "./lockdown.js";
import { ANSWER, LIMITS, OUT_OF_TIME, PLACE } from "./protocol.js";
import { type Guards, QuickJs, type QuickJsValue, Thrown } from "./quickjs.js";

/** Why a call was stopped. */
export interface Stopped {
  readonly cause: string;
}

const OPERATIONS_A_POLL = 10_000;
const SHORT_ALLOWANCE_MS = 20;
const OVER_BUDGET = `ran too long: over ${LIMITS.operations.toLocaleString("en-US")} operations`;
const OUT_OF_MEMORY = `ran out of memory: the limit is ${LIMITS.heapMegabytes} MB`;

/** What one call has used. */
class CallUsage implements Guards {
  full = false;
  exceeded: string | undefined;
  operations = 0;

  constructor(private readonly timeIsUp: () => boolean) {}

  reset(): void {
    this.full = false;
    this.exceeded = undefined;
    this.operations = 0;
  }

  onFull(): void {
    this.full = true;
    this.exceeded ??= OUT_OF_MEMORY;
  }

  shouldInterrupt(): boolean {
    this.operations += OPERATIONS_A_POLL;
    if (this.operations > LIMITS.operations) this.exceeded ??= OVER_BUDGET;
    if (this.timeIsUp()) this.exceeded ??= OUT_OF_TIME;
    return this.exceeded !== undefined;
  }
}

/** Runs Contract code in one QuickJS, under the limits, and starts afresh after any trouble. */
export class Engine {
  private readonly guest: Record<keyof Guest, QuickJsValue>;
  private readonly restore: () => void;
  /** Compiled sources. When they fill the heap, it is restored and they go with it. */
  private readonly modules = new Map<string, QuickJsValue>();
  private isFresh = true;
  /** The time that the present call has run for, over all its tries. */
  private workedMs = 0;

  static async start(wasm: WebAssembly.Module, timeIsUp: () => boolean): Promise<Engine> {
    const meter = new CallUsage(timeIsUp);
    return new Engine(await QuickJs.start(wasm, meter), meter);
  }

  private constructor(
    private readonly quickJs: QuickJs,
    private readonly meter: CallUsage,
  ) {
    const parts = [lockDown, guestJson, JSON.stringify(ANSWER), JSON.stringify(LIMITS)];
    const guest = quickJs.evaluate(`(${createGuest})(${parts.join()})`, "sandbox");
    const method = (name: keyof Guest) => quickJs.property(guest, name);
    this.guest = {
      call: method("call"),
      inspect: method("inspect"),
      place: method("place"),
      describe: method("describe"),
    };
    this.restore = quickJs.snapshot();
  }

  run(source: string, input: string, allowanceMs?: number): string | Stopped {
    if (allowanceMs === undefined) return this.attempt(this.guest.call, source, input);
    // A busy machine may give this thread no turn within the allowance. So a short one is given at
    // least twice, and until the call has really had that much time.
    let tries = allowanceMs < SHORT_ALLOWANCE_MS ? 2 : 1;
    for (this.workedMs = 0; tries > 0 || this.workedMs < allowanceMs; tries--) {
      const result = this.attempt(this.guest.call, source, input, allowanceMs);
      if (typeof result === "string" || result.cause !== OUT_OF_TIME) return result;
    }
    return { cause: OUT_OF_TIME };
  }

  /** Those of the last call, unless it was stopped. */
  get operations(): number {
    return this.meter.operations;
  }

  inspect(source: string): string | Stopped {
    return this.attempt(this.guest.inspect, source, source);
  }

  private attempt(
    method: QuickJsValue,
    source: string,
    text: string,
    ms?: number,
  ): string | Stopped {
    const { quickJs, meter, isFresh } = this;
    let result: string | Stopped = "";
    let wasFull = false;
    meter.reset();
    this.isFresh = false;
    quickJs.guarded(() => {
      try {
        const module = getOrSet(this.modules, source, () => quickJs.evaluate(source, "code"));
        const call = () => quickJs.call(method, module, text);
        result = ms === undefined ? call() : this.timed(ms, call);
        wasFull = meter.full;
        if (meter.exceeded) result = { cause: meter.exceeded + (PLACE.exec(result)?.[0] ?? "") };
      } catch (error) {
        wasFull = meter.full;
        result = { cause: this.explain(error) };
      }
    });
    if (typeof result === "string") return result;
    this.restore();
    this.modules.clear();
    this.isFresh = true;
    if (!wasFull || isFresh) return result;
    // Earlier calls leave garbage, so only a call that fills a fresh heap is to blame.
    const again = this.attempt(method, source, text, ms);
    const timeRanOutFirst = typeof again !== "string" && again.cause.startsWith(OUT_OF_TIME);
    return timeRanOutFirst ? result : again;
  }

  private timed(ms: number, call: () => string): string {
    const cpuMs = () => threadCpuMs() ?? processCpuMs();
    const before = cpuMs();
    try {
      return within(ms, call);
    } finally {
      this.workedMs += cpuMs() - before;
    }
  }

  private explain(error: unknown): string {
    const { exceeded } = this.meter;
    if (error === TIMED_OUT) return exceeded ?? OUT_OF_TIME;
    if (!(error instanceof Thrown)) return exceeded ?? `broke the sandbox: ${messageOf(error)}`;
    this.meter.reset();
    try {
      const { place, describe } = this.guest;
      return (exceeded ?? "") + this.quickJs.call(exceeded ? place : describe, error.value);
    } catch {
      return exceeded ?? "threw something that cannot be shown";
    }
  }
}

const TIMED_OUT = Symbol("timed out");
const runWork = new Script("work()");
let workContext: { work?: () => void } | undefined;

/**
 * `node:vm` isolates nothing here. It is used for its time limit, the one way to cut off a long
 * built-in call without paying for a new thread.
 */
function within(ms: number, work: () => string): string {
  let result: string | undefined;
  workContext ??= createContext({});
  workContext.work = () => {
    result = work();
  };
  try {
    runWork.runInContext(workContext, { timeout: Math.ceil(ms) });
  } catch (error) {
    if ((error as { code?: string }).code !== "ERR_SCRIPT_EXECUTION_TIMEOUT") throw error;
  }
  if (result === undefined) throw TIMED_OUT;
  return result;
}
