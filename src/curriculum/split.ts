import type { Description } from "../core/environment.js";
import { invalid } from "../core/errors.js";
import type { Random } from "../core/random.js";
import { NamedPool, resolveTasks, SeedPool, sharedTask, type TaskPool } from "../core/task-pool.js";
import { SeedSet, showTask, type Task, type TaskSelection } from "../core/tasks.js";
import { canaryWarning } from "../core/warnings.js";

const DEFAULT_HELD_OUT_SEEDS = new SeedPool(new SeedSet([[1_000_000n, 1_999_999n]]));

/** Draws that may all turn out to be held out before we conclude that every task is. */
export const MAX_DRAWS = 1000;

export function isHeldOutByDefault({ tasks }: Description, task: Task): boolean {
  return tasks ? !tasks.isTraining(task.id) : DEFAULT_HELD_OUT_SEEDS.has(task);
}

export function heldOutByDefault({ tasks }: Description): TaskPool {
  if (!tasks) return DEFAULT_HELD_OUT_SEEDS;
  return new NamedPool(tasks.all.map(({ id }) => id).filter((id) => !tasks.isTraining(id)));
}

/** A curriculum's training tasks and its held-out ones, which never overlap. */
export class Split {
  readonly heldOut: TaskPool;
  /** Set if a training task asks not to be one. */
  readonly warning: string | undefined;
  /** Undefined where any seed that is not held out will do. */
  private readonly training: TaskPool | undefined;

  constructor(description: Description, tasks?: TaskSelection, heldOut?: TaskSelection) {
    const { tasks: named } = description;
    const chosen = tasks && resolveTasks(tasks, description);
    const idsOutside = (ids: readonly string[], pool: TaskPool | undefined) =>
      new NamedPool(ids.filter((id) => !pool?.has({ id, seed: 0n })));
    if (heldOut) this.heldOut = resolveTasks(heldOut, description);
    else if (!named) this.heldOut = DEFAULT_HELD_OUT_SEEDS;
    else {
      // Some benchmarks have no "train" split, so tasks chosen for training give up their default.
      const others = named.all.map(({ id }) => id).filter((id) => !named.isTraining(id));
      this.heldOut = idsOutside(others, chosen);
    }
    this.training = chosen ?? (named && idsOutside(named.training, this.heldOut));
    if (this.training?.size === 0) {
      const problem = `Every task of ${description.name} is held out. Choose some to train on with tasks=.`;
      throw invalid(problem);
    }
    if (chosen) this.refuseHeldOut(chosen, "tasks= and held_out= overlap");
    this.warning = canaryWarning(description, (task) => this.isTraining(task));
  }

  /** How many training tasks there are. */
  get trainingSize(): number {
    return this.training?.size ?? Infinity;
  }

  /** Every training task, where they can be listed. */
  listTraining(): Task[] {
    return this.training?.list(Infinity) ?? [];
  }

  isTraining(task: Task): boolean {
    return this.training?.has(task) ?? !this.heldOut.has(task);
  }

  drawTraining(random: Random): Task {
    if (this.training) return this.training.draw(random);
    for (let draw = 0; draw < MAX_DRAWS; draw++) {
      const task = { seed: random.seed() };
      if (!this.heldOut.has(task)) return task;
    }
    throw invalid("Nearly every seed is held out. Choose the training seeds with tasks=.");
  }

  /** Refuses tasks that training would see, if any is held out. */
  refuseHeldOut(tasks: TaskPool | Task, problem: string): void {
    const { heldOut } = this;
    const leak = "seed" in tasks ? heldOut.has(tasks) && tasks : sharedTask(tasks, heldOut);
    if (!leak) return;
    const why =
      heldOut === DEFAULT_HELD_OUT_SEEDS ? ", as 1,000,000 to 1,999,999 are by default" : "";
    throw invalid(`${problem}: ${showTask(leak)} is held out${why}.`);
  }
}
