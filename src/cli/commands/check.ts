import type { Command } from "commander";
import type { Description } from "../../core/environment.js";
import type { Seed } from "../../core/random.js";
import { showSpace } from "../../core/spaces.js";
import { type CheckReport, type CheckResult, checkEnvironment } from "../../envs/check/check.js";
import { checkReferences, type ReferenceRun, type TaskCheck } from "../../envs/check/references.js";
import { traceWriter } from "../../reporting/export/trace-files.js";
import type { ShowProgress } from "../../util/progress.js";
import { counted } from "../../util/text.js";
import type { Target } from "../../wrappers/config/compile.js";
import {
  addEnvironmentOptions,
  type EnvironmentFlags,
  parseCount,
  parseSeed,
  withTarget,
} from "../options/environment.js";
import { print, printResult, withProgress } from "../output.js";

interface Flags extends EnvironmentFlags {
  readonly episodes?: number;
  readonly seed?: Seed;
  readonly task?: string[];
  readonly record?: string;
}

export function define(command: Command): void {
  addEnvironmentOptions(command)
    .description(
      "play random episodes to test that an environment follows the interface and is reproducible",
    )
    .argument("<env>", "an environment id")
    .option(
      "--episodes <count>",
      "how many random episodes to play and replay (default: 5)",
      parseCount,
    )
    .option("--seed <seed>", "the first episode's seed (default: 0)", parseSeed)
    .option("--task <id...>", "check only these named tasks")
    .option("--record <dir>", "write the trace of each task's reference solution to this folder")
    .action(run);
}

async function run(env: string, flags: Flags): Promise<void> {
  // Python copies show what they share only when one worker holds them all.
  // The log is silent because the report holds every warning in full.
  const options = { ...flags, workers: 1, log: { warn() {} } };
  await withTarget(env, options, (target) => withProgress((show) => check(target, flags, show)));
}

async function check(target: Target, flags: Flags, show: ShowProgress): Promise<void> {
  const { environments, ref } = target;
  const report = await checkEnvironment(environments, ref, {
    ...flags,
    onProgress: (done, total) => show({ name: "check", done, total, unit: "episode" }),
  });
  const { description, ...facts } = report;
  const { warnings = [] } = description;
  if (!flags.json) {
    print(`${ref.id}: ${showDescription(description)}\n`);
    for (const warning of warnings) print(`warning ${warning}`);
    print(report.checks.map(showCheck).join("\n"));
  }
  const tasks = await checkTasks(target, flags, show);
  const failed = [...report.checks, ...tasks].filter(({ status }) => status === "failed").length;
  const ending = failed > 0 ? `${counted(failed, "check")} failed.` : showCoverage(report);
  printResult(flags, { env: ref.id, failed, warnings, ...facts, tasks }, `\n${ending}`);
  if (failed > 0) process.exitCode = 1;
}

/** Prints each task's line as it comes, since a benchmark may take hours. */
async function checkTasks(target: Target, { task: ids, record, json }: Flags, show: ShowProgress) {
  const save = record === undefined ? undefined : traceWriter(record);
  const results: ReturnType<typeof taskAsJson>[] = [];
  const note = (checked: TaskCheck) => {
    results.push(taskAsJson(checked));
    if (!json) print(showTaskCheck(checked));
    if (checked.oracle?.trace) save?.(checked.oracle.trace);
  };
  await checkReferences(target, ids, note, (done, total) =>
    show({ name: "solutions", done, total, unit: "task" }),
  );
  return results;
}

function statusOf({ oracle, problems }: TaskCheck): CheckResult["status"] {
  return problems.length > 0 ? "failed" : oracle ? "passed" : "skipped";
}

function taskAsJson(checked: TaskCheck) {
  const { task, oracle, idle, cheater, problems, warnings } = checked;
  return {
    task,
    status: statusOf(checked),
    oracle_score: oracle?.result?.verdict?.score ?? null,
    idle_score: idle.result?.verdict?.score ?? null,
    cheating_score: cheater?.result?.verdict?.score ?? null,
    problems,
    warnings,
  };
}

function showTaskCheck(checked: TaskCheck): string {
  const { task, oracle, idle, problems, warnings } = checked;
  const scores = `oracle ${oracle ? showScore(oracle) : "absent"}, doing nothing ${showScore(idle)}`;
  const status = statusOf(checked).replace("failed", "FAILED");
  const notes = [...problems, ...warnings.map((warning) => `warning: ${warning}`)];
  const details = notes.flatMap((note) => note.split("\n"));
  return [`${status.padEnd(8)}task ${task}: ${scores}`, ...details].join("\n        ");
}

function showScore({ result }: ReferenceRun): string {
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
