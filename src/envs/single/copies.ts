import {
  DEFAULT_START_TIMEOUT,
  DEFAULT_STEP_TIMEOUT,
  type DeadlineOptions,
  within,
} from "../../core/deadlines.js";
import type { Awaitable } from "../../core/environment.js";
import { messageOf, RiglineError } from "../../core/errors.js";
import { type Frame, faultKindOf } from "../../core/frame.js";
import { at, range } from "../../util/arrays.js";
import { checkedCopy } from "./declaration.js";
import type { Copy } from "./interface.js";

export interface CopySource {
  /** The environment's id, for messages. */
  readonly name: string;
  /** `kwargs` take the place of the usual arguments, unless they are "". */
  build(lane: number, kwargs?: string): Awaitable<Copy>;
  /** Whether `build` reads its `kwargs`. */
  readonly takesKwargs?: boolean;
  /** Its copies give up on a late call themselves, so that lanes may queue behind each other. */
  readonly keepsDeadlines?: boolean;
  /** Its tools cannot be listed, so calls pass unchecked. */
  readonly takesAnyTool?: boolean;
  /** The client's time limit, which overrides the one that the environment declares. */
  readonly stepTimeout?: number | undefined;
  /** The operator's time limits, which apply where the environment declares none. */
  readonly deadlines?: DeadlineOptions;
  /** Called before each call on a copy, and with undefined once the calls have returned. */
  onCall?(call: RunningCall | undefined): void;
}

export interface RunningCall {
  readonly lane: number;
  /** Such as "step()", or CONSTRUCTOR. */
  readonly what: string;
}

export const CONSTRUCTOR = "its constructor";

/** One method, called on some lanes. */
export interface CopyCall {
  readonly method: string;
  ask(copy: Copy, lane: number, row: number): unknown;
  /** Takes a lane's answer, and throws if it is malformed. */
  take(answer: unknown, lane: number, row: number): void;
}

/** A failure that is reported by its message alone, with no stack trace. */
export class CopyFailure extends Error {}

interface Limit {
  readonly seconds: number;
  readonly setting: string;
}

export interface TimeLimits {
  readonly step: Limit;
  readonly start: Limit;
}

export function limitsOf(source: CopySource, { timeoutSeconds: declared }: Copy): TimeLimits {
  const { stepTimeout = DEFAULT_STEP_TIMEOUT, startTimeout } = source.deadlines ?? {};
  return {
    step: {
      seconds: source.stepTimeout ?? declared ?? stepTimeout,
      setting: source.stepTimeout === undefined && declared ? "timeoutSeconds" : "step_timeout",
    },
    start: {
      seconds: startTimeout ?? Math.max(declared ?? 0, DEFAULT_START_TIMEOUT),
      setting: "start_timeout",
    },
  };
}

type Faults = Pick<Frame, "fail">;

function isThenable(value: unknown): value is PromiseLike<unknown> {
  return typeof (value as PromiseLike<unknown> | undefined)?.then === "function";
}

/** Runs `next` after `work`, with no promise unless `work` is one. */
export function after<T, U>(work: Awaitable<T>, next: (value: T) => Awaitable<U>): Awaitable<U> {
  return isThenable(work) ? Promise.resolve(work).then(next) : next(work);
}

export function stackOf(error: unknown): string {
  return (error instanceof Error && error.stack) || messageOf(error);
}

function causeOf(error: unknown): string {
  const saysAll =
    error instanceof CopyFailure || (error instanceof RiglineError && error.code === "fault");
  return saysAll ? `failed: ${error.message}` : `threw ${stackOf(error)}`;
}

/** Each lane's copy. Whatever goes wrong in one is a fault on its lane, and the copy is dropped. */
export class Copies {
  private readonly copies: (Copy | undefined)[];
  /** Why a lane has no copy. */
  private readonly losses: string[] = [];
  private readonly kwargs: string[] = [];
  private readonly closing = new Set<Promise<void>>();
  private readonly limits: TimeLimits;
  private closed = false;

  constructor(
    private readonly source: CopySource,
    first: Copy,
  ) {
    this.copies = [first];
    this.limits = limitsOf(source, first);
  }

  /** Drops the lane's copy if it was built with other arguments than these. */
  useKwargs(lane: number, kwargs = ""): void {
    if ((this.kwargs[lane] ?? "") === kwargs) return;
    this.kwargs[lane] = kwargs;
    this.drop(lane);
  }

