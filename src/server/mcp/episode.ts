// One episode, as the tools that an MCP client lists and calls.

import type { CallToolResult, Tool as McpTool } from "@modelcontextprotocol/server";
import { RiglineError } from "../../core/errors.js";
import { writePlainJson } from "../../core/input/plain-json.js";
import { isObject, type Json, type JsonObject, show } from "../../core/json.js";
import type { Space } from "../../core/spaces.js";
import { toolsOf } from "../../core/tool-calls.js";
import { textOf } from "../../policies/llm-agent/agent.js";
import { errorMessage } from "../grpc/calls.js";
import { schemaOf } from "../openenv/messages.js";
import type { OpenEnvSession, Source } from "../openenv/session.js";
import type { Sessions } from "../openenv/sessions.js";

export const GET_TASK = "rigline_get_task";
const ACT = "rigline_act";
const ENDED = "The episode has ended. Call no more tools.";

/** A fault's cause may quote the verifier's output, so the agent is not told it. */
const FAULTED = `The environment failed. ${ENDED}`;
const NOT_STARTED = `The environment failed to start. Call ${GET_TASK} to try again.`;

/** Its cause is not for the agent, since it may quote the task's set-up or its verifier. */
const isFault = (error: unknown) => error instanceof RiglineError && error.code === "fault";

/** The SDK cannot write a bigint. */
export function forSdk<Value>(value: Json): Value {
  return JSON.parse(writePlainJson(value));
}

export class ServedEpisode {
  /** Set from the agent's first look at the task until the episode ends. */
  private session: OpenEnvSession | undefined;
  private task: Promise<string> | undefined;
  private ending: JsonObject | undefined;

  constructor(
    private readonly sessions: Sessions,
    private readonly source: Source,
    /** What its reset is given. */
    private readonly choice: JsonObject,
  ) {}

  get isRunning(): boolean {
    return this.session !== undefined;
  }

  /** Listing starts nothing, since a harness may connect only to see what is there. */
  async tools(space: Space): Promise<McpTool[]> {
    const { session } = this;
    const own = session ? await session.inTurn(() => session.tools()) : toolsOf(space);
    const action = space.kind === "agent_action" ? { type: "string" } : schemaOf(space);
    return [
      {
        name: GET_TASK,
        description: "Starts the episode and gives your task. Call it before any other tool.",
        parameters: {},
      },
      ...own,
      {
        name: ACT,
        description: "Takes one action, such as a command or an answer, and shows what follows.",
        parameters: { properties: { action }, required: ["action"] },
      },
    ].map(({ parameters, ...rest }) =>
      forSdk({ ...rest, inputSchema: { ...parameters, type: "object" } }),
    );
  }

  /** `onNewTools` is awaited when a Chain moves to its next leg. */
  async call(
    name: string,
    given: JsonObject,
    space: Space,
    onNewTools: () => Promise<void>,
  ): Promise<CallToolResult> {
    if (this.ending) return refusal(ENDED);
    const heard = () => this.session && this.sessions.heardFrom(this.session);
    // A client that waits for a slow step is not idle.
    const waiting = setInterval(heard, this.sessions.timeoutMs / 2);
    try {
      heard();
      if (name === GET_TASK) {
        this.task ??= this.start();
        return { content: [{ type: "text", text: await this.task }] };
      }
      const { session } = this;
      if (!session) return refusal(`No episode is running. Call ${GET_TASK} first.`);
      if (name === ACT && !Object.hasOwn(given, "action"))
        return refusal(`${ACT} takes the argument "action", not ${show(Object.keys(given))}.`);
      if (name !== ACT && space.kind !== "agent_action")
        return refusal(`There is no tool ${show(name)}. Use ${ACT}.`);
      const action = name === ACT ? (given.action ?? null) : { name, arguments: given };
      return await session.inTurn(() => this.step(session, { action }, onNewTools));
    } catch (error) {
      if (this.ending) return refusal(ENDED);
      return refusal(isFault(error) ? NOT_STARTED : errorMessage(error).message);
    } finally {
      clearInterval(waiting);
      heard();
    }
  }

  /** Ends the episode, which is lost if it was still running. Gives what is known of it. */
  async end(): Promise<JsonObject> {
    if (this.session) await this.sessions.end(this.session);
    this.ending ??= { started: false };
    return this.ending;
  }

  private start(): Promise<string> {
    const session = this.sessions.create(this.source);
    this.session = session;
    this.sessions.onEnd(session, () => this.noteEnd(session));
    return session
      .inTurn(() => session.reset(this.choice))
      .then(
        ({ observation }) => textOf(observation),
        async (error) => {
          await this.sessions.end(session);
          throw error;
        },
      );
  }

  private noteEnd(session: OpenEnvSession): void {
    // Otherwise an agent could raise its rate by leaving whenever it is about to lose.
    session.giveUp();
    this.session = this.task = undefined;
    const { episode_id: id, step_count: steps = 0, rigline: facts } = session.state();
    // After a reset that failed, the agent has seen nothing and may ask again.
    if (id === null || !isObject(facts)) return;
    const { fault, seed, hook_seed: hookSeed, ...shown } = facts;
    this.ending = {
      started: true,
      steps,
      ...shown,
      // As text, since a seed may not fit a JSON number.
      ...(seed !== undefined && { seed: String(seed) }),
      ...(hookSeed !== undefined && { hook_seed: String(hookSeed) }),
      ...(fault !== undefined && { faulted: true }),
    };
  }

  private async step(
    session: OpenEnvSession,
    data: JsonObject,
    onNewTools: () => Promise<void>,
  ): Promise<CallToolResult> {
    const answer = await session.step(data).catch((error) => {
      if (isFault(error)) return undefined;
      throw error;
    });
    if (!answer) return { ...refusal(FAULTED), _meta: forSdk({ rigline: await this.end() }) };
    const { observation, reward, done, metadata } = answer;
    // The environment's own info stays out, since some harnesses show the model a whole result.
    const { blocked, invalid, hand_off: leg } = metadata.rigline as JsonObject;
    if (leg !== undefined) await onNewTools();
    const text = textOf(observation);
    return {
      content: [{ type: "text", text: done ? `${text}\n\n${ENDED}` : text }],
      isError: blocked !== undefined || invalid === true,
      _meta: forSdk({ rigline: { reward, done, ...(done && (await this.end())) } }),
    };
  }
}

function refusal(text: string): CallToolResult {
  return { content: [{ type: "text", text }], isError: true };
}
