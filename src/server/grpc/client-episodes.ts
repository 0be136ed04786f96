// The policy of a client that plays whole episodes with its own loop.

import { joinMasks } from "../../core/action-masks.js";
import { checkActions } from "../../core/actions.js";
import { type Batch, batchOf } from "../../core/batch.js";
import { invalid, RiglineError, throwIfCancelled, withoutOutput } from "../../core/errors.js";
import { type Limits, overLimit } from "../../core/input/limits.js";
import { stringifyJson } from "../../core/json.js";
import { Random } from "../../core/random.js";
import { sampleAction } from "../../core/sample.js";
import { planFor } from "../../lanes/episode.js";
import { emptySteps } from "../../lanes/trainer-steps.js";
import type { LaneStep, Policy, Query } from "../../policies/policy.js";
import { at } from "../../util/arrays.js";
import { decodeBatch } from "../../wire/batch.js";
import type * as pb from "../../wire/generated/messages.js";
import { encodeDescription } from "../../wire/space.js";
import { errorMessage } from "./calls.js";
import { Inbox } from "./inbox.js";
import { encodeSteps } from "./steps.js";

type Answer = Partial<pb.PolicyAnswer__Output>;

const MAX_CONCURRENCY = 1024;
/** As for a language model, since each step is costly. */
const MAX_UNLIMITED_STEPS = 2000;
const MAX_CAUSE_LENGTH = 2000;

/** The exchange with the client about one episode. */
interface Line {
  ask(news: pb.EpisodeQuery): Promise<Answer>;
  end(): void;
}

/** Numbers a call's episodes, and passes each answer to the one that waits for it. */
export class ClientEpisodes {
  private readonly inboxes = new Map<number, Inbox<Answer>>();
  private lastId = 0;
  private failure: Error | undefined;

  constructor(
    private readonly limits: Limits,
    private readonly send: (query: pb.PolicyQuery) => void,
  ) {}

  get areOpen(): boolean {
    return this.inboxes.size > 0;
  }

  policy(concurrency: number, baseline: boolean): Policy {
    if (concurrency < 1 || concurrency > MAX_CONCURRENCY)
      throw invalid(`concurrency must be from 1 to 1,024, not ${concurrency}.`);
    if (concurrency > this.limits.lanes)
      throw invalid(overLimit(this.limits, "lanes", `The policy's concurrency is ${concurrency}`));
    return new EpisodePolicy(concurrency, (signal) => this.open(baseline, signal));
  }

  hear(answer: Answer): void {
    const { episode = 0 } = answer;
    // An answer may cross the news that its episode was dropped.
    if (episode <= this.lastId) this.inboxes.get(episode)?.put(answer);
    else this.close(invalid(`The client answered for episode ${episode}, which has not started.`));
  }

  close(failure: Error): void {
    this.failure ??= failure;
    for (const inbox of this.inboxes.values()) inbox.close(failure);
  }

  private open(baseline: boolean, signal: AbortSignal | undefined): Line {
    if (this.failure) throw this.failure;
    const id = ++this.lastId;
    const inbox = new Inbox<Answer>();
    const tell = (news: pb.EpisodeQuery) => this.send({ baseline, episode: { ...news, id } });
    const end = () => {
      this.inboxes.delete(id);
      signal?.removeEventListener("abort", drop);
    };
    const drop = () => {
      end();
      tell({ dropped: true });
      inbox.close(new RiglineError("cancelled", "The call was cancelled."));
    };
    this.inboxes.set(id, inbox);
    signal?.addEventListener("abort", drop);
    return {
      end,
      ask: (news) => {
        if (this.inboxes.has(id)) tell(news);
        return inbox.take();
      },
    };
  }
}

class EpisodePolicy implements Policy {
  readonly isSelfPaced = true;
  readonly maxUnlimitedSteps = MAX_UNLIMITED_STEPS;
  /** Keyed by each episode's generator. */
  private readonly lines = new WeakMap<Random, Line>();
  private started = 0;
  private failed = 0;
  private hasFinishedOne = false;

