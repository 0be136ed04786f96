import type { Command } from "commander";
import type { Description } from "../core/environment.js";
import type { Seed } from "../core/random.js";
import { showSpace } from "../core/spaces.js";
import { counted } from "../core/text.js";
import { type CheckReport, type CheckResult, checkEnvironment } from "../lanes/check.js";
import { checkReferences, type Played } from "../lanes/references.js";
import type { Target } from "../wrappers/compile.js";
import {
  addEnvironmentOptions,
  type EnvironmentFlags,
  parseCount,
  parseSeed,
  withTarget,
} from "./environment-options.js";
import { print } from "./output.js";
import { traceWriter } from "./trace-files.js";

interface Flags extends EnvironmentFlags {
  readonly episodes?: number;
  readonly seed?: Seed;
  readonly task?: string[];
  readonly record?: string;
}

export function addCheck(program: Command): void {
  addEnvironmentOptions(program.command("check"))
    .description("see whether an environment keeps the interface's promises")
    .argument("<env>", "an environment id")
    .option("--episodes <count>", "random episodes to play and repeat (default: 5)", parseCount)
    .option("--seed <seed>", "the first episode's seed (default: 0)", parseSeed)
    .option("--task <id...>", "check only these named tasks")
    .option("--record <dir>", "write the trace of each task's oracle here")
    .action(run);
}

async function run(env: string, flags: Flags): Promise<void> {
  // Python copies show what they share only when one worker holds them all.
  // The log is silent because the report holds every warning in full.
  const options = { ...flags, workers: 1, log: { warn() {} } };
  const failures = await withTarget(env, options, async (target) => {
    const report = await checkEnvironment(target.environments, target.ref, flags);
    print(`${env}: ${showDescription(report.description)}\n`);
    for (const warning of report.description.warnings ?? []) print(`warning ${warning}`);
    print(report.checks.map(showCheck).join("\n"));
    const failed = report.checks.filter((check) => check.status === "failed").length;
    const all = failed + (await checkTasks(target, flags));
    print(`\n${all > 0 ? `${counted(all, "check")} failed.` : showCoverage(report)}`);
    return all;
  });
  if (failures > 0) process.exitCode = 1;
}

/** Prints each task's line as it comes, since a benchmark may take hours. It counts the failures. */
async function checkTasks(target: Target, { task: ids, record }: Flags): Promise<number> {
  const save = record === undefined ? undefined : traceWriter(record);
  let failures = 0;
  await checkReferences(target, ids, ({ task, oracle, idle, problems }) => {
    const scores = `oracle ${oracle ? showScore(oracle) : "absent"}, doing nothing ${showScore(idle)}`;
    const status = problems.length > 0 ? "FAILED" : oracle ? "passed" : "skipped";
    const details = problems.flatMap((problem) => problem.split("\n"));
    print([`${status.padEnd(8)}task ${task}: ${scores}`, ...details].join("\n        "));
    if (problems.length > 0) failures++;
    if (oracle?.trace) save?.(oracle.trace);
  });
  return failures;
}

function showScore({ result }: Played): string {
  return result?.verdict ? String(Number(result.verdict.score.toFixed(4))) : "unscored";
}

function showDescription(description: Description): string {
  const { observationSpace, actionSpace, tasks, stepLimit } = description;
  const tools = actionSpace.kind === "agent_action" ? actionSpace.tools.length : 0;
  const facts = [
    `observes ${showSpace(observationSpace)}`,
    `takes ${showSpace(actionSpace)}`,
    tools > 0 && counted(tools, "tool"),
    tasks && counted(tasks.all.length, "named task"),
    stepLimit === undefined ? "no step limit" : `a limit of ${counted(stepLimit, "step")}`,
    description.hasStateView && "a state view",
    description.hasValidActions && "valid actions",
  ];
  return facts.filter(Boolean).join("; ");
}

function showCheck(check: CheckResult): string {
  if (check.status !== "failed") return `${check.status.padEnd(8)}${check.name}`;
  const lines = [`FAILED  ${check.name}`, ...check.problem.split("\n"), check.advice];
  return lines.join("\n        ");
}

function showCoverage({ episodes, ended, steps }: CheckReport): string {
  const played = `${counted(episodes, "random episode")} of ${counted(steps, "step")} in all`;
  const unfinished = ended < episodes ? ` ${episodes - ended} did not reach an end.` : "";
  return `All checks passed, on ${played}.${unfinished}`;
}
