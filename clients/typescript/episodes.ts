// A policy that is the user's own loop.

import { messageOf, RiglineError } from "../../dist/core/errors.js";
import { type Json, type JsonObject, parseJson } from "../../dist/core/json.js";
import type { Space } from "../../dist/core/spaces.js";
import { at } from "../../dist/util/arrays.js";
import type { EpisodeQuery__Output } from "../../dist/wire/generated/rigline/v1/EpisodeQuery.js";
import type { PolicyAnswer } from "../../dist/wire/generated/rigline/v1/PolicyAnswer.js";
import { actionsMessage } from "./arguments.js";
import { type Description, present, readDescription } from "./results.js";
import { readSteps, type Step } from "./steps.js";
import { deferred, inBandError } from "./transport.js";

/** One episode, already reset. */
export interface Episode {
  readonly observation: Json;
  /** The reset or the latest step, with its info, facts and action mask. */
  readonly latest: Step;
  readonly ended: boolean;
  /** The `name`, `description` and `parameters` of each tool that may be called. */
  readonly tools: readonly JsonObject[];
  /** For the agent's own sampling. It differs between repeats of a task. */
  readonly seed: number;
  readonly actionSpace: Space;
  /** Aborts if the evaluation or the round no longer wants the episode. */
  readonly signal: AbortSignal;
  /** Calls that overlap are played in order. After `invalid_action`, the episode can go on. */
  step(action: unknown): Promise<Step>;
}

/**
 * Plays whole episodes, each at its own pace. One whose `play` returns early is not won, and one
 * whose `play` throws is a fault. If it throws in all that start first, so does the call.
 */
export interface EpisodePolicy {
  play(episode: Episode): unknown;
  /** The most episodes at once, 16 by default. */
  readonly concurrency?: number | undefined;
}

type Send = (answer: PolicyAnswer) => void;

class OpenEpisode implements Episode {
  latest!: Step;
  tools: readonly JsonObject[] = [];
  readonly seed: number;
  private readonly id: number;
  private readonly dropped = new AbortController();
  readonly signal = this.dropped.signal;
  private inFlight: ReturnType<typeof deferred<Step>> | undefined;
  /** The server takes one answer at a time, so each waits for this. */
  private turn: Promise<unknown> = Promise.resolve();
  private hasReturned = false;

  constructor(
    start: EpisodeQuery__Output,
    private readonly description: Description,
    private readonly send: Send,
  ) {
    this.id = start.id;
    this.seed = Number(start.seed);
    this.read(start);
  }

  get observation(): Json {
    return this.latest.observation;
  }

  get ended(): boolean {
    return this.latest.terminated || this.latest.truncated;
  }

  get actionSpace(): Space {
    return this.description.actionSpace;
  }

  async step(action: unknown): Promise<Step> {
    const actions = actionsMessage(this.actionSpace, [action], 1);
    const result = this.turn.then(() => {
      this.signal.throwIfAborted();
      if (this.ended || this.hasReturned)
        throw new RiglineError("needs_reset", "The episode has ended, so it takes no more steps.");
      this.inFlight = deferred<Step>();
      this.send({ episode: this.id, actions });
      return this.inFlight.promise;
    });
    this.turn = result.catch(() => {});
    return result;
  }

  hear(query: EpisodeQuery__Output): void {
    if (query.dropped) this.drop();
    else if (query.refusal) this.inFlight?.reject(inBandError(query.refusal));
    else this.inFlight?.resolve(this.read(query));
  }

  /** Tells the server that `play` has returned, or has thrown `error`. */
  async finish(error?: string): Promise<void> {
    await this.turn;
    this.hasReturned = true;
    if (!this.signal.aborted) this.send({ episode: this.id, error });
  }

  drop(): void {
    const why = "The evaluation or the round no longer wants this episode.";
    this.dropped.abort(new RiglineError("cancelled", why));
    this.inFlight?.reject(this.signal.reason);
  }

  private read({ steps, toolsJson }: EpisodeQuery__Output): Step {
    this.latest = at(readSteps(this.description.observationSpace, present(steps)).rows(), 0);
    if (toolsJson) this.tools = parseJson(toolsJson) as JsonObject[];
    return this.latest;
  }
}

/** The episodes of one policy in one call. */
export class EpisodeRunner {
  private readonly open = new Map<number, OpenEpisode>();
  private description: Description | undefined;
  private lastId = 0;
  private firstFailure: { readonly error: unknown } | undefined;
  private hasFinishedOne = false;

  constructor(
    private readonly policy: EpisodePolicy,
    private readonly send: Send,
  ) {}

  /** What the first episode threw, unless some `play` has finished without throwing. */
  get failure() {
    return this.hasFinishedOne ? undefined : this.firstFailure;
  }

  hear(query: EpisodeQuery__Output): void {
    if (query.id > this.lastId) this.start(query);
    else this.open.get(query.id)?.hear(query);
  }

  close(): void {
    for (const episode of this.open.values()) episode.drop();
  }

  private start(query: EpisodeQuery__Output): void {
    this.description ??= readDescription(query.description);
    const episode = new OpenEpisode(query, this.description, this.send);
    this.open.set(query.id, episode);
    void this.play(episode, this.lastId === 0).then(() => this.open.delete(query.id));
    this.lastId = query.id;
  }

  private async play(episode: OpenEpisode, isFirst: boolean): Promise<void> {
    try {
      await this.policy.play(episode);
    } catch (error) {
      if (isFirst) this.firstFailure = { error };
      return episode.finish(`The agent threw: ${messageOf(error)}`);
    }
    this.hasFinishedOne = true;
    return episode.finish();
  }
}
