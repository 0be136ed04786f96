// Runs an agent's trials on Rigline's lanes, an episode to a lane, so that none waits for another.

import { readValue } from "../../core/batch.js";
import { messageOf, RiglineError, throwIfCancelled } from "../../core/errors.js";
import { isObject, type Json } from "../../core/json.js";
import { Random } from "../../core/random.js";
import { withAnySignal } from "../../core/signals.js";
import { SUCCESS_RULE_HELP } from "../../core/verdict.js";
import { Lanes } from "../../lanes/lanes.js";
import { rollOut } from "../../lanes/play-policy.js";
import type { RolloutPath } from "../../lanes/rollout.js";
import { ModelFailure } from "../../llm/model.js";
import type { Policy } from "../../policies/policy.js";
import { allFinished, at, range } from "../../util/arrays.js";
import type { Target } from "../../wrappers/config/compile.js";
import { WrapperSet } from "../../wrappers/wrapper-set.js";
import type {
  Agent,
  AgentPlayer,
  ExperimentTrial,
  ModelSource,
  Step,
  TrialBatch,
  TrialOutcome,
  TrialRunner,
} from "../adapters.js";
import type { State } from "../state.js";
import { agentsFault, isBadAction, modelFault, stopsTheRun } from "./faults.js";

export interface LaneTrial extends ExperimentTrial {
  /** The task's name in the environment, if it names them. */
  readonly named?: string | undefined;
  readonly set?: WrapperSet | undefined;
}

const CUT_SHORT =
  "Some episodes were cut short by a step budget or a wrapper. The environment has no verifier that could judge them, so each counts as a loss.";

export class OnLanes implements TrialRunner {
  private readonly lanes: Lanes[] = [];
  private loaded: { state: State; player: Promise<AgentPlayer> } | undefined;

  constructor(
    private readonly agent: Agent,
    readonly target: Target,
    private readonly warn: (text: string) => void,
  ) {}

  async policy(state: State, model: ModelSource) {
    if (this.loaded?.state !== state) {
      const unloaded = this.unload();
      this.loaded = { state, player: unloaded.then(() => this.agent.load(state)) };
    }
    return (await this.loaded.player).policy(model);
  }

  async run(batch: TrialBatch): Promise<void> {
    const { environments, ref, description } = this.target;
    const { trials, concurrency } = batch;
    const failed = new AbortController();
    let next = 0;
    const work = async (worker: number, signal: AbortSignal) => {
      const options = { forRollouts: true, signal: batch.signal };
      this.lanes[worker] ??= await Lanes.open(environments, ref, 1, options);
      while (next < trials.length && !signal.aborted) {
        const index = next++;
        batch.report(index, await this.play(at(this.lanes, worker), batch, index, signal));
      }
    };
    const workers = range(
      Math.min(concurrency, trials.length, description.rolloutLanes ?? Infinity),
    );
    await withAnySignal([batch.signal, failed.signal], (signal) =>
      allFinished(
        workers.map((worker) => work(worker, signal).catch((error) => failed.abort(error))),
      ),
    );
    failed.signal.throwIfAborted();
  }

  async close(): Promise<void> {
    await allFinished([this.unload(), ...this.lanes.splice(0).map((lanes) => lanes.close())]);
  }

  private async unload(): Promise<void> {
    const { loaded } = this;
    this.loaded = undefined;
    await (await loaded?.player.catch(() => undefined))?.close?.();
  }

  private async play(
    lanes: Lanes,
    batch: TrialBatch,
    index: number,
    signal: AbortSignal,
  ): Promise<TrialOutcome> {
    const { description } = this.target;
    const trial = at<LaneTrial>(batch.trials, index);
    const { seed, agentSeed, named, set = new WrapperSet(description) } = trial;
    const job = { task: { seed, id: named }, set, random: new Random(agentSeed) };
    const log = new EpisodeLog(lanes, batch.view?.mode === "train");
    const began = performance.now();
    const seconds = () => (performance.now() - began) / 1000;
    let isAgentsTurn = true;
    try {
      const agent = await this.policy(batch.state, (other) => batch.model(index, other));
      const watched: Policy = {
        async act(query) {
          log.see();
          isAgentsTurn = true;
          const actions = await agent.act(query);
          isAgentsTurn = false;
          log.said.push(agent.lastSaid?.(job.random));
          return actions;
        },
      };
      isAgentsTurn = false;
      const [rollout] = await rollOut(lanes, watched, [job], { keepPaths: true, signal });
      throwIfCancelled(signal);
      if (!rollout) return agentsFault("The agent stopped before the episode ended.");
      const { fault, result, path, steps: stepCount, replayed } = rollout;
      const used = { seconds: seconds(), stepCount, replayed };
      // `rollOut` has played any outage again, so a fault that is left counts against the agent.
      if (fault) return { ...used, ...log.told(path), ...agentsFault(fault.cause) };
      if (!result?.verdict) {
        const problem = `${description.name} does not report whether an episode is won.`;
        throw new RiglineError("no_verdict", `${problem} Give success: ${SUCCESS_RULE_HELP}.`);
      }
      if (result.isLostByDefault) this.warn(CUT_SHORT);
      log.see();
      const { success, score } = result.verdict;
      return {
        ...used,
        ...log.told(path as RolloutPath),
        success,
        rewards: { reward: score, env_return: result.envReturn },
      };
    } catch (error) {
      throwIfCancelled(signal);
      if (stopsTheRun(error) || !(isAgentsTurn || isBadAction(error))) throw error;
      const { start, taskText } = log.told();
      if (error instanceof ModelFailure)
        return { ...log.told(), ...modelFault(error), seconds: seconds() };
      const loss = { success: false, rewards: { reward: 0 } };
      return { start, taskText, error: messageOf(error), ...loss, seconds: seconds() };
    }
  }
}

/** What the agent saw and said. Only a train episode's is kept. */
class EpisodeLog {
  readonly said: (string | undefined)[] = [];
  private readonly seen: Json[] = [];
  private taskText: string | undefined;

  constructor(
    private readonly lanes: Lanes,
    private readonly isKept: boolean,
  ) {}

  see(): void {
    if (!this.isKept) return;
    const { description, observations, frame } = this.lanes;
    if (this.seen.length === 0) this.taskText = frame.taskTexts[0];
    this.seen.push(readValue(description.observationSpace, observations, 0));
  }

  told(path?: RolloutPath) {
    const { seen, said, taskText, lanes } = this;
    const steps = path?.actions.map(
      (action, step): Step => ({
        action,
        said: said[step],
        observation: seen[step + 1] ?? null,
        reward: at(path.rewards, step),
        refused: path.invalid.includes(step) || path.blocked.includes(step) || undefined,
      }),
    );
    const hasTools = lanes.description.actionSpace.kind === "agent_action";
    const toolCalls = hasTools ? path?.actions.filter(isObject).length : undefined;
    return { start: seen[0], taskText, steps: this.isKept ? steps : undefined, toolCalls };
  }
}
