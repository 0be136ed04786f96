import { z } from "zod";
import { cut } from "../../../rigger/designers/llm/quote.js";
import { allFinished, at } from "../../../util/arrays.js";
import type { Trajectory, Update, UpdateRequest } from "../../adapters.js";
import { type Asker, defineModelUpdater } from "../asker.js";
import { byTask, showAttempts, TRACE_OPTION } from "../transcript.js";
import { HarnessDraft } from "./draft.js";
import { runEditor } from "./editor.js";
import {
  type ChangeLedger,
  diffOf,
  grade,
  type Iteration,
  LEDGER,
  latestResults,
  passRate,
  type Results,
  record,
  resultsOf,
} from "./ledger.js";
import { DEBUGGER, EDITOR, OVERVIEW, showReports } from "./prompts.js";

const optionsSchema = z.strictObject({
  attempts: z.int().min(1).max(64).default(1),
  max_turns: z.int().min(1).max(500).default(40),
  tools: z.boolean().default(true),
  ...TRACE_OPTION,
});

type Options = z.output<typeof optionsSchema>;

const ERRORS_KEPT = 3;

async function debug(
  trajectories: readonly Trajectory[],
  results: Results,
  asker: Asker,
  room: number,
) {
  const written = await allFinished(
    byTask(trajectories).map(async (attempts) => {
      const report = await asker.text(DEBUGGER, showAttempts(attempts, room));
      return report === undefined ? [] : [[at(attempts, 0).taskId, report] as const];
    }),
  );
  const reports = new Map(written.flat());
  const overview =
    reports.size > 0 ? await asker.text(OVERVIEW, showReports(reports, results)) : undefined;
  return { reports, overview };
}

/** The next batch has other tasks, so this one is played again to grade the predictions about it. */
async function gradeChanges(
  draft: HarnessDraft,
  ledger: ChangeLedger,
  before: Results,
  request: UpdateRequest,
  attempts: number,
): Promise<Iteration["after"]> {
  const replayed: Trajectory[] = [];
  for (let attempt = 0; attempt < attempts; attempt++) {
    replayed.push(...(await request.play(draft.committed, [...before.keys()])));
  }
  const after = resultsOf(replayed);
  const diff = diffOf(before, after);
  record(ledger, after);
  for (const change of draft.changes) change.grade = grade(change, diff, after);
  const risks = draft.changes.flatMap(({ risk_tasks }) => risk_tasks);
  const errors = new Set(
    replayed.flatMap(({ error }) => (error === undefined ? [] : [cut(error, 300)])),
  );
  return {
    pass_rate: passRate(after),
    ...diff,
    unattributed_regressions: diff.newly_failing.filter((task) => !risks.includes(task)),
    errors: [...errors].slice(0, ERRORS_KEPT),
  };
}

async function update(request: UpdateRequest, options: Options, asker: Asker): Promise<Update> {
  const { state, trajectories, index, tools = [] } = request;
  if (trajectories.length === 0) return { state };
  const ledger = LEDGER.read(state);
  const results = resultsOf(trajectories);
  const diff = diffOf(latestResults(ledger), results);
  record(ledger, results);

  const findings = await debug(trajectories, results, asker, options.trace_characters);
  const earlier = ledger.log.flatMap(({ changes }) => changes);
  const draft = new HarnessDraft(state, { update: ledger.log.length + 1, results, earlier, tools });
  const evidence = { results, diff, ledger, ...findings, files: draft.files, tools };
  await runEditor({ draft, evidence, trajectories, asker, options });
  const { changes, uncommitted } = draft;
  if (uncommitted.length > 0) asker.skip(EDITOR, `It never committed ${uncommitted.join(", ")}.`);

  const after =
    changes.length > 0
      ? await gradeChanges(draft, ledger, results, request, options.attempts)
      : undefined;
  const pass_rate = passRate(results);
  ledger.log.push({ update: index, pass_rate, changes, ...(after && { after }) });
  const manifest = changes.map(({ id, type, files, grade }) => ({
    id,
    type,
    files,
    verdict: grade?.verdict ?? null,
  }));
  return {
    state: LEDGER.write(draft.committed, ledger),
    summary: { pass_rate, changes: manifest, after: after ?? null },
  };
}

/** Agentic Harness Engineering. */
export const ahe = defineModelUpdater(optionsSchema, update, ({ attempts }) => attempts);
