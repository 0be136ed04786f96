// The rigger in an experiment: its curriculum holds the plan's train tasks, and every other task is held out.

import { join } from "node:path";
import { Subject } from "rxjs";
import { messageOf, RiglineError, throwIfCancelled } from "../../core/errors.js";
import type { JsonObject } from "../../core/json.js";
import { Random } from "../../core/random.js";
import type { SeedRange, TaskSelection } from "../../core/tasks.js";
import { Curricula } from "../../curriculum/curricula.js";
import type { Curriculum } from "../../curriculum/curriculum.js";
import type { Lesson } from "../../curriculum/lesson.js";
import { MAX_DRAWS } from "../../curriculum/split.js";
import type { Policy } from "../../policies/policy.js";
import { totalSteps } from "../../rigger/report.js";
import { endEpoch } from "../../rigger/rigger.js";
import { Store } from "../../store/store.js";
import { randomFor } from "../config/sampling.js";
import type { TaskEntry } from "../config/tasks.js";
import type { RecordCost } from "../records/rows.js";
import type { State } from "../state.js";
import { isBadAction, stopsTheRun } from "./faults.js";
import type { OnLanes } from "./on-lanes.js";
import type { RunContext } from "./run-context.js";
import { addCosts, costOfUsage } from "./spending.js";
import type { Rigged } from "./views.js";

export interface RiggingRound {
  /** The curriculum's epoch after it. */
  readonly epoch: number;
  readonly summary: JsonObject;
  readonly cost: RecordCost;
}

const MAX_TASKS_A_ROUND = 10_000;

export class Rigging {
  private epoch = 0;
  private lessons: readonly Lesson[] = [];

  private constructor(
    private readonly run: RunContext,
    private readonly lanes: OnLanes,
    private readonly store: Store,
    private readonly curriculum: Curriculum,
  ) {}

  static async open(run: RunContext, lanes: OnLanes): Promise<Rigging> {
    const { environments, ref, description } = lanes.target;
    const { tasks, plan, method, config } = run;
    const trainIds = new Set(plan.train_batches.flat());
    const entries = (ids: Iterable<string>) =>
      [...ids].map((id) => tasks.entries.get(id) as TaskEntry);
    const train = entries(trainIds);
    const names = new Set(train.map(({ named }) => named));
    const seedsOf = (some: TaskEntry[]) => some.map(({ seed = 0n }): SeedRange => [seed, seed]);
    const { val, test, gate } = tasks.pools;
    const [chosen, heldOut]: TaskSelection[] = description.tasks
      ? [
          { ids: [...names] as string[] },
          { ids: description.tasks.all.map(({ id }) => id).filter((id) => !names.has(id)) },
        ]
      : [{ seeds: seedsOf(train) }, { seeds: seedsOf(entries([...val, ...test, ...gate])) }];
    const store = Store.open(join(run.folder, "rigger"));
    try {
      const curriculum = await new Curricula(environments, store, new Subject()).open({
        name: "train",
        // The experiment has compared its environment already.
        acceptChanges: true,
        ref,
        seed: randomFor(config.seed, "rigger", method.run).seed(),
        tasks: chosen,
        heldOut,
        settings: {
          tasks_per_round: Math.min(train.length, MAX_TASKS_A_ROUND),
          ...method.designer,
          held_out_episodes: 0,
        },
      });
      return new Rigging(run, lanes, store, curriculum);
    } catch (error) {
      store.close();
      throw error;
    }
  }

  /** A task's own lessons come before those for any task. */
  readonly rigged: Rigged = ({ id, named, seed: fixed }, seed) => {
    const own = this.lessons.filter(({ pool }) => pool?.has({ id: named, seed }));
    const choices = own.length > 0 ? own : this.lessons.filter(({ pool }) => !pool);
    if (choices.length === 0) return undefined;
    const random = randomFor(this.run.config.seed, "lesson", this.epoch, id);
    const set = choices[random.weighted(choices.map(({ weight }) => weight))]?.set;
    if (!set?.wrappers.length) return undefined;
    // A Chain's legs follow from the seed. A task that has no seed with training legs is played plain.
    const others = new Random(seed);
    for (let draw = 0; draw < (fixed === undefined ? MAX_DRAWS : 1); draw++) {
      const tried = set.boundTo.seed ?? (draw === 0 ? seed : others.seed());
      if (!this.curriculum.heldOutLeg(set, tried)) return { set, seed: tried };
    }
    return undefined;
  };

  async round(batch: number, state: () => State): Promise<RiggingRound> {
    const { run, curriculum } = this;
    const key = `rigger ${run.id} ${batch}`;
    const round = await run.journal.once(key, () => this.play(`batch ${batch}`, state()));
    this.epoch = round.epoch;
    this.lessons = (await curriculum.load(curriculum.stored(round.epoch))).lessons;
    return round;
  }

  close(): void {
    this.store.close();
  }

  private async play(key: string, state: State): Promise<RiggingRound> {
    const { run, curriculum } = this;
    const { languageModels, signal } = run;
    const meter = run.spending.account();
    let policy: Policy;
    try {
      policy = await this.lanes.policy(state, (other) =>
        languageModels.open(other ?? run.model, meter),
      );
    } catch (error) {
      if (stopsTheRun(error)) throw error;
      return { epoch: this.epoch, summary: { error: messageOf(error) }, cost: {} };
    }
    // A round starts from what is stored, exactly as it would after a resume.
    await curriculum.resume();
    const thrown = new Set<unknown>();
    const watched: Policy = {
      isDeterministic: policy.isDeterministic ?? false,
      isSelfPaced: policy.isSelfPaced,
      maxLanes: policy.maxLanes,
      act: async (query) => {
        try {
          return await policy.act(query);
        } catch (error) {
          thrown.add(error);
          throw error;
        }
      },
    };
    try {
      const report = await endEpoch(curriculum, {
        policy: watched,
        maxSteps: run.method.rigger?.max_steps,
        languageModels,
        meter,
        signal,
        key,
        onProgress: ({ phase, steps, maxSteps }) =>
          run.progress(`rigger: ${phase}`, steps, maxSteps),
      });
      const { epoch, accepted, rejected, diagnosis, usage, cost } = report;
      return {
        epoch,
        summary: {
          accepted: accepted.length,
          rejected: rejected.length,
          diagnosis: diagnosis.summary,
        },
        cost: addCosts(costOfUsage(usage), { env_steps: totalSteps(cost) }),
      };
    } catch (error) {
      throwIfCancelled(signal);
      const hasFaulted = error instanceof RiglineError && error.code === "fault";
      if (stopsTheRun(error) || !(thrown.has(error) || isBadAction(error) || hasFaulted))
        throw error;
      // The state is broken. Its episodes will show that, under the lessons that it had.
      return {
        epoch: this.epoch,
        summary: { error: messageOf(error) },
        cost: costOfUsage(meter.usage),
      };
    }
  }
}
