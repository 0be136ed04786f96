// What AHE remembers between updates. It is in the state, but the agent never reads it.
import { z } from "zod";
import { storedAs } from "../../agents/stored.js";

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
