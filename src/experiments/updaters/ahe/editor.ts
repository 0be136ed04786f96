import { z } from "zod";
import { invalid, RiglineError } from "../../../core/errors.js";
import { parseWith } from "../../../core/input/located.js";
import { type Json, type JsonObject, show } from "../../../core/json.js";
import type { Tool } from "../../../core/spaces.js";
import type { Message } from "../../../llm/model.js";
import { readMove } from "../../../policies/llm-agent/agent.js";
import { quote } from "../../../rigger/designers/llm/quote.js";
import { counted } from "../../../util/text.js";
import type { Trajectory } from "../../adapters.js";
import { callIn, showTools, UNREADABLE_ARGUMENTS } from "../../agents/calls.js";
import { type Asker, jsonSchemaOf, MAX_ASKS, withoutNulls } from "../asker.js";
import { quoteReply, showTask, showTrajectory } from "../transcript.js";
import type { HarnessDraft } from "./draft.js";
import { declarationSchema } from "./ledger.js";
import { EDITOR, type EditorEvidence, editorPrompt } from "./prompts.js";

export interface Editing {
  readonly draft: HarnessDraft;
  readonly evidence: EditorEvidence;
  readonly trajectories: readonly Trajectory[];
  readonly asker: Asker;
  readonly options: { max_turns: number; tools: boolean; trace_characters: number };
}

interface EditorTool extends Tool {
  run(given: Json): Promise<string>;
}

const FINISH = "finish";

function tool<Schema extends z.ZodType>(
  name: string,
  description: string,
  schema: Schema,
  run: (given: z.output<Schema>) => string | Promise<string>,
): EditorTool {
  return {
    name,
    description,
    parameters: jsonSchemaOf(schema),
    run: async (given) => run(parseWith(schema, withoutNulls(given), "invalid_argument")),
  };
}

function toolsFor({ draft, evidence, trajectories, options }: Editing): EditorTool[] {
  const [none, path] = [z.object({}), z.object({ path: z.string() })];
  const task = z.object({ task: z.string() });
  const trace = task.extend({
    attempt: z.int().min(1).optional(),
    from_step: z.int().min(1).optional(),
  });
  const edit = (file: string, text: string | undefined) => {
    draft.write(file, text);
    return "Done, but not yet committed.";
  };
  return [
    tool("read_report", "Read the debugger's report on a task.", task, (given) => {
      const report = evidence.reports.get(given.task);
      if (report === undefined) throw invalid(`There is no report on ${show(given.task)}.`);
      return quoteReply(report);
    }),
    tool("read_trace", "Read what the agent saw and did on a task.", trace, (given) => {
      const { attempt = 1, from_step = 1 } = given;
      const found = trajectories.filter(({ taskId }) => taskId === given.task)[attempt - 1];
      if (!found) throw invalid(`This batch has no attempt ${attempt} at ${show(given.task)}.`);
      return `${showTask(found)}\n${showTrajectory(found, options.trace_characters, from_step - 1)}`;
    }),
    tool("read_file", "Read a file of the harness.", path, (given) =>
      quote(draft.read(given.path), Infinity),
    ),
    tool("write_file", "Create or replace a file.", path.extend({ content: z.string() }), (given) =>
      edit(given.path, given.content),
    ),
    tool("delete_file", "Delete a file.", path, (given) => edit(given.path, undefined)),
    tool(
      "revert",
      "Put an earlier change's files back as they were before it, later edits to them included.",
      z.object({ id: z.string() }),
      ({ id }) => `Put back ${draft.revert(id).join(", ")}. Commit that as a rollback.`,
    ),
    tool("validate", "Check the files, and compile their code.", none, async () => {
      await draft.validate();
      return "The harness is valid.";
    }),
    tool(
      "commit",
      "Validate your edits, and file them as one change.",
      declarationSchema,
      async (given) => {
        const { id, files } = await draft.commit(given);
        return `Committed ${id}: ${files.join(", ")}.`;
      },
    ),
    tool(FINISH, "End this update.", none, () => ""),
  ];
}

async function resultOf(tool: EditorTool, given: JsonObject | undefined): Promise<string> {
  try {
    return given ? await tool.run(given) : UNREADABLE_ARGUMENTS;
  } catch (error) {
    if (!(error instanceof RiglineError) || error.code !== "invalid_argument") throw error;
    return `Refused: ${quote(error.message, 2000)}`;
  }
}

/** One run of the editing agent. What it commits is in the draft. */
export async function runEditor(editing: Editing): Promise<void> {
  const { asker, options } = editing;
  const tools = toolsFor(editing);
  const byText = `\n\n${showTools(tools)}\nPut your action between <action> and </action>.`;
  const role = { ...EDITOR, instructions: EDITOR.instructions + (options.tools ? "" : byText) };
  const messages: Message[] = [{ role: "user", text: editorPrompt(editing.evidence) }];
  for (let turn = 1, misses = 0; turn <= options.max_turns; turn++) {
    const reply = await asker.call(role, {
      messages: [...messages],
      tools: options.tools ? tools : [],
    });
    if (!reply) return;
    const move = readMove(reply);
    const call = typeof move === "string" ? undefined : callIn(move.action, tools);
    if (call?.tool.name === FINISH) return;
    const problem =
      typeof move === "string"
        ? `The reply was ${move}.`
        : "The reply called no tool of the editor's.";
    misses = call ? 0 : misses + 1;
    if (!call) asker.noteUnusable();
    if (misses === MAX_ASKS) return asker.skip(EDITOR, problem);
    const said = typeof move === "string" ? { text: "(No usable reply.)" } : move.said;
    const result = call ? await resultOf(call.tool, call.given) : problem;
    const text = `${result}\n(${counted(options.max_turns - turn, "turn")} left.)`;
    messages.push(
      { role: "assistant", ...said },
      said.toolCall ? { role: "tool", text, toolCall: said.toolCall } : { role: "user", text },
    );
  }
  asker.skip(EDITOR, `It had not finished after ${counted(options.max_turns, "turn")}.`);
}
