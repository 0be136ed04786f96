import { isList, isObject, type Json, type JsonObject } from "../../core/json.js";
import type {
  AgentAction,
  ResetArguments,
  SingleEnvironment,
  StepResult,
} from "../single/interface.js";
import type { ActionMapping } from "./actions.js";
import { infoOf, openingFields, readAnswer, readState, readToolResult, textOf } from "./answers.js";
import type { RemoteOptions, ServerProfile } from "./inspect.js";
import { RemoteError, type RemoteSession } from "./session.js";

/** One session of an OpenEnv server, as an agent environment. */
export class Remote implements SingleEnvironment {
  readonly tools;
  readonly warnings;
  readonly rolloutLanes;
  readonly validActions?: () => readonly Json[] | null;
  private readonly actions: ActionMapping;
  private observation = { text: "", data: {} as JsonObject };

  constructor(
    private readonly session: RemoteSession,
    { actions, whyNoReplay }: ServerProfile,
    private readonly options: RemoteOptions,
  ) {
    const { tools, list } = actions;
    this.actions = actions;
    this.tools = tools;
    this.rolloutLanes = options.rollout_lanes;
    this.warnings = whyNoReplay
      ? [`Episodes do not replay, and Stages are refused: ${whyNoReplay}.`]
      : [];
    if (list) this.validActions = () => list(this.observation.data);
  }

  async reset({ seed, options }: ResetArguments) {
    const start = { ...this.options.reset, ...options, ...(seed !== undefined && { seed }) };
    const answer = readAnswer(await this.session.reset(start), this.options.ignore);
    const data = openingFields(answer);
    const text = [textOf(data), this.actions.help].filter(Boolean).join("\n\n");
    this.observation = { text, data };
    return { observation: this.observation, info: infoOf(answer) };
  }

  async step(action: AgentAction): Promise<StepResult> {
    const fields = this.actions.read(action);
    if (typeof fields === "string") return this.refusal(fields);
    const data = await this.session.step(fields).catch(whyInvalid);
    if (typeof data === "string") return this.refusal(data);
    const answer = readAnswer(data, this.options.ignore);
    const isCall = fields.type === "call_tool";
    const { text, invalid } = isCall
      ? readToolResult(answer.fields)
      : { text: textOf(answer.fields), invalid: false };
    this.observation = { text, data: answer.fields };
    const info = infoOf(answer);
    // OpenEnv has only `done`, so an environment that knows the difference says so in a field.
    const truncated = answer.done && info.truncated === true && info.terminated !== true;
    const terminated = answer.done && !truncated;
    const { reward } = answer;
    return { observation: this.observation, reward, terminated, truncated, invalid, info };
  }

  observe() {
    return this.observation;
  }

  async stateView(): Promise<Json> {
    return readState(await this.session.state(), this.options.ignore);
  }

  close(): Promise<void> {
    return this.session.close();
  }

  private refusal(reason: string): StepResult {
    const { text, data } = this.observation;
    return { observation: { text: `${reason}\n\n${text}`, data }, invalid: true };
  }
}

/** The server's own checks may be stricter than its schema. Any other error is a fault. */
function whyInvalid(error: unknown): string {
  if (!(error instanceof RemoteError) || error.data.code !== "VALIDATION_ERROR") throw error;
  const { errors, message } = error.data;
  const problems = (isList(errors) ? errors : []).filter(isObject).map(({ msg }) => msg);
  return `The action is refused: ${problems.join("; ") || message}`;
}
