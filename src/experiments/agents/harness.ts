import { z } from "zod";
import { asText, isObject, type Json, type JsonObject, show } from "../../core/json.js";
import { Random } from "../../core/random.js";
import type { Tool } from "../../core/spaces.js";
import type { Message } from "../../llm/model.js";
import type {
  EpisodeHarness,
  HarnessOutcome,
  Opening,
  Prompt,
} from "../../policies/llm-agent/harness.js";
import { EMPTY_OBSERVATION } from "../../policies/llm-agent/prompts.js";
import { suggest } from "../../util/text.js";
import type { SandboxedModule } from "../../wrappers/sandbox/module.js";
import { callIn, showTools, stringTool, UNREADABLE_ARGUMENTS } from "./calls.js";
import { section } from "./prompts.js";
import { checked } from "./stored.js";
import { ASK_AGENT, type Described, LOAD_SKILL, type Workspace } from "./workspace.js";

/** A tool that the harness carries out itself. */
interface OwnTool extends Tool {
  run(given: JsonObject, signal: AbortSignal): Promise<HarnessOutcome>;
}

const anObject = z.record(z.string(), z.custom<Json>());
const toolCall = z.strictObject({
  id: z.string(),
  name: z.string(),
  arguments: anObject,
  signature: anObject.optional(),
});
const RETURNS = {
  onObservation: z.string(),
  onAction: z.union(
    [z.string(), z.strictObject({ name: z.string(), arguments: anObject.default({}) })],
    "Expected an action: a string, or {name, arguments}",
  ),
  onPrompt: z.strictObject({
    system: z.string(),
    messages: z
      .array(
        z.discriminatedUnion("role", [
          z.strictObject({ role: z.literal("user"), text: z.string() }),
          z.strictObject({
            role: z.literal("assistant"),
            text: z.string(),
            toolCall: toolCall.optional(),
          }),
          z.strictObject({ role: z.literal("tool"), text: z.string(), toolCall }),
        ]),
      )
      .min(1)
      // A provider would reject it, and that would pass for a fault of the infrastructure.
      .refine(
        (messages) =>
          [...messages, undefined].every((message, place) => {
            const before = messages[place - 1];
            const called = before?.role === "assistant" ? before.toolCall?.id : undefined;
            return called === (message?.role === "tool" ? message.toolCall.id : undefined);
          }),
        "Each tool call must be followed by its result",
      ),
  }),
};

/** Runs a workspace's tools, middleware, skills and sub-agents for one episode. */
export class WorkspaceHarness implements EpisodeHarness {
  readonly systemPrompt: string;
  readonly tools: readonly Tool[];
  private readonly own: readonly OwnTool[];
  private readonly memories = new Map<SandboxedModule, string>();
  private readonly random: Random;
  private latest = { step: 0, observation: "" };

  constructor(
    private readonly workspace: Workspace,
    systemPrompt: string,
    private readonly opening: Opening,
  ) {
    this.random = new Random(opening.draw);
    this.own = this.ownTools();
    if (opening.tools.length > 0) {
      const kept = opening.tools.filter(({ name }) => !workspace.tools.get(name)?.code);
      this.systemPrompt = systemPrompt;
      this.tools = [...kept, ...this.own].map(({ name, description, parameters }) => ({
        name,
        description: workspace.tools.get(name)?.description ?? description,
        parameters,
      }));
      return;
    }
    const notes = [...workspace.tools].filter(([, { code }]) => !code);
    const commands = notes.map(([name, tool]) => `- ${name}: ${tool.description}`).join("\n");
    const tools = this.own.length > 0 ? showTools(this.own) : undefined;
    this.systemPrompt = systemPrompt + section("Commands", commands) + section("Tools", tools);
    this.tools = [];
  }

  async see(observation: string, step: number): Promise<string> {
    this.latest = { step, observation };
    const seen = await this.through("onObservation", observation);
    return (seen.value as string).trim() === "" ? EMPTY_OBSERVATION : (seen.value as string);
  }

