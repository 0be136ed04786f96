// The wins that a curriculum knows: those that its lessons start along, and the user's witnesses.

import { z } from "zod";
import { narrow } from "../../core/dtypes.js";
import { contentHash, type Json } from "../../core/json.js";
import { identityOf, type Task, taskKey } from "../../core/tasks.js";
import type { Curriculum } from "../../curriculum/curriculum.js";
import { taskSchema } from "../../curriculum/definition.js";

export type Actions = readonly Json[];

/** A task, and actions that win it. */
export interface Win {
  readonly task: Task;
  readonly actions: Actions;
}

/** The store's part of an epoch's memory. Its keys are a stored format. */
const memorySchema = z.object({
  /** The wins in use. */
  ladders: z.array(taskSchema.extend({ witness: z.array(z.custom<Json>()) })).default([]),
  /** Hashes of the user's witnesses that a round has tried, the longest ago first. */
  met: z.array(z.string()).default([]),
  /** Hashes of those that did not win. */
  refuted: z.array(z.string()).default([]),
});

/** How many of the user's witnesses a round tries before the wins in use: new ones, and old ones. */
const NEW_PER_ROUND = 4;
const REVISITED_PER_ROUND = 2;

/** The wins that were in use in the epoch whose memory this is. */
export function winsInMemory(memory: unknown): Win[] {
  const { ladders } = memorySchema.parse(memory ?? {});
  return ladders.map(({ seed, id, witness }) => ({ task: { seed, id }, actions: witness }));
}

export function givenWins({ definition }: Curriculum): Win[] {
  return definition.witnesses.map(({ seed, id, actions }) => ({ task: { seed, id }, actions }));
}

export class WinStore {
  private readonly inUse = new Map<string, Win>();
  /** The user's witnesses are never dropped, since a policy may forget what it had mastered. */
  private readonly given = new Map<string, Win>();
  private readonly tried: Set<string>;
  private readonly refuted: Set<string>;

  constructor(curriculum: Curriculum) {
    const { met, refuted } = memorySchema.parse(curriculum.memory ?? {});
    this.tried = new Set(met);
    this.refuted = new Set(refuted);
    for (const { task, actions } of winsInMemory(curriculum.memory)) this.add(task, actions);
    for (const win of givenWins(curriculum))
      if (!this.refuted.has(hashOf(win))) this.given.set(taskKey(win.task), win);
  }

  get memory() {
    const ladders = this.all.map(({ task: { seed, id }, actions }) => ({
      seed: narrow(seed),
      id,
      witness: actions,
    }));
    return { ladders, met: [...this.tried], refuted: [...this.refuted] };
  }

  /** The wins in use, the oldest first. */
  get all(): Win[] {
    return [...this.inUse.values()];
  }

  /** The tasks that have a win of either kind, in the order in which a round should look at them. */
  get tasks(): Task[] {
    const byHash = new Map([...this.given.values()].map((win) => [hashOf(win), win.task]));
    const untried = [...byHash].flatMap(([hash, task]) => (this.tried.has(hash) ? [] : [task]));
    const unused = [...this.tried]
      .flatMap((hash) => byHash.get(hash) ?? [])
      .filter((task) => !this.on(task));
    return [
      ...untried.slice(0, NEW_PER_ROUND),
      ...unused.slice(0, REVISITED_PER_ROUND),
      ...this.all.map(({ task }) => task),
      ...untried.slice(NEW_PER_ROUND),
    ];
  }

  on(task: Task): Win | undefined {
    return this.inUse.get(taskKey(task));
  }

  /** Whether a win is in use on the task or, if it is a named one, on another of its seeds. */
  covers(task: Task): boolean {
    return this.all.some((win) => identityOf(win.task) === identityOf(task));
  }

  add(task: Task, actions: Actions | undefined): void {
    if (actions?.length) this.inUse.set(taskKey(task), { task, actions });
  }

  remove(task: Task): void {
    this.inUse.delete(taskKey(task));
  }

  givenOn(task: Task): Win | undefined {
    return this.given.get(taskKey(task));
  }

  /** Whether the user gave a witness for the task, and no round has tried it. */
  hasUntried(task: Task): boolean {
    const win = this.givenOn(task);
    return win !== undefined && !this.tried.has(hashOf(win));
  }

  /** Notes that a round has tried the user's witness for the task, and says whether it is the first. */
  markTried(task: Task): boolean {
    const win = this.givenOn(task);
    if (!win) return false;
    const isFirst = !this.tried.delete(hashOf(win));
    this.tried.add(hashOf(win));
    return isFirst;
  }

  refute(win: Win): void {
    this.refuted.add(hashOf(win));
  }
}

function hashOf({ task: { seed, id }, actions }: Win): string {
  return contentHash([seed, id ?? null, actions]);
}
