import { existsSync } from "node:fs";
import { type Command, InvalidArgumentError } from "commander";
import { invalid } from "../../core/errors.js";
import type { Meter, Usage } from "../../llm/meter.js";
import { openLanguageModels } from "../../llm/models.js";
import { LlmAgent } from "../../policies/llm-agent/agent.js";
import { counted } from "../../util/text.js";
import { parseCount, type RuntimeFlags } from "./environment.js";

/** The flags for `--policy llm`. */
export interface AgentFlags extends RuntimeFlags {
  readonly policy: string;
  readonly model?: string;
  readonly url?: string;
  readonly systemPrompt?: string;
  readonly textOnly?: boolean;
  readonly history?: number;
  readonly maxTokens?: number;
  readonly maxCost?: number;
  readonly data?: string;
  readonly cache?: boolean;
  readonly deterministic?: boolean;
}

export function addAgentOptions(command: Command): Command {
  return command
    .option("--model <name>", "for llm: the model, as provider/name (default: RIGLINE_MODEL)")
    .option("--url <url>", "for llm: the model's base URL (default: RIGLINE_MODEL_URL)")
    .option("--system-prompt <text>", "for llm: use this system prompt instead of the default one")
    .option("--text-only", "for llm: ask for text replies instead of tool calls")
    .option(
      "--history <steps>",
      "for llm: how many past steps the prompt includes (default: as many as fit the context)",
      parseCount,
    )
    .option(
      "--max-tokens <count>",
      "for llm: stop before using more than this many tokens",
      parseCount,
    )
    .option(
      "--max-cost <amount>",
      "for llm: stop before spending more than this, at the prices in --config",
      parseAmount,
    )
    .option("--data <dir>", "for llm: cache a hosted model's replies in this folder")
    .option(
      "--cache",
      "with --data: also cache the replies of a model at --url; use it only if the model's weights do not change",
    );
}

function parseAmount(text: string): number {
  if (Number(text) > 0) return Number(text);
  throw new InvalidArgumentError("It must be a number above 0.");
}

/** Undefined for another kind of policy. Whoever runs a command is the operator, so any model is allowed. */
export function agentFrom(flags: AgentFlags, meter: Meter): LlmAgent | undefined {
  const { policy, model, url, models, data } = flags;
  if (flags.cache && data === undefined)
    throw invalid("--cache needs --data DIR, to keep the replies in.");
  if (policy === "llm" && (model !== undefined || !existsSync(policy))) {
    const languageModels = openLanguageModels({ models, data, anyModel: true });
    return new LlmAgent(languageModels, meter, { ...flags, model: { model, url } });
  }
  if ((model ?? url) === undefined) return undefined;
  throw invalid("--model and --url need --policy llm.");
}

export function usageAsJson(usage: Usage): object {
  return {
    calls: usage.calls,
    cache_hits: usage.cacheHits,
    input_tokens: usage.inputTokens,
    cached_input_tokens: usage.cachedInputTokens,
    output_tokens: usage.outputTokens,
    cost: usage.cost ?? null,
  };
}

export function usageAsText({ calls, inputTokens, outputTokens, cost }: Usage): string {
  const tokens = `${counted(inputTokens, "input token")}, ${counted(outputTokens, "output token")}`;
  return `${counted(calls, "call")}, ${tokens}, cost ${cost?.toFixed(4) ?? "unknown"}`;
}
