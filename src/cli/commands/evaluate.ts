import { existsSync } from "node:fs";
import { type Command, InvalidArgumentError, Option } from "commander";
import type { Seed } from "../../core/random.js";
import type { SeedRange, TaskSelection } from "../../core/tasks.js";
import { evaluate } from "../../evaluation/evaluate.js";
import { type Evaluation, withModelNotes } from "../../evaluation/summary.js";
import { Meter, type Usage } from "../../llm/meter.js";
import { onnxPolicy } from "../../policies/onnx/policy.js";
import { readModel } from "../../policies/onnx/registry.js";
import { randomPolicy } from "../../policies/random.js";
import { traceWriter } from "../../reporting/export/trace-files.js";
import { counted, percent } from "../../util/text.js";
import {
  type AgentFlags,
  addAgentOptions,
  agentFrom,
  usageAsJson,
  usageAsText,
} from "../options/agent.js";
import {
  addEnvironmentOptions,
  type EnvironmentFlags,
  loadWrappersToPlay,
  parseCount,
  parseSeed,
  withTarget,
} from "../options/environment.js";
import { printResult, withProgress } from "../output.js";

interface Flags extends EnvironmentFlags, AgentFlags {
  readonly wrappers?: string;
  readonly seeds?: SeedRange[];
  readonly task?: string[];
  readonly episodes?: number;
  readonly seed?: Seed;
  readonly record?: string;
}

export function define(command: Command): void {
  addAgentOptions(addEnvironmentOptions(command))
    .description(
      "play episodes with a fixed policy, and print its success rate with a 95% interval",
    )
    .argument("<env>", "an environment id")
    .requiredOption("--policy <file>", 'an ONNX model, "random" or "llm"')
    .option("--wrappers <file>", "a wrapper set, in YAML or JSON")
    .addOption(
      new Option("--seeds <list>", "the seeds to play, such as 0-99 (the default) or 1,5,7")
        .argParser(parseSeeds)
        .conflicts("task"),
    )
    .option("--task <id...>", "play these named tasks instead of seeds")
    .option("--episodes <count>", "episodes for each task (default: 1)", parseCount)
    .option("--deterministic", "take the most likely action instead of sampling one")
    .option("--seed <seed>", "the seed for sampling the policy's actions (default: 0)", parseSeed)
    .option("--record <dir>", "write each episode's trace to this folder")
    .action(run);
}

function parseSeeds(text: string): SeedRange[] {
  return text.split(",").map((part) => {
    const [first = 0n, last = first, extra] = part.split("-").map((seed) => parseSeed(seed.trim()));
    if (extra === undefined && first <= last) return [first, last];
    throw new InvalidArgumentError("Write a range as FIRST-LAST, with both included.");
  });
}

async function run(env: string, flags: Flags): Promise<void> {
  const { seeds, task: ids, episodes, seed, deterministic = false } = flags;
  const isRandom = flags.policy === "random" && !existsSync(flags.policy);
  const meter = new Meter({ tokens: flags.maxTokens, cost: flags.maxCost });
  const agent = agentFrom(flags, meter);
  const policy =
    agent ?? (isRandom ? randomPolicy : onnxPolicy(await readModel(flags.policy), deterministic));
  const tasks: TaskSelection | undefined = seeds ? { seeds } : ids && { ids };
  const record = flags.record === undefined ? undefined : traceWriter(flags.record);
  const played = await withTarget(env, flags, async (target) => {
    const set = await loadWrappersToPlay(flags.wrappers, target);
    return withProgress((show) => {
      const onProgress = (done: number, total: number) =>
        show({ name: "evaluate", done, total, unit: "episode" });
      return evaluate(target, set, policy, { tasks, episodes, seed, record, onProgress });
    });
  });
  const [result, usage] = [withModelNotes(played, meter), agent && meter.usage];
  printResult(flags, asJson(result, usage), asText(result, usage));
  if (result.faults === result.episodes) process.exitCode = 1;
}

function asJson(result: Evaluation, usage: Usage | undefined): object {
  const { successRate, interval, meanScore, meanSteps, meanReturn, ...rest } = result;
  const { faultCauses, replayedSteps, ...counts } = rest;
  return {
    success_rate: successRate ?? null,
    interval: interval ?? null,
    mean_score: meanScore ?? null,
    mean_steps: meanSteps ?? null,
    mean_return: meanReturn ?? null,
    ...counts,
    fault_causes: faultCauses,
    replayed_steps: replayedSteps,
    usage: usage && usageAsJson(usage),
  };
}

function asText(result: Evaluation, usage: Usage | undefined): string {
  const { successRate, interval, successes, episodes, meanSteps, meanReturn } = result;
  const success =
    successRate === undefined
      ? "unknown"
      : `${percent(successRate)} (${successes} of ${episodes}; 95% interval ${interval?.map(percent).join(" to ")})`;
  return [
    `success      ${success}`,
    `mean score   ${result.meanScore?.toFixed(3) ?? "unknown"}`,
    `mean steps   ${meanSteps?.toFixed(1) ?? "unknown"}`,
    `mean return  ${meanReturn?.toFixed(3) ?? "unknown"}`,
    `faults       ${result.faults}`,
    `cost         ${counted(result.steps, "step")}, and ${result.replayedSteps.toLocaleString("en-US")} replayed`,
    ...(usage ? [`model        ${usageAsText(usage)}`] : []),
    ...result.notes,
    ...result.faultCauses.map((cause) => `Fault: ${cause}`),
  ].join("\n");
}
