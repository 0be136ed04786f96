import { concatMap } from "rxjs";
import { isTensorColumn } from "../../core/batch.js";
import { messageOf } from "../../core/errors.js";
import { type Json, parseJson, stringifyJson } from "../../core/json.js";
import { at, sum } from "../../util/arrays.js";
import { counted } from "../../util/text.js";
import type { Hook, HookBatch, HookOperator } from "../hook.js";
import { actions, type Exchange, observations, transitions } from "../values/exchange.js";
import { ANSWER, HOOK_NAMES, LIMITS, type Program } from "./protocol.js";
import { Runner } from "./runner.js";

/** One episode's state. It lives out here, so ending a sandbox thread loses nothing. */
interface Kept {
  /** `ctx.memory`, as JSON. */
  memory: string;
  /** A bit for each hook that has read `ctx.state` in this episode. */
  readsState: number;
}

type CodeBatch = HookBatch<Program, Kept>;

/** In characters of JSON. Any tensor of the space fits, however short the one that came in. */
function roomToGrow({ actions, frame }: CodeBatch): number {
  const widths = [...actions, ...frame.observations].filter(isTensorColumn).map((c) => c.width);
  return LIMITS.addedCharacters + LIMITS.charactersPerElement * sum(widths);
}

/** One lane's call, up to the state view. */
interface PendingCall<Value> {
  readonly lane: number;
  readonly source: string;
  readonly kept: Kept;
  readonly value: Value;
  readonly valueText: string;
  readonly opening: string;
}

async function callHook<Value extends Json>(batch: CodeBatch, exchange: Exchange<Value>) {
  const hook = HOOK_NAMES.indexOf(exchange.name);
  const runner = new Runner(batch.frame);
  const room = roomToGrow(batch);
  const lanes = batch.lanes.filter((lane) =>
    at(batch.episodes, lane).settings.exports.includes(exchange.name),
  );
  let questions = lanes.map((lane): PendingCall<Value> => {
    const episode = at(batch.episodes, lane);
    episode.memory ??= { memory: "{}", readsState: 0 };
    const { settings, step, random, memory: kept } = episode;
    const value = exchange.read(batch, lane);
    const valueText = stringifyJson(value);
    const seed = `${(random.next() * 2 ** 32) | 0},${(random.next() * 2 ** 32) | 0}`;
    const longest = valueText.length + room;
    const opening = `[${hook},${step},${batch.staging},${seed},${valueText},${kept.memory},${longest}`;
    return { lane, source: settings.source, kept, value, valueText, opening };
  });
  // A hook's first read of ctx.state abandons its call, which is then made again with the view.
  while (questions.length > 0) {
    const readers = questions.filter(({ kept }) => kept.readsState & (1 << hook));
    const views = readers.length > 0 ? await batch.stateViews(readers.map(({ lane }) => lane)) : [];
    const viewOf = new Map(readers.map(({ lane }, row) => [lane, stringifyJson(at(views, row))]));
    const asked = questions.filter(({ lane }) => !batch.frame.faults[lane]);
    const answers = await runner.run(
      asked.map(({ lane, source, opening }) => {
        const view = viewOf.get(lane);
        return { source, input: view === undefined ? `${opening}]` : `${opening},${view}]` };
      }),
    );
    questions = [];
    for (const [row, question] of asked.entries()) {
      const answer = at(answers, row);
      if (answer === ANSWER.needsState && !viewOf.has(question.lane)) {
        question.kept.readsState |= 1 << hook;
        questions.push(question);
        continue;
      }
      const problem = apply(batch, exchange, question, answer);
      if (problem) batch.fail(question.lane, `${exchange.name} ${problem}`);
    }
  }
}

/** In characters of JSON. */
const LARGE_VALUE = 100_000;

/** Passing an image in and out can spend a limit, however little the code does. */
function withSize(cause: string, valueText: string): string {
  if (valueText.length < LARGE_VALUE || !/^(ran|was stopped) /.test(cause)) return cause;
  const size = `Its input, with any observation, is ${counted(valueText.length, "character")} of JSON`;
  return `${cause}. ${size}, and copying that counts. Use a stock hook, or smaller observations.`;
}

/** Acts on an answer, or says why the lane faults. */
function apply<Value extends Json>(
  batch: CodeBatch,
  exchange: Exchange<Value>,
  { lane, kept, value, valueText }: PendingCall<Value>,
  answer: string,
): string | undefined {
  if (answer[0] === ANSWER.failed) return withSize(answer.slice(1), valueText);
  const lineEnd = answer.indexOf("\n");
  const returned = answer.slice(1, lineEnd);
  kept.memory = answer.slice(lineEnd + 1);
  if (answer[0] === ANSWER.value && returned === valueText) return undefined;
  try {
    const after = parseJson(returned);
    if (answer[0] === ANSWER.blocked) {
      batch.block(lane, ...(after as [reason: string, reward: number]));
      return undefined;
    }
    const why = exchange.write(batch, lane, value, after);
    return why && `returned ${why}`;
  } catch (error) {
    // Left to escape, this would fault the other lanes too.
    return `returned something that cannot be used: ${messageOf(error)}`;
  }
}

function operator<Value extends Json>(exchange: Exchange<Value>): HookOperator<Program, Kept> {
  return concatMap(async (batch) => {
    await callHook(batch, exchange);
    return batch;
  });
}

const outward = { onTransition: operator(transitions), onObservation: operator(observations) };
const BLOCKING = { ...outward, name: "code", onAction: operator(actions), blocks: true } as Hook;
const PASSING = { ...outward, name: "code, no onAction" } as Hook;

/** All code shares two hooks, so lanes with different code still run as one batch. */
export function hookFor(program: Program): Hook {
  return program.exports.includes("onAction") ? BLOCKING : PASSING;
}
