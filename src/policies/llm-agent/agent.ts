import { type Batch, batchOf, readValue } from "../../core/batch.js";
import type { Description } from "../../core/environment.js";
import { Outage, RiglineError } from "../../core/errors.js";
import { isObject, type Json, stringifyJson } from "../../core/json.js";
import type { Random } from "../../core/random.js";
import { withAnySignal } from "../../core/signals.js";
import { showSpace } from "../../core/spaces.js";
import { CapSpent, type Meter } from "../../llm/meter.js";
import {
  ContextOverflow,
  type LanguageModel,
  type LanguageModels,
  ModelFailure,
  type ModelRef,
  type ModelReply,
  type ModelRequest,
} from "../../llm/model.js";
import { thinkingIn } from "../../llm/thinking.js";
import { at } from "../../util/arrays.js";
import type { Policy, Query } from "../policy.js";
import { type AgentHarness, type EpisodeHarness, plainHarness } from "./harness.js";
import { AgentHistory, type Said } from "./history.js";
import { DEFAULT_SYSTEM_PROMPT, EMPTY_OBSERVATION, howToAct } from "./prompts.js";

export interface AgentOptions {
  readonly model: ModelRef;
  readonly systemPrompt?: string | undefined;
  /** Offers the model no tools. */
  readonly textOnly?: boolean | undefined;
  /** How many of its latest steps the model sees. By default, as many as fit its context. */
  readonly history?: number | undefined;
  readonly skipCache?: boolean | undefined;
  /** Uses the cache for a model at a URL too. */
  readonly cache?: boolean | undefined;
  readonly deterministic?: boolean | undefined;
  /** Takes the place of `systemPrompt`. */
  readonly harness?: AgentHarness | undefined;
}

/** The options that shape what the model is told. */
export type PromptOptions = Pick<AgentOptions, "systemPrompt" | "textOnly">;

interface Playing {
  /** Part of the cache key, so that two episodes with the same history get independent replies. */
  readonly draw: bigint;
  readonly history: AgentHistory;
  readonly harness: EpisodeHarness;
  readonly takesWholeReply: boolean;
  steps: number;
  said?: Said;
}

/** Each has the model's own retries. */
const MAX_ATTEMPTS_IN_OUTAGE = 3;
/** Replies in a row that the harness may answer itself, with no step of the environment. */
const MAX_HARNESS_REPLIES = 8;
/** Reaching a cap wastes every running episode, so few run at once. */
const LANES_UNDER_A_CAP = 8;
const ACTION_LINE = /(?<=^|[ *])action\*{0,2}:(?:\*\*)?\s*(.*)/gim;
/** What precedes "Action:" where it starts a line or a sentence. */
const BEFORE_LABEL = /(?:^|[\n.!?:,])[^\p{L}]*(?:(?:my|the|next|final) )*$/iu;

/** A language model that plays agent environments, by text or by tool calls. */
export class LlmAgent implements Policy {
  readonly maxLanes: number | undefined;
  readonly isSelfPaced: boolean;
  readonly maxUnlimitedSteps = 2000;
  private readonly model: LanguageModel;
  /** Keyed by each episode's generator, so an entry is collected when its episode ends. */
  private readonly episodes = new WeakMap<Random, Playing>();

  constructor(
    models: LanguageModels,
    meter: Meter,
    private readonly options: AgentOptions,
  ) {
    this.model = models.open({ ...options.model, cache: options.cache }, meter);
    const isCapped = (meter.caps.tokens ?? meter.caps.cost) !== undefined;
    this.maxLanes = isCapped ? LANES_UNDER_A_CAP : undefined;
    // Under a cap, timing would decide which episodes get the last tokens.
    this.isSelfPaced = !isCapped;
  }

  get voice(): PromptOptions {
    return { systemPrompt: this.options.systemPrompt, textOnly: this.options.textOnly };
  }

  /** The text of the model's latest reply in the episode that has this generator. */
  lastSaid(random: Random): string | undefined {
    return this.episodes.get(random)?.said?.text;
  }

  lastReasoning(random: Random): string | undefined {
    const said = this.episodes.get(random)?.said;
    return said && `${thinkingIn(said.reasoning)}\n${said.text}`.trim();
  }

  async check({ name, actionSpace }: Description): Promise<void> {
    if (actionSpace.kind === "agent_action") return;
    throw new RiglineError(
      "invalid_policy",
      `An LLM agent acts by text or tool calls, but the actions of ${name} are ${showSpace(actionSpace)}.`,
    );
  }

  act(query: Query): Promise<Batch> {
    const failed = new AbortController();
    return withAnySignal([failed.signal, query.signal], async (signal) => {
      try {
        const actions = await Promise.all(
          query.lanes.map((_, row) => this.actOn(query, row, signal)),
        );
        return batchOf(query.description.actionSpace, actions);
      } catch (error) {
        failed.abort();
        throw error;
      }
    });
  }

  /** A row that gets no action has "", which is never played. */
  private async actOn(query: Query, row: number, signal: AbortSignal): Promise<Json> {
    try {
      const playing = await this.observe(query, row, signal);
      const move = await this.decide(playing, signal);
      if (typeof move !== "string") {
        playing.said = move.said;
        return move.action;
      }
      query.fault(row, `The reply of ${this.model.name} was ${move}.`);
    } catch (error) {
      if (error instanceof CapSpent) query.stop();
      else if (!(error instanceof ModelFailure) || error.kind === "misconfigured") throw error;
      else if (error.kind === "outage") throw new Outage(error.message);
      else query.fault(row, error.message);
    }
    return "";
  }