  constructor(
    readonly maxLanes: number,
    private readonly open: (signal: AbortSignal | undefined) => Line,
  ) {}

  /** So whether the agent is taken for broken depends on its first episodes, and not on timing. */
  readonly holdsNewEpisodes = () => !this.hasFinishedOne;

  readonly ended = async (random: Random, last: LaneStep) => {
    const line = this.lines.get(random) as Line;
    const answer = await line.ask({ steps: encodeLaneStep(last, false) });
    if (answer.actions) throw invalid("The client sent an action for an episode that has ended.");
    return this.finish(line, answer);
  };

  /** A self-paced query has one row. */
  async act(query: Query): Promise<Batch> {
    const { actionSpace } = query.description;
    const [line, news] = this.newsOf(query);
    let answer = await line.ask(news);
    while (answer.actions && !answer.error) {
      try {
        return checkActions(actionSpace, decodeBatch(answer.actions), [0]);
      } catch (error) {
        answer = await line.ask({ refusal: errorMessage(error) });
      }
    }
    const cause = this.finish(line, answer);
    if (cause === undefined) query.giveUp(0);
    else query.fault(0, cause);
    // It is never played, but must fit the space.
    return batchOf(actionSpace, [sampleAction(actionSpace, undefined, new Random(0n))]);
  }

  private newsOf(query: Query): [Line, pb.EpisodeQuery] {
    throwIfCancelled(query.signal);
    const random = at(query.randoms, 0);
    const isStart = query.episodeStarts[0] === 1;
    const news: pb.EpisodeQuery = { steps: encodeLaneStep(query.latest(0), isStart) };
    if (isStart || query.handedOff(0))
      news.toolsJson = stringifyJson(query.tools(0).map((tool) => ({ ...tool })));
    if (isStart) {
      this.lines.set(random, this.open(query.signal));
      news.seed = String(random.seed());
      if (this.started++ === 0) news.description = encodeDescription(query.description);
    }
    return [this.lines.get(random) as Line, news];
  }

  /** Returns the cause of the episode's fault, if the agent failed. */
  private finish(line: Line, { error }: Answer): string | undefined {
    line.end();
    const cause = error?.slice(0, MAX_CAUSE_LENGTH) || undefined;
    if (cause === undefined) this.hasFinishedOne = true;
    else if (++this.failed === this.started)
      throw new RiglineError("invalid_policy", `The agent failed in every episode. ${cause}`);
    return cause;
  }
}

/** The message that a trainer's only lane would get, so that clients decode both alike. */
function encodeLaneStep(step: LaneStep, isStart: boolean): pb.Steps {
  const { terminated, truncated, result, blocked, handOff } = step;
  // A verifier's output may hold the answer, and the agent may show its info to a model.
  const fault = step.fault && { ...step.fault, cause: withoutOutput(step.fault.cause) };
  const [lane, plan] = [0, planFor(step.task, step.set, step.hookSeed)];
  const steps = emptySteps(1);
  steps.observations = step.observations;
  steps.rewards[lane] = step.reward;
  steps.terminated[lane] = Number(terminated);
  steps.truncated[lane] = Number(truncated);
  steps.infos = [step.info];
  steps.actionMasks = joinMasks([step.actionMask]);
  if (isStart) steps.started.push({ lane, plan, replayed: undefined });
  if (blocked !== undefined) steps.blocked.push([lane, blocked]);
  if (handOff !== undefined) steps.handOffs.push([lane, handOff]);
  if (fault) steps.faults.push({ lane, cause: fault.cause, streak: 1, atStart: false });
  if (fault || result) steps.ended = [{ lane, plan, steps: 0, terminated, result, fault }];
  return encodeSteps(steps, [], [], false);
}
