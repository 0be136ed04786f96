// What AHE remembers between updates. It is in the state, but the agent never reads it.
import { z } from "zod";
import { at } from "../../../util/arrays.js";
import type { Trajectory } from "../../adapters.js";
import { storedAs } from "../../agents/stored.js";
import { byTask } from "../transcript.js";

const PARTS = [
  "system_prompt",
  "tool_description",
  "tool_code",
  "middleware",
  "skill",
  "subagent",
  "memory",
] as const;

const result = z.enum(["pass", "fail", "error"]);
const ids = z.array(z.string());

/** What the editor declares of a change. */
export const declarationSchema = z.object({
  type: z.enum(["new", "improvement", "rollback"]),
  description: z.string().trim().min(1),
  failure_pattern: z.string(),
  predicted_fixes: ids,
  risk_tasks: ids,
  constraint_level: z.enum(PARTS),
  why_this_component: z.string(),
});

const gradeSchema = z.strictObject({
  verdict: z.enum([
    "EFFECTIVE",
    "PARTIALLY_EFFECTIVE",
    "MIXED",
    "INEFFECTIVE",
    "HARMFUL",
    "UNGRADED",
  ]),
  fixed: ids,
  still_failing: ids,
  risks_realised: ids,
});

const changeSchema = z.strictObject({
  id: z.string(),
  ...declarationSchema.shape,
  files: z.array(z.string()),
  /** Each of those files before the change, for a rollback. Null stands for none. */
  before: z.record(z.string(), z.string().nullable()),
  grade: gradeSchema.optional(),
});

const iterationSchema = z.strictObject({
  update: z.int(),
  pass_rate: z.number(),
  /** The manifest. */
  changes: z.array(changeSchema),
  /** From playing the same tasks again, under the changes. */
  after: z
    .strictObject({
      pass_rate: z.number(),
      newly_passing: ids,
      newly_failing: ids,
      unattributed_regressions: ids,
      errors: z.array(z.string()),
    })
    .optional(),
});

const ledgerSchema = z.strictObject({
  version: z.literal(1),
  /** Each task's results, oldest first. */
  history: z
    .array(z.strictObject({ task: z.string(), results: z.array(result) }))
    .default(() => []),
  log: z.array(iterationSchema).default(() => []),
});

export type ChangeResult = z.output<typeof result>;
export type Declaration = z.output<typeof declarationSchema>;
export type Grade = z.output<typeof gradeSchema>;
export type HarnessChange = z.output<typeof changeSchema>;
export type Iteration = z.output<typeof iterationSchema>;
export type ChangeLedger = z.output<typeof ledgerSchema>;

export const LEDGER = storedAs("ahe-ledger.json", ledgerSchema);

/** By task id. */
export type Results = ReadonlyMap<string, ChangeResult>;

export interface Diff {
  readonly newly_passing: string[];
  readonly newly_failing: string[];
}

/** Both outcomes in fewer verdicts than this may be one real change. */
const VERDICTS_TO_BE_UNSTABLE = 3;

/** A task passes only if all its attempts do. */
export function resultsOf(trajectories: readonly Trajectory[]): Results {
  const resultOf = (attempts: readonly Trajectory[]): ChangeResult => {
    if (attempts.every(({ success }) => success)) return "pass";
    return attempts.every(({ error }) => error !== undefined) ? "error" : "fail";
  };
  return new Map(byTask(trajectories).map((group) => [at(group, 0).taskId, resultOf(group)]));
}

export function passRate(results: Results): number {
  return [...results.values()].filter((result) => result === "pass").length / (results.size || 1);
}

export function latestResults({ history }: ChangeLedger): Results {
  return new Map(history.map(({ task, results }) => [task, results.at(-1) ?? "error"]));
}

export function record({ history }: ChangeLedger, results: Results): void {
  for (const [task, result] of results) {
    const known = history.find((entry) => entry.task === task);
    if (known) known.results.push(result);
    else history.push({ task, results: [result] });
  }
}

/** Over the tasks that both have. */
export function diffOf(before: Results, after: Results): Diff {
  const shared = [...after.keys()].filter((task) => before.has(task));
  const onlyIn = (won: Results, lost: Results) =>
    shared.filter((task) => won.get(task) === "pass" && lost.get(task) !== "pass");
  return { newly_passing: onlyIn(after, before), newly_failing: onlyIn(before, after) };
}

export function classOf(results: readonly ChangeResult[]): string {
  const verdicts = results.filter((result) => result !== "error");
  if (verdicts.length === 0) return "errors_only";
  if (!verdicts.includes("fail")) return "always_passes";
  if (!verdicts.includes("pass")) return "always_fails";
  return verdicts.length >= VERDICTS_TO_BE_UNSTABLE ? "unstable" : "possibly_unstable";
}

/** A task whose second play was a fault counts for nothing. */
export function grade(change: Declaration, diff: Diff, after: Results): Grade {
  const predicted = change.predicted_fixes.filter((task) => after.has(task));
  const fixed = predicted.filter((task) => diff.newly_passing.includes(task));
  const risks_realised = change.risk_tasks.filter((task) => diff.newly_failing.includes(task));
  const verdictOf = (): Grade["verdict"] => {
    if (risks_realised.length > 0) return fixed.length > 0 ? "MIXED" : "HARMFUL";
    if (predicted.length === 0 && change.predicted_fixes.length > 0) return "UNGRADED";
    if (fixed.length === 0) return "INEFFECTIVE";
    return fixed.length === predicted.length ? "EFFECTIVE" : "PARTIALLY_EFFECTIVE";
  };
  const still_failing = predicted.filter((task) => !fixed.includes(task));
  return { verdict: verdictOf(), fixed, still_failing, risks_realised };
}
