import { OUTPUT_FOLLOWS } from "../../core/errors.js";
import { type JsonObject, show } from "../../core/json.js";
import type { Tool } from "../../core/spaces.js";
import { CopyFailure } from "../single/copies.js";
import type {
  AgentAction,
  Judgement,
  ResetArguments,
  SingleEnvironment,
  StepResult,
  TaskDeclaration,
} from "../single/interface.js";
import { McpSession } from "./session.js";
import type { McpTask, TaskFile } from "./task-file.js";
import type { Verifier } from "./verifier.js";

/** What all copies of one `mcp:` environment share. */
export interface McpSetup {
  readonly file: TaskFile;
  /** Those that the agent may call. */
  readonly tools: readonly Tool[];
  readonly tasks: readonly TaskDeclaration[];
  readonly tasksById: ReadonlyMap<string, McpTask>;
  readonly variables: NodeJS.ProcessEnv;
  readonly verifier: Verifier;
}

interface Attempt {
  readonly session: McpSession;
  readonly task: McpTask;
  readonly calls: JsonObject[];
  answer: string;
  /** The verdict as things stand, once it has been asked for. */
  judgement?: Judgement | undefined;
}

export function submitTool(name: string): Tool {
  const answer = { type: "string", description: "The answer, if the task asks for one." };
  return {
    name,
    description: "Ends the task, once it is done. It cannot be taken back.",
    parameters: { type: "object", properties: { answer }, additionalProperties: false },
  };
}

/** MCP has no reset, so each episode gets a new server. */
export class McpEnvironment implements SingleEnvironment {
  readonly tools;
  readonly tasks;
  readonly stepLimit;
  readonly rolloutLanes;
  private attempt: Attempt | undefined;
  private isClosed = false;

  constructor(private readonly setup: McpSetup) {
    this.tools = setup.tools;
    this.tasks = setup.tasks;
    this.stepLimit = setup.file.step_limit;
    this.rolloutLanes = setup.file.rollout_lanes;
  }

  async reset({ task: id = "", random }: ResetArguments) {
    const { file, tasksById, variables } = this.setup;
    await this.attempt?.session.close();
    if (this.isClosed) throw new CopyFailure("the environment was closed.");
    const task = tasksById.get(id) as McpTask;
    const own = { RIGLINE_TASK: id, RIGLINE_SEED: String(random.below(2 ** 31)) };
    const session = new McpSession(file.server, { ...variables, ...own });
    this.attempt = { session, task, calls: [], answer: "" };
    await session.connect();
    for (const { name, arguments: given } of task.setup) {
      const { text, isError } = await session.call(name, given);
      if (isError)
        throw new CopyFailure(
          `the task ${show(id)} could not be set up by ${show(name)}.${OUTPUT_FOLLOWS}\n${text}`,
        );
    }
    return { observation: `${task.prompt.trim()}\n\nCall ${file.submit_tool} when you are done.` };
  }

  async step(action: AgentAction): Promise<StepResult> {
    const attempt = this.attempt as Attempt;
    const { submit_tool: submit } = this.setup.file;
    if (typeof action === "string") {
      const help = `Call a tool, or write a call such as ${submit}(answer="42").`;
      return { observation: help, invalid: true };
    }
    attempt.judgement = undefined;
    if (action.name === submit) {
      attempt.answer = String(action.arguments.answer ?? "");
      const { score, success } = await this.verify();
      return { observation: "Submitted.", reward: score ?? Number(success), terminated: true };
    }
    const { text, data, isError } = await attempt.session.call(action.name, action.arguments);
    attempt.calls.push({ ...action, result: text, is_error: isError });
    return { observation: { text, data }, invalid: isError };
  }

  async verify(): Promise<Judgement> {
    const attempt = this.attempt as Attempt;
    const { session, task, answer, calls } = attempt;
    const { id, expected = null } = task;
    const facts = { task: id, expected, answer, calls, folder: session.folder };
    attempt.judgement ??= await this.setup.verifier(session, facts);
    return attempt.judgement;
  }

  async close(): Promise<void> {
    this.isClosed = true;
    await this.attempt?.session.close();
  }
}
