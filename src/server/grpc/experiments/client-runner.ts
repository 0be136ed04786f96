import { z } from "zod";
import { type Json, parseJson, stringifyJson } from "../../../core/json.js";
import type { TrialOutcome, TrialRunner } from "../../../experiments/adapters.js";
import { type AdapterReply, type Ask, encodeState, unexpected } from "./messages.js";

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
  const {
    input_tokens: input,
    cache_tokens: cached,
    output_tokens: output,
    cost_usd: costUsd,
    ...rest
  } = data;
  const tokens = { input: input ?? 0, cachedInput: cached ?? 0, output: output ?? 0 };
  return { ...rest, costUsd, tokens: (input ?? output) === undefined ? undefined : tokens };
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
          return {
            task_id: task.id,
            attributes: task.attributes,
            source: task.source,
            seed,
            agent_seed: agentSeed,
          };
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
