import type { Tool } from "../../../core/spaces.js";
import { DEFAULT_SYSTEM_PROMPT } from "../../../policies/llm-agent/prompts.js";
import { quote } from "../../../rigger/designers/llm/quote.js";
import { percent } from "../../../util/text.js";
import { section } from "../../agents/prompts.js";
import { quoteReply } from "../transcript.js";
import {
  type ChangeLedger,
  classOf,
  type Diff,
  type Iteration,
  passRate,
  type Results,
} from "./ledger.js";

export const DEBUGGER = {
  name: "debugger",
  instructions: `You debug an agent from the traces of its attempts at one task.
In a short report, say where it went wrong, by step number, and the root cause. If it succeeded, say what worked and what was wasted.`,
};

export const OVERVIEW = {
  name: "overview",
  instructions: `You are given a debugger's report on each task that an agent tried.
Write a short overview: the patterns of failure that recur, commonest first, each with its tasks' ids.`,
};

export const EDITOR = {
  name: "editor",
  instructions: `You improve the harness of an agent: the files that stand between its model and its environment.
Group its failures into patterns. First judge the earlier changes by their grades: keep what was effective, refine what
was partly so, and revert what did harm. Then make one small change for each pattern, in the part that suits it, and
commit it with the tasks that you predict it will fix and those that it puts at risk. These tasks are then played again,
and your predictions are graded. The agent will be judged on other tasks, so never write an answer to one of these.

The files, each of them optional:
- system.md: the system prompt. Without it, that is: ${DEFAULT_SYSTEM_PROMPT}
- memory.md: facts that are in every prompt.
- skills/NAME.md: a line on when to use it, then the skill. The agent reads it when it chooses to.
- subagents/NAME.md: a line on when to consult it, then its system prompt. It sees the task and the latest observation, and gives advice.
- tools/NAME.json: {"description"}, to describe one of the environment's tools anew. With code, also "parameters", a JSON Schema.
- tools/NAME.js: export function run(args, ctx). It returns text for the model, or {action} to play that action.
- middleware/NAME.js: exports any of onObservation(text, ctx), onPrompt({system, messages}, ctx) and onAction(action, ctx).
  Each returns its argument, changed or not. onAction may return ctx.block(reason), and the model then chooses again.

An action is a string or {name, arguments}. Code is JavaScript that runs in a sandbox, with no imports, I/O or async.
ctx has step, state ({task, observation}), random() and memory, an object that lasts for the episode and is the only state that code may keep.
Call one tool each turn. Edits that you do not commit are dropped. Call finish when you are done.`,
};

/** What the editor starts from. */
export interface EditorEvidence {
  readonly results: Results;
  /** Against each task's previous result. */
  readonly diff: Diff;
  readonly ledger: ChangeLedger;
  readonly reports: ReadonlyMap<string, string>;
  readonly overview: string | undefined;
  readonly files: readonly string[];
  readonly tools: readonly Tool[];
}

const ITERATIONS_SHOWN = 5;

export function showReports(reports: EditorEvidence["reports"], results: Results): string {
  const show = ([task, report]: [string, string]) =>
    `${quote(task, 300)} (${results.get(task)}): ${quoteReply(report)}`;
  return [...reports].map(show).join("\n");
}

function showIteration({ changes, ...iteration }: Iteration): string {
  const lines = changes.map(
    ({ before: _, grade, ...change }) => `- ${quote({ grade: grade ?? null, ...change }, 3000)}`,
  );
  return [quote({ ...iteration, after: iteration.after ?? null }, 3000), ...lines].join("\n");
}

export function editorPrompt(evidence: EditorEvidence): string {
  const { results, diff, ledger, overview, files, tools } = evidence;
  const tasks = ledger.history
    .filter(({ task }) => results.has(task))
    .map(({ task, results: all }) => `${quote(task, 300)}: ${results.get(task)}, ${classOf(all)}`);
  const rates = ledger.log.flatMap(({ pass_rate, after }) => [pass_rate, after?.pass_rate ?? 0]);
  const best =
    rates.length > 0 ? ` The best on any earlier batch was ${percent(Math.max(...rates))}.` : "";
  return [
    `The agent passed ${percent(passRate(results))} of this batch.${best}`,
    section("Tasks, with their class over all their plays", tasks.join("\n")),
    section("Since each task was last played", quote({ ...diff }, 4000)),
    section(
      "Earlier updates, and their graded changes",
      ledger.log.slice(-ITERATIONS_SHOWN).map(showIteration).join("\n"),
    ),
    section("The debugger's overview", overview && quoteReply(overview)),
    section("The environment's tools", tools.map((tool) => quote({ ...tool }, 1000)).join("\n")),
    section("The harness's files", files.join("\n") || "(none yet)"),
  ].join("");
}
