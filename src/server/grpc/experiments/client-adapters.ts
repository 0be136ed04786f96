// Trial runners and updaters whose code runs in a client.

import { z } from "zod";
import { invalid } from "../../../core/errors.js";
import type { Limits } from "../../../core/input/limits.js";
import { type Json, parseJson, stringifyJson } from "../../../core/json.js";
import {
  reportedTokens,
  type TrialOutcome,
  type TrialRunner,
  type Update,
  type UpdateRequest,
  type Updater,
} from "../../../experiments/adapters.js";
import { stopsTheRun } from "../../../experiments/engine/faults.js";
import type * as pb from "../../../wire/generated/messages.js";
import { errorMessage } from "../calls.js";
import { decodeObject } from "../requests.js";
import {
  type AdapterReply,
  type Ask,
  decodeFingerprint,
  decodeState,
  encodeState,
  encodeTrajectories,
  unexpected,
} from "./messages.js";

const anything = z.custom<Json>();
const count = z.int().min(0).optional();
const usage = {
  input_tokens: count,
  cache_tokens: count,
  output_tokens: count,
  cost_usd: z.number().min(0).optional(),
};
const step = z.strictObject({
  action: anything.default(null),
  said: z.string().optional(),
  observation: anything.default(null),
  reward: z.number().default(0),
});
const faulted = z.strictObject({ fault: z.string(), ...usage });
const played = z.strictObject({
  rewards: z.record(z.string(), z.number()),
  success: z.boolean().optional(),
  error: z.string().optional(),
  start: anything.optional(),
  steps: z.array(step).optional(),
  ...usage,
});

function outcomeOf(given: unknown): TrialOutcome {
  const isFault = typeof given === "object" && given !== null && "fault" in given;
  const { data, error } = (isFault ? faulted : played).safeParse(given);
  if (!data) return { fault: `The runner's outcome is invalid: ${z.prettifyError(error)}` };
  const { input_tokens, cache_tokens, output_tokens, cost_usd: costUsd, ...rest } = data;
  return { ...rest, costUsd, tokens: reportedTokens(input_tokens, cache_tokens, output_tokens) };
}

function outcomesIn(
  { answer, error = "", outcomesJson = "" }: AdapterReply,
  count: number,
): TrialOutcome[] {
  if (answer === "error") return Array.from({ length: count }, () => ({ fault: error }));
  const list = answer === "outcomesJson" ? parseJson(outcomesJson, "The outcomes") : undefined;
  if (!Array.isArray(list) || list.length !== count) unexpected(`a list of ${count} outcomes`);
  return list.map(outcomeOf);
}

/** Hands the client as many trials at a time as may run at once. */
export function clientRunner(adapter: string, ask: Ask): TrialRunner {
  return {
    async run({ state, trials, concurrency, report }) {
      for (let first = 0; first < trials.length; first += concurrency) {
        const some = trials.slice(first, first + concurrency).map(({ task, seed, agentSeed }) => {
          const { id, attributes, source } = task;
          return { task_id: id, attributes, source, seed, agent_seed: agentSeed };
        });
        const answer = await ask(() => ({
          trials: { adapter, state: encodeState(state), trialsJson: stringifyJson(some) },
        }));
        for (const [place, outcome] of outcomesIn(answer, some.length).entries())
          report(first + place, outcome);
      }
    },
  };
}

/** All that an updater's side is ever sent. */
export type UpdaterQuery = { update: pb.UpdateQuery } | { played: pb.Played };

const MAX_ATTEMPTS = 1000;

async function play(
  request: UpdateRequest,
  { state, taskIds }: pb.Play__Output,
): Promise<pb.Played> {
  try {
    return {
      trajectoriesJson: encodeTrajectories(await request.play(decodeState(state), taskIds)),
    };
  } catch (error) {
    if (stopsTheRun(error)) throw error;
    return { error: errorMessage(error) };
  }
}

function decodeUpdate(updated: pb.Updated__Output, limits: Limits): Update {
  const { inputTokens, cacheTokens, outputTokens, costUsd } = updated;
  if (costUsd !== undefined && !(costUsd >= 0 && costUsd < Infinity))
    throw invalid(`cost_usd cannot be ${costUsd}.`);
  return {
    state: decodeState(updated.state),
    summary: decodeObject(updated.summaryJson, "An update's summary", limits),
    tokens: reportedTokens(inputTokens, cacheTokens, outputTokens),
    costUsd,
  };
}

export function clientUpdater(
  message: pb.ClientAdapter__Output,
  ask: Ask<UpdaterQuery>,
  limits: Limits,
): Updater {
  const { name: adapter, attempts } = message;
  if (attempts > MAX_ATTEMPTS)
    throw invalid(`An updater may ask for up to ${MAX_ATTEMPTS} attempts, not ${attempts}.`);
  return {
    attempts: attempts || undefined,
    fingerprint: decodeFingerprint(message),
    async update(request) {
      const { state, trajectories, index, total, seed } = request;
      const trajectoriesJson = encodeTrajectories(trajectories);
      const query = { adapter, trajectoriesJson, index, total, seed: String(seed) };
      let answer = await ask(() => ({ update: { ...query, state: encodeState(state) } }));
      while (answer.play) {
        const played = await play(request, answer.play);
        answer = await ask(() => ({ played }));
      }
      if (answer.answer === "error") throw new Error(answer.error);
      return decodeUpdate(answer.updated ?? unexpected("`updated`"), limits);
    },
  };
}
