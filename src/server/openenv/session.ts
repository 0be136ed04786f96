import { randomUUID } from "node:crypto";
import pLimit from "p-limit";
import { batchOf, readValue } from "../../core/batch.js";
import { notFound, RiglineError } from "../../core/errors.js";
import { infoText } from "../../core/info.js";
import { type Json, type JsonObject, parseObject, show } from "../../core/json.js";
import type { Tool } from "../../core/spaces.js";
import { toolsOf } from "../../core/tool-calls.js";
import type { Curriculum } from "../../curriculum/curriculum.js";
import { listenerFor } from "../../curriculum/lane-listener.js";
import type { Episode, EpisodePlan } from "../../lanes/episode.js";
import { Lanes } from "../../lanes/lanes.js";
import { fixedPlanner, type Planner } from "../../lanes/planner.js";
import { legsAsData } from "../../lanes/traces/recorder.js";
import { TrainerLanes } from "../../lanes/trainer-lanes.js";
import type { Steps } from "../../lanes/trainer-steps.js";
import type { ShownStream } from "../../reporting/views/activity.js";
import { at } from "../../util/arrays.js";
import { compileWrappers, type Target, targetOf } from "../../wrappers/config/compile.js";
import { environmentsFor } from "../access/held-out.js";
import type { Context } from "../context.js";
import { errorMessage } from "../grpc/calls.js";
import { observationFields, readAction, readReset, readToolCall } from "./messages.js";

/** OpenEnv's answer to a reset or a step. */
export type OpenEnvObservation = {
  readonly observation: JsonObject;
  readonly reward: number | null;
  readonly done: boolean;
  readonly metadata: JsonObject;
};

const LANE = [0];

/** One client's lane, which is opened at its first reset. */
export class OpenEnvSession {
  readonly id = randomUUID();
  private trainer: TrainerLanes | undefined;
  private episode: { id: string; steps: number; done: boolean; facts: JsonObject } | undefined;
  private readonly oneAtATime = pLimit(1);
  private shown: ShownStream | undefined;
  private closed = false;

  constructor(
    private readonly context: Context,
    private readonly source: Source,
  ) {}

  /** Requests come by WebSocket and by HTTP, and must not overlap. */
  inTurn<T>(work: () => Promise<T>): Promise<T> {
    return this.oneAtATime(() => {
      this.requireOpen();
      return work();
    });
  }

  async reset(data: JsonObject): Promise<OpenEnvObservation> {
    const { seed, id = randomUUID(), group, options } = readReset(data);
    const trainer = this.trainer ?? (await this.open());
    this.episode = undefined;
    const steps = await trainer.reset(LANE, [seed], options, [group]);
    const facts = startFacts(at(steps.started, 0).plan);
    this.episode = { id, steps: 0, done: false, facts };
    return { ...observed(trainer, steps, facts), reward: null };
  }

  async step(data: JsonObject): Promise<OpenEnvObservation> {
    const { trainer, episode } = this.running();
    const { description, ref } = trainer.lanes;
    const action = readAction(description.actionSpace, data);
    const started = performance.now();
    const steps = await trainer.step(LANE, batchOf(description.actionSpace, [action]));
    this.context.metrics?.noteStep(1, started);
    // Closing the lane during a step causes a fault that is not the environment's.
    this.requireOpen();
    this.shown?.faulted(steps.faults);
    const [ended] = steps.ended;
    episode.steps++;
    if (ended) {
      episode.done = true;
      episode.facts = { ...episode.facts, ...endFacts(ended) };
      this.publish(steps.ended, ref.id);
    }
    // OpenEnv has no `truncated`, so a trainer would take `done` with no reward for a loss.
    if (ended?.fault) {
      throw new RiglineError(
        "fault",
        `The episode faulted, and has no score: ${ended.fault.cause}`,
      );
    }
    const [[, blocked] = []] = steps.blocked;
    const [[, leg] = []] = steps.handOffs;
    return observed(trainer, steps, {
      terminated: steps.terminated[0] !== 0,
      truncated: steps.truncated[0] !== 0,
      ...(blocked !== undefined && { blocked }),
      ...(steps.invalid.length > 0 && { invalid: true }),
      ...(leg !== undefined && { hand_off: leg }),
      ...(ended && endFacts(ended)),
    });
  }

  /** A call that the environment refuses is still a step, whose answer says why. */
  async callTool(name: Json | undefined, args: Json | undefined) {
    const action = readToolCall(name, args);
    const { lanes } = this.running().trainer;
    const tools = lanes.tools(0);
    if (tools.length === 0) {
      const problem = `${lanes.ref.id} has no tools. Step it with {"action": ...}.`;
      throw new RiglineError("invalid_action", problem);
    }
    const answer = await this.step({ action });
    const { text } = answer.observation;
    const result = typeof text === "string" ? text : answer.observation;
    const isKnown = tools.some((tool) => tool.name === action.name);
    const error = lanes.frame.invalid[0]
      ? {
          error_type: isKnown ? "invalid_args" : "tool_not_found",
          message: typeof result === "string" ? result : show(result),
        }
      : null;
    const observation = { ...answer.observation, tool_name: action.name, result, error };
    return { ...answer, observation };
  }