  async prepare(prompt: Prompt): Promise<Prompt> {
    if (this.workspace.middleware.length === 0) return prompt;
    // Reasoning is long and opaque, so the code never sees it. It rejoins each turn that is kept.
    const shown = prompt.messages.map((message) => ({ ...message, reasoning: undefined }));
    const given = JSON.parse(JSON.stringify({ ...prompt, messages: shown }));
    const { system, messages } = (await this.through("onPrompt", given)).value as Prompt;
    const turns = prompt.messages.filter((message) => message.role === "assistant");
    const withReasoning = (message: Message): Message => {
      if (message.role !== "assistant") return message;
      const index = turns.findIndex(({ toolCall, text }) =>
        toolCall ? toolCall.id === message.toolCall?.id : text === message.text,
      );
      return index < 0 ? message : { ...message, reasoning: turns.splice(index, 1)[0]?.reasoning };
    };
    return { system, messages: messages.map(withReasoning) };
  }

  async carryOut(chosen: Json, signal: AbortSignal): Promise<HarnessOutcome> {
    const call = callIn(chosen, this.own);
    if (call && !call.given) return { answer: UNREADABLE_ARGUMENTS };
    const outcome = call?.given ? await call.tool.run(call.given, signal) : { action: chosen };
    if ("answer" in outcome) return { answer: outcome.answer || EMPTY_OBSERVATION };
    const { value, blocked } = await this.through("onAction", outcome.action);
    return blocked === undefined ? { action: value } : { answer: `Not played: ${blocked}` };
  }

  /** Code is shown what the agent has been told, and never the environment's state. */
  private call(module: SandboxedModule, name: string, value: Json) {
    const { random, memories, opening, latest } = this;
    const state = { task: opening.task, observation: latest.observation };
    return module.call(name, value, { step: latest.step, state, random, memories });
  }

  private async through(hook: keyof typeof RETURNS, given: Json) {
    let value = given;
    for (const module of this.workspace.middleware) {
      const returned = await this.call(module, hook, value);
      if ("blocked" in returned) return { value, blocked: returned.blocked };
      const what = `${module.file}: what ${hook} returned`;
      value = checked(what, RETURNS[hook], returned.value) as Json;
    }
    return { value };
  }

  private ownTools(): OwnTool[] {
    const { tools, skills, subagents } = this.workspace;
    const own = [...tools].flatMap(([name, { description, parameters = {}, code }]): OwnTool[] =>
      code ? [{ name, description, parameters, run: (given) => this.runCode(code, given) }] : [],
    );
    if (skills.size > 0) {
      own.push({
        ...stringTool(LOAD_SKILL, "Read one of your skills.", "name"),
        run: ({ name }) => answerFrom(skills, name, async ({ body }) => body),
      });
    }
    if (subagents.size > 0) {
      own.push({
        ...stringTool(ASK_AGENT, "Ask one of your sub-agents.", "name", "request"),
        run: ({ name, request = "" }, signal) =>
          answerFrom(subagents, name, (agent) => this.consult(agent, request, signal)),
      });
    }
    return own;
  }

  private async runCode(code: SandboxedModule, given: JsonObject): Promise<HarnessOutcome> {
    const returned = await this.call(code, "run", given);
    if ("blocked" in returned) return { answer: returned.blocked };
    const { value } = returned;
    const action = isObject(value) ? value.action : undefined;
    if (action === undefined) return { answer: asText(value) };
    return { action: checked(`${code.file}: what run returned`, RETURNS.onAction, action) };
  }

  /** A sub-agent starts with a fresh context, and advises: it cannot act. */
  private async consult({ body }: Described, request: Json, signal: AbortSignal): Promise<string> {
    const { task, model } = this.opening;
    const text = `Task: ${task}\n\nLatest observation:\n${this.latest.observation}\n\nRequest: ${asText(request)}`;
    const messages = [{ role: "user", text } as const];
    const reply = await model.call({ system: body, messages, sample: undefined, signal });
    return reply.text.trim();
  }
}

async function answerFrom(
  entries: ReadonlyMap<string, Described>,
  name: Json | undefined,
  answer: (entry: Described) => Promise<string>,
): Promise<HarnessOutcome> {
  const entry = entries.get(String(name));
  if (entry) return { answer: await answer(entry) };
  return {
    answer: `There is none called ${show(name)}.${suggest(String(name), [...entries.keys()])}`,
  };
}
