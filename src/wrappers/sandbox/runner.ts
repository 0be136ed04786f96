import { allFinished, at, range } from "../../util/arrays.js";
import { ANSWER, OUT_OF_TIME, type RunRequest, type SandboxCall } from "./protocol.js";
import { ask, THREADS_PER_STREAM } from "./threads.js";

/** What a batch may waste on code that has already run away in it. */
const MAX_WASTED_MS = 300;
/** Enough for an ordinary hook a hundred times over. */
const MIN_ALLOWANCE_MS = 2;
/** Calls that a reply leaves unanswered are sent again, so a request must not be too large. */
const REQUEST_CHARACTERS = 1_000_000;
const LIMITED_CALLS_PER_REQUEST = 16;
const CALLS_PER_THREAD = 128;

/**
 * Runs the calls of one batch, usually in one request. Once some code has hit a limit on one lane,
 * its other lanes still run, since their inputs differ, but with a time limit that shrinks each time
 * it is hit. Without that, 64 lanes that hang would take 64 times as long as one.
 */
export class Runner {
  /** How each source first ran away. */
  private readonly runawayCauses = new Map<string, string>();
  private wasteLeftMs = MAX_WASTED_MS;

  /** `stream` is any object that all the batches of one stream share. */
  constructor(private readonly stream: object) {}

  /** An answer for each call. */
  async run(calls: readonly SandboxCall[]): Promise<string[]> {
    const answers = new Array<string>(calls.length);
    const isOpen = (index: number) => answers[index] === undefined;
    const isTrusted = (index: number) => !this.runawayCauses.has(at(calls, index).source);
    const all = calls.map((_, index) => index);
    await allFinished(
      sharesOf(all).map(async (share) => {
        for (let open = share.filter(isTrusted); open.length > 0; ) {
          await this.send(calls, open, answers);
          open = open.filter(isOpen).filter(isTrusted);
        }
      }),
    );
    for (let open = all.filter(isOpen); open.length > 0; open = open.filter(isOpen)) {
      const allowanceMs = Math.max(MIN_ALLOWANCE_MS, this.wasteLeftMs / 2);
      await this.send(calls, open.slice(0, LIMITED_CALLS_PER_REQUEST), answers, allowanceMs);
    }
    return answers;
  }

  /** Fills in the answers of one or more of the chosen calls. */
  private async send(
    calls: readonly SandboxCall[],
    chosen: readonly number[],
    answers: string[],
    allowanceMs?: number,
  ): Promise<void> {
    const reply = await ask({ ...requestFor(calls, chosen), allowanceMs }, this.stream);
    for (const [row, answer] of reply.answers.entries()) answers[at(chosen, row)] = answer;
    if (!reply.runaway) return;
    const { row, cause, wastedMs } = reply.runaway;
    const index = at(chosen, row);
    const { source } = at(calls, index);
    const first = this.runawayCauses.get(source) ?? cause;
    this.runawayCauses.set(source, first);
    if (allowanceMs !== undefined) this.wasteLeftMs -= wastedMs;
    const wasCutShort = allowanceMs !== undefined && cause === OUT_OF_TIME;
    const why = wasCutShort ? `was stopped early, since on another lane it ${first}` : cause;
    answers[index] = ANSWER.failed + why;
  }
}

/** A large batch is worth a few threads, but must leave some for other streams. */
function sharesOf(all: readonly number[]): number[][] {
  const count = Math.min(Math.ceil(all.length / CALLS_PER_THREAD), THREADS_PER_STREAM);
  const size = Math.ceil(all.length / count);
  return range(count).map((share) => all.slice(share * size, (share + 1) * size));
}

/** As many of the chosen calls as fit, from the first on. */
function requestFor(calls: readonly SandboxCall[], chosen: readonly number[]): RunRequest {
  const places = new Map<string, number>();
  const sourceOf: number[] = [];
  const inputs: string[] = [];
  let size = 0;
  for (const index of chosen) {
    if (size > REQUEST_CHARACTERS) break;
    const { source, input } = at(calls, index);
    const place = places.get(source) ?? places.size;
    if (place === places.size) {
      places.set(source, place);
      size += source.length;
    }
    size += input.length;
    sourceOf.push(place);
    inputs.push(input);
  }
  return { sources: [...places.keys()], sourceOf, inputs };
}
