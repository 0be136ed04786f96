// Keeps held-out tasks from the roles that may not see them. The check sits under every wrapper, at
// each environment's reset, so no Stage, Chain, replay or curriculum leads around it.

import type {
  Description,
  Environment,
  EnvironmentRef,
  EnvironmentSource,
  Replayed,
  Start,
} from "../core/environment.js";
import { notAllowed, tryOrUndefined } from "../core/errors.js";
import type { Frame } from "../core/frame.js";
import { NamedPool, resolveTasks, sharedTask, type TaskPool } from "../core/task-pool.js";
import { showTask, type Task, type TaskSelection } from "../core/tasks.js";
import { canonicalId } from "../envs/allow-list.js";
import type { Trace } from "../lanes/traces/trace.js";
import { at, pick } from "../util/arrays.js";
import { getOrSet } from "../util/cache.js";
import { compileWrappers, targetOf } from "../wrappers/config/compile.js";
import type { Curriculum } from "./curriculum.js";
import type { Definition } from "./definition.js";
import { heldOutByDefault } from "./split.js";

interface Named {
  readonly ref: Pick<EnvironmentRef, "id">;
  readonly description: Description;
}

/** What is held out on a server: an environment's default, and what any curriculum on it holds out. */
export class HeldOutTasks {
  private definitions: readonly Definition[] = [];
  private pools = new WeakMap<Description, readonly TaskPool[]>();

  /** `stored` gives the same array until there is a new curriculum. */
  constructor(private readonly stored: () => readonly Definition[]) {}

  has(environment: Named, task: Task): boolean {
    return this.poolsOf(environment).some((pool) => pool.has(task));
  }

  /** Refuses tasks of which any is held out. */
  refuse(environment: Named, tasks: TaskPool | Task, fix = ""): void {
    for (const pool of this.poolsOf(environment)) {
      const leak = "seed" in tasks ? pool.has(tasks) && tasks : sharedTask(tasks, pool);
      if (leak) throw notAllowed(refusalOf(environment, leak) + fix);
    }
  }

  private poolsOf({ ref, description }: Named): readonly TaskPool[] {
    const definitions = this.stored();
    if (definitions !== this.definitions)
      [this.definitions, this.pools] = [definitions, new WeakMap()];
    return getOrSet(this.pools, description, () => [
      heldOutByDefault(description),
      ...definitions.flatMap(({ env, identity: [name], heldOut }) => {
        const isSame = name === description.name || canonicalId(env.id) === canonicalId(ref.id);
        return heldOut && isSame ? (poolOf(heldOut, description) ?? []) : [];
      }),
    ]);
  }
}

/** With other `env_kwargs` than the curriculum's, an environment may lack some of its tasks. */
function poolOf(selection: TaskSelection, description: Description): TaskPool | undefined {
  if ("ids" in selection && description.tasks) return new NamedPool(selection.ids);
  return tryOrUndefined(() => resolveTasks(selection, description));
}

function refusalOf({ ref }: Named, task: Task): string {
  return `In ${ref.id}, ${showTask(task)} is held out, so it needs the role evaluator.`;
}

/** The same environments, which refuse to start a held-out task. Name the curriculum that they are for, if any. */
export function withoutHeldOut(
  catalog: EnvironmentSource,
  heldOut: HeldOutTasks,
  curriculum?: Curriculum,
): EnvironmentSource {
  return {
    describe: (ref) => catalog.describe(ref),
    async open(ref, ...rest) {
      const environment = await catalog.open(ref, ...rest);
      const named = { ref, description: environment.description };
      return refusing(environment, ({ seed, task: id }) => {
        // An unseeded episode of an environment with no named tasks is no task in particular.
        if (seed === undefined && id === undefined) return undefined;
        const task = { seed: seed ?? 0n, id };
        const isBarred = heldOut.has(named, task) && !isChosenToTrain(curriculum, ref, task);
        return isBarred ? refusalOf(named, task) : undefined;
      });
    },
  };
}

export async function refuseHeldOutTrace(
  { catalog, heldOut }: { readonly catalog: EnvironmentSource; readonly heldOut: HeldOutTasks },
  trace: Trace,
): Promise<void> {
  const target = await targetOf(catalog, { id: trace.env, kwargs: trace.env_kwargs });
  const seed = BigInt(trace.seed);
  heldOut.refuse(target, { seed, id: trace.task });
  const set = await compileWrappers(trace.wrappers, target);
  for (const { env, description, task } of set.legTasks(seed)) {
    heldOut.refuse({ ref: { id: env }, description }, task);
  }
}

/** A curriculum's list of training tasks was an evaluator's choice, or held nothing out when it was made. */
function isChosenToTrain(curriculum: Curriculum | undefined, ref: EnvironmentRef, task: Task) {
  if (!curriculum) return false;
  const { split, target } = curriculum;
  const isOwn = ref.id === target.ref.id && ref.kwargs === target.ref.kwargs;
  return isOwn && split.trainingSize < Infinity && split.isTraining(task);
}

/** The environment, with a fault for each start that `whyNot` refuses. Steps go straight through. */
function refusing(inner: Environment, whyNot: (start: Start) => string | undefined): Environment {
  const allowedRows = (lanes: readonly number[], starts: readonly Start[], frame: Frame) =>
    starts.flatMap((start, row) => {
      const refusal = whyNot(start);
      if (refusal) frame.fail(at(lanes, row), refusal, "not_allowed");
      return refusal ? [] : row;
    });

  const replay = inner.resetAndReplay?.bind(inner);
  const guarded: { [Key in keyof Required<Environment>]: Environment[Key] } = {
    description: inner.description,
    reset(lanes, starts, frame) {
      const rows = allowedRows(lanes, starts, frame);
      if (rows.length > 0) return inner.reset(pick(lanes, rows), pick(starts, rows), frame);
    },
    resetAndReplay:
      replay &&
      (async (lanes, starts, replays, frame, options) => {
        const rows = allowedRows(lanes, starts, frame);
        const allowed = [pick(lanes, rows), pick(starts, rows), pick(replays, rows)] as const;
        const results = await replay(...allowed, frame, options);
        const played: (Replayed | undefined)[] = [];
        for (const [index, row] of rows.entries()) played[row] = results[index];
        return played;
      }),
    step: inner.step.bind(inner),
    playAhead: inner.playAhead?.bind(inner),
    members: inner.members,
    unwrappedOutcome: inner.unwrappedOutcome?.bind(inner),
    close: inner.close.bind(inner),
    abandon: inner.abandon?.bind(inner),
    snapshot: inner.snapshot?.bind(inner),
    restore: inner.restore?.bind(inner),
    reseed: inner.reseed?.bind(inner),
    verify: inner.verify?.bind(inner),
    stateViews: inner.stateViews?.bind(inner),
    validActions: inner.validActions?.bind(inner),
    render: inner.render?.bind(inner),
    references: undefined,
  };
  return guarded;
}