  /** Builds a copy for each of the lanes that has none. */
  buildMissing(lanes: readonly number[], faults: Faults): Awaitable<void> {
    const lacking = lanes.filter((lane) => !this.copies[lane]);
    const build = (lane: number) => this.source.build(lane, this.kwargs[lane]);
    return this.run(lacking, faults, CONSTRUCTOR, build, {
      limit: this.limits.start,
      inTime: (copy, lane) => {
        this.copies[lane] = checkedCopy(copy);
        if (this.closed) this.drop(lane);
      },
      late: (copy, lane) => this.dispose(copy as Copy, lane),
    });
  }

  call(lanes: readonly number[], faults: Faults, { method, ask, take }: CopyCall): Awaitable<void> {
    const askCopy = (lane: number, row: number) => {
      const copy = this.copies[lane];
      if (copy) return ask(copy, lane, row);
      return faults.fail(lane, this.losses[lane] ?? `${this.source.name} needs a reset.`);
    };
    return this.run(lanes, faults, `${method}()`, askCopy, {
      limit: this.limits.step,
      inTime: (answer, lane, row) => this.copies[lane] && take(answer, lane, row),
    });
  }

  async close(): Promise<void> {
    this.closed = true;
    for (const lane of range(this.copies.length)) this.drop(lane);
    await within(1000 * this.limits.step.seconds, Promise.allSettled(this.closing));
  }

  /** Synchronous answers are taken at once. The others are awaited together. */
  private run(
    lanes: readonly number[],
    faults: Faults,
    what: string,
    ask: (lane: number, row: number) => unknown,
    {
      limit,
      inTime,
      late,
    }: { limit: Limit; inTime: CopyCall["take"]; late?: (answer: unknown, lane: number) => void },
  ): Awaitable<void> {
    const lose = (row: number, cause: string, error?: unknown) => {
      const lane = at(lanes, row);
      this.losses[lane] = `${this.source.name}: ${what} ${cause}`;
      faults.fail(lane, at(this.losses, lane), "fault", faultKindOf(error));
      this.drop(lane);
    };
    const accept = (row: number, answer: unknown) => {
      try {
        inTime(answer, at(lanes, row), row);
      } catch (error) {
        lose(row, `returned something malformed: ${messageOf(error)}`);
      }
    };
    const waiting = new Set<number>();
    const work: Promise<unknown>[] = [];
    const { onCall } = this.source;
    const settle = (row: number, value: unknown) => {
      onCall?.(undefined);
      if (waiting.delete(row)) accept(row, value);
      else late?.(value, at(lanes, row));
    };
    const askRow = (row: number) => {
      onCall?.({ lane: at(lanes, row), what });
      try {
        const answer = ask(at(lanes, row), row);
        if (!isThenable(answer)) return accept(row, answer);
        waiting.add(row);
        work.push(
          Promise.resolve(answer).then(
            (value) => settle(row, value),
            (error) => waiting.delete(row) && lose(row, causeOf(error), error),
          ),
        );
      } catch (error) {
        lose(row, causeOf(error), error);
      }
    };
    const loseLate = (row: number) =>
      lose(row, `did not answer within ${limit.seconds} s (${limit.setting}).`);
    for (let row = 0; row < lanes.length; row++) askRow(row);
    if (lanes.length > 0) onCall?.(undefined);
    if (work.length === 0) return;
    if (this.source.keepsDeadlines) return Promise.all(work).then(() => {});
    return within(1000 * limit.seconds, Promise.allSettled(work)).then(() => {
      for (const row of waiting) loseLate(row);
      waiting.clear();
    });
  }

  private drop(lane: number): void {
    const copy = this.copies[lane];
    this.copies[lane] = undefined;
    if (copy) this.dispose(copy, lane);
  }

  private dispose(copy: Copy, lane: number): void {
    const { name, onCall } = this.source;
    onCall?.({ lane, what: "close()" });
    const closing = closeCopy(name, copy).then(() => {
      this.closing.delete(closing);
    });
    this.closing.add(closing);
    onCall?.(undefined);
  }
}

/** No episode is left to fault, so a failure is only a warning. */
export async function closeCopy(name: string, copy: Copy): Promise<void> {
  try {
    await copy.close?.();
  } catch (error) {
    process.emitWarning(`${name}: close() threw ${stackOf(error)}`);
  }
}