  /** Those of the current leg of a Chain, once an episode has started. */
  async tools(): Promise<readonly Tool[]> {
    if (this.trainer && this.episode) return this.trainer.lanes.tools(0);
    const { target } = await resolveSource(this.context, this.source);
    return toolsOf(target.description.actionSpace);
  }

  state(): JsonObject {
    const { id = null, steps = 0, done = false, facts = {} } = this.episode ?? {};
    return { episode_id: id, step_count: steps, done, rigline: facts };
  }

  /** Counts a running episode as lost, even if it has had no step. */
  giveUp(): void {
    const { trainer, episode } = this;
    if (!trainer || !episode || episode.done) return;
    trainer.giveUp(LANE);
    episode.done = true;
    episode.facts = { ...episode.facts, success: false, score: 0, abandoned: true };
  }

  /** Skips the queue of requests, so it also ends a step that is stuck. */
  async close(): Promise<void> {
    this.closed = true;
    this.shown?.closed();
    this.trainer?.close();
    await this.trainer?.lanes.close().catch(errorMessage);
  }

  private async open(): Promise<TrainerLanes> {
    const { target, planner, trained } = await resolveSource(this.context, this.source);
    const lanes = await Lanes.open(target.environments, target.ref, 1, {
      samples: trained?.history?.samples,
    });
    if (this.closed) await lanes.close();
    this.requireOpen();
    const { curriculum = null } = this.source;
    this.shown = this.context.metrics?.activity?.noteStream({
      environment: target.ref.id,
      curriculum,
      lanes: 1,
    });
    this.trainer = new TrainerLanes(lanes, planner, "disabled", {
      ...(trained && listenerFor(trained)),
      onAbandoned: (episodes) => this.publish(episodes, target.ref.id),
    });
    return this.trainer;
  }

  private publish(episodes: readonly Episode[], environment: string): void {
    const { curriculum } = this.source;
    this.context.events.next({ type: "episodes", curriculum, environment, episodes });
  }

  private running() {
    const { trainer, episode } = this;
    if (trainer && episode && !episode.done) return { trainer, episode };
    const state = episode ? "The episode has ended" : "This session has no episode";
    throw new RiglineError("needs_reset", `${state}. Call reset before the next step.`);
  }

  private requireOpen(): void {
    if (this.closed) throw new RiglineError("cancelled", "The session has ended.");
  }
}

/** The info stays out of the observation, which trainers show to the model. */
function observed({ lanes }: TrainerLanes, steps: Steps, facts: JsonObject): OpenEnvObservation {
  const space = lanes.description.observationSpace;
  return {
    observation: observationFields(space, readValue(space, steps.observations, 0)),
    reward: at(steps.rewards, 0),
    done: steps.ended.length > 0,
    metadata: { ...parseObject(infoText(at(steps.infos, 0))), rigline: facts },
  };
}

function startFacts({ seed, hookSeed, task, epoch, set }: EpisodePlan): JsonObject {
  return {
    ...(seed !== undefined && { seed }),
    ...(hookSeed !== undefined && { hook_seed: hookSeed }),
    ...(task !== undefined && { task }),
    ...(set.parameters && { parameters: set.parameters.plain }),
    ...(epoch !== undefined && { epoch, wrapper_set: set.hash }),
  };
}

function endFacts({ result, fault }: Episode): JsonObject {
  if (!result) return { fault: fault?.cause ?? null };
  const { verdict, envReturn, legs } = result;
  return {
    ...(verdict && { success: verdict.success, score: verdict.score }),
    env_return: envReturn,
    ...(legs && { legs: legsAsData(legs) }),
  };
}

/** What a base URL serves. */
export interface Source {
  readonly curriculum?: string | undefined;
  readonly env?: string | undefined;
}

export async function resolveSource(
  context: Context,
  { curriculum, env }: Source,
): Promise<{ readonly target: Target; readonly planner: Planner; readonly trained?: Curriculum }> {
  if (curriculum !== undefined) {
    const found = await context.curricula.get(curriculum);
    const target = { ...found.target, environments: environmentsFor(context, found) };
    return { target, planner: found.planner, trained: found };
  }
  if (env === undefined) {
    throw notFound(
      "The root URL serves nothing. End the base URL with /curricula/NAME or /envs/ID, " +
        "or start the server with --openenv-curriculum or --openenv-env.",
    );
  }
  const target = await targetOf(environmentsFor(context), { id: env });
  const unwrapped = await compileWrappers([], target);
  return { target, planner: fixedPlanner(unwrapped, target.description) };
}