  private async observe(query: Query, row: number, signal: AbortSignal): Promise<Playing> {
    const { description, observations, episodeStarts } = query;
    const random = at(query.randoms, row);
    const seen = textOf(readValue(description.observationSpace, observations, row));
    const known = this.episodes.get(random);
    // A Chain's next leg has its own task and tools.
    if (known?.said && !episodeStarts[row] && !query.handedOff(row)) {
      known.history.add(known.said, await known.harness.see(seen, ++known.steps));
      return known;
    }
    const { systemPrompt = DEFAULT_SYSTEM_PROMPT, textOnly } = this.options;
    const draw = random.seed();
    const harness = await (this.options.harness ?? plainHarness(systemPrompt))({
      task: query.taskText?.(row) ?? seen,
      tools: textOnly ? [] : query.tools(row),
      model: this.model,
      draw,
      signal,
    });
    const opening = await harness.see(seen, 0);
    const history = new AgentHistory(opening, this.options.history);
    const takesWholeReply = query.takesWholeReply?.(row) ?? false;
    const playing = { draw, history, harness, takesWholeReply, steps: 0 };
    this.episodes.set(random, playing);
    return playing;
  }

  private async decide(playing: Playing, signal: AbortSignal): Promise<AgentMove | string> {
    for (let asides = 0; asides <= MAX_HARNESS_REPLIES; asides++) {
      const move = await this.askWithinContext(playing, signal);
      if (typeof move === "string") return move;
      const outcome = await playing.harness.carryOut(move.action, signal);
      if ("action" in outcome) return { ...move, action: outcome.action };
      playing.history.add(move.said, outcome.answer);
    }
    throw new RiglineError(
      "invalid_policy",
      `The harness answered over ${MAX_HARNESS_REPLIES} replies in a row itself, and no action was played. It must pass an action on to the environment sooner.`,
    );
  }

  /** A prompt that overflows is trimmed once. If that is not enough, the episode is lost. */
  private async askWithinContext(playing: Playing, signal: AbortSignal) {
    const { canTrim } = playing.history;
    try {
      return await this.ask(playing, canTrim, signal);
    } catch (error) {
      if (!(error instanceof ContextOverflow) || !canTrim) throw error;
      playing.history.trim();
      return this.ask(playing, false, signal);
    }
  }

  private async ask(
    { draw, history, harness, takesWholeReply, steps }: Playing,
    canTrim: boolean,
    signal: AbortSignal,
  ): Promise<AgentMove | string> {
    const { deterministic, skipCache } = this.options;
    const { systemPrompt, tools } = harness;
    const prompt = await harness.prepare({
      system: `${systemPrompt}\n\n${howToAct(tools.length > 0, takesWholeReply)}`,
      messages: history.messages,
    });
    // The model gives one reply, since a second draw would raise its score.
    const reply = await this.callThroughOutage({
      ...prompt,
      canTrim,
      tools,
      temperature: deterministic ? 0 : undefined,
      sample: skipCache ? undefined : `${draw} ${steps}`,
      signal,
    });
    return readMove(reply, takesWholeReply);
  }

  private async callThroughOutage(request: ModelRequest): Promise<ModelReply> {
    for (let attempt = 1; ; attempt++) {
      try {
        return await this.model.call(request);
      } catch (error) {
        const isOutage = error instanceof ModelFailure && error.kind === "outage";
        if (!isOutage || attempt === MAX_ATTEMPTS_IN_OUTAGE) throw error;
      }
    }
  }
}

/** `data` is for programs, and could show what a Contract has hidden from the text. */
export function textOf(observation: Json): string {
  const text = isObject(observation) ? (observation.text ?? observation) : observation;
  if (typeof text !== "string") return stringifyJson(observation);
  return text.trim() === "" ? EMPTY_OBSERVATION : text;
}

export interface AgentMove {
  readonly action: Json;
  readonly said: Said;
}

/** The reply's action, or why it has none. Whether the action makes sense is for the environment to say. */
export function readMove(
  { text: whole, toolCalls, reasoning, finish }: ModelReply,
  takesWholeReply = false,
): AgentMove | string {
  if (finish === "refusal") return "a refusal";
  if (finish === "malformed") return "a malformed tool call";
  if (finish === "length") return "cut off by max_output_tokens or the end of its context";
  const text = whole.trim();
  const [toolCall] = toolCalls;
  if (toolCall) {
    const action = {
      name: toolCall.name,
      arguments: toolCall.malformedArguments ?? toolCall.arguments,
    };
    return { action, said: { text, toolCall, reasoning } };
  }
  const action = takesWholeReply ? text : commandIn(text);
  return action === "" ? "empty" : { action, said: { text, reasoning } };
}

function commandIn(text: string): string {
  const end = text.lastIndexOf("</action>");
  const start = text.lastIndexOf("<action>", end);
  if (start >= 0 && end > start) return text.slice(start + "<action>".length, end).trim();
  // In prose such as "course of action: ...", the word only marks a command if the reply ends there.
  const line = [...text.matchAll(ACTION_LINE)].findLast(
    ({ 0: found, index }) =>
      index + found.length === text.length ||
      BEFORE_LABEL.test(text.slice(Math.max(0, index - 40), index)),
  )?.[1];
  return line === undefined ? text : line.trim().replace(/^(\*\*|[`"])(.*)\1$/, "$2");
}
