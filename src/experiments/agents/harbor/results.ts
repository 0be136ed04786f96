// Harbor's schema changes often, so only the fields in use are checked, and all of them may be missing.
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import type { Json } from "../../../core/json.js";
import { sum, sumOfKnown } from "../../../util/arrays.js";
import { shorten } from "../../../util/text.js";
import { reportedTokens, type Step, type TrialOutcome } from "../../adapters.js";
import { agentsFault, outageFault } from "../../engine/faults.js";

const [text, amount] = [z.string().nullish(), z.number().nullish()];

const phase = z.object({
  agent_result: z
    .object({
      n_input_tokens: amount,
      n_cache_tokens: amount,
      n_output_tokens: amount,
      cost_usd: amount,
    })
    .nullish(),
  agent_execution: z.object({ started_at: text }).nullish(),
  exception_info: z.object({ exception_type: z.string(), exception_message: text }).nullish(),
});

const resultSchema = phase.extend({
  trial_name: text,
  task_checksum: text,
  config: z.object({ task: z.object({ path: text, name: text }) }),
  verifier_result: z.object({ rewards: z.record(z.string(), z.number()).nullish() }).nullish(),
  reward_valid: z.boolean().nullish(),
  started_at: text,
  finished_at: text,
  step_results: z.array(phase).nullish(),
});

const content = z
  .union([z.string(), z.array(z.object({ text }))])
  .nullish()
  .transform((given) =>
    Array.isArray(given) ? given.map((part) => part.text ?? "").join("") : (given ?? ""),
  );

const atifSchema = z.object({
  steps: z.array(
    z.object({
      source: z.string(),
      message: content,
      is_copied_context: z.boolean().nullish(),
      tool_calls: z
        .array(z.object({ function_name: z.string(), arguments: z.custom<Json>() }))
        .nullish(),
      observation: z.object({ results: z.array(z.object({ content })) }).nullish(),
    }),
  ),
});

export type TrialResult = z.output<typeof resultSchema>;

/** The agent's own failures, which are losses even where nothing was graded. */
const AGENTS_OWN =
  /^(AgentTimeout|NonZeroAgentExitCode|AgentSafetyRefusal|(Context|Output)\w+Exceeded)Error$/;

/** What a solution can do to its tests, such as hang them or fill the machine. */
const BROKE_THE_TESTS = /^(Verifier|RewardFile)\w+Error$/;

/** Harbor's and LiteLLM's names for a provider or a network that failed, or that refuses the key. */
const OUTAGES = new Set([
  "AgentAuthenticationError",
  "ApiConnectionClosedError",
  "ApiConnectionError",
  "APIConnectionError",
  "ApiInternalServerError",
  "ApiKeyRejectedError",
  "ApiOverloadedError",
  "ApiProviderResourceNotFoundError",
  "ApiRateLimitError",
  "ApiResponseStalledError",
  "ApiUsageLimitError",
  "AuthenticationError",
  "BadGatewayError",
  "CancelledError",
  "InternalServerError",
  "ModelNotFoundError",
  "NetworkConnectionError",
  "RateLimitError",
  "ServiceUnavailableError",
]);

/** Undefined while the file is missing or half written. */
async function readJson<T>(path: string, schema: z.ZodType<T>): Promise<T | undefined> {
  try {
    return schema.parse(JSON.parse(await readFile(path, "utf8")));
  } catch {
    return undefined;
  }
}

export function readResult(trialFolder: string): Promise<TrialResult | undefined> {
  return readJson(join(trialFolder, "result.json"), resultSchema);
}

/** The agent's own trace, if it wrote one. Nothing is read from the verifier's folder. */
async function readSteps(trialFolder: string) {
  const atif = await readJson(join(trialFolder, "agent", "trajectory.json"), atifSchema);
  const own = atif?.steps.filter((step) => step.source === "agent" && !step.is_copied_context);
  const steps = own?.map(({ message, tool_calls, observation }): Step => {
    const calls = (tool_calls ?? []).map((call) => ({
      name: call.function_name,
      arguments: call.arguments ?? {},
    }));
    return {
      action: calls.length > 1 ? calls : (calls[0] ?? message),
      said: message || undefined,
      observation: observation?.results.map((result) => result.content).join("\n") ?? "",
      reward: 0,
    };
  });
  return { steps, toolCalls: own && sum(own.map((step) => step.tool_calls?.length ?? 0)) };
}

function usageOf(result: TrialResult) {
  const phases = result.agent_result ? [result] : (result.step_results ?? []);
  const total = (field: keyof NonNullable<TrialResult["agent_result"]>) =>
    sumOfKnown(phases.map(({ agent_result }) => agent_result?.[field]));
  const seconds =
    (Date.parse(result.finished_at ?? "") - Date.parse(result.started_at ?? "")) / 1000;
  return {
    // Harbor's input includes the cached tokens, as ours does.
    tokens: reportedTokens(
      total("n_input_tokens"),
      total("n_cache_tokens"),
      total("n_output_tokens"),
    ),
    costUsd: total("cost_usd") ?? undefined,
    seconds: seconds >= 0 ? seconds : undefined,
  };
}

export async function outcomeOf(
  result: TrialResult,
  trialFolder: string,
  instruction: string | undefined,
): Promise<TrialOutcome> {
  const { steps, toolCalls } = await readSteps(trialFolder);
  const refs = {
    result_path: join(trialFolder, "result.json"),
    task_checksum: result.task_checksum ?? null,
  };
  const used = { ...usageOf(result), toolCalls, stepCount: steps?.length, refs };
  const phases = [result, ...(result.step_results ?? [])];
  const errors = phases.flatMap((one) => one.exception_info ?? []);
  const outage = errors.find(({ exception_type }) => OUTAGES.has(exception_type));
  const other = errors.find(({ exception_type }) => !AGENTS_OWN.test(exception_type));
  const first = outage ?? other ?? errors[0];
  const error = first && shorten(`${first.exception_type}: ${first.exception_message ?? ""}`, 2000);
  // Harbor still grades a trial whose provider failed, but that grade is not the agent's.
  if (outage && error) return { ...used, ...outageFault(error) };
  const rewards = result.verifier_result?.rewards ?? {};
  const isGraded = result.reward_valid ?? Object.keys(rewards).length > 0;
  const story = { steps, start: instruction, taskText: instruction };
  if (isGraded || (error && !other)) return { ...used, rewards, error, ...story };
  const fault = error ?? "Harbor's trial gave no reward.";
  const hasAgentRun =
    phases.some(({ agent_execution }) => agent_execution?.started_at) ||
    BROKE_THE_TESTS.test(other?.exception_type ?? "");
  return hasAgentRun ? { ...used, ...story, ...agentsFault(fault) } : { ...used, fault };
}
