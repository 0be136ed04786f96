// Every win that a curriculum knows: the user's, the designers' and the policy's own.

import { z } from "zod";
import { narrow } from "../../core/dtypes.js";
import { contentHash, isList, isObject, type Json } from "../../core/json.js";
import { identityOf, type Task, taskKey } from "../../core/tasks.js";
import type { Curriculum } from "../../curriculum/curriculum.js";
import { taskSchema } from "../../curriculum/definition.js";
import type { PromptOptions } from "../../policies/llm-agent/agent.js";
import { groupBy } from "../../util/arrays.js";
import { Stage, stageSchema } from "../../wrappers/stage.js";
import type { Candidate, Report } from "../report.js";

/** A task, and actions that won it. Its keys are a stored format. */
export const winSchema = z.preprocess(
  // An epoch's memory has the task's fields beside the actions, and may call those `witness`.
  (win) => (isObject(win) ? { task: win, actions: win.witness, ...win } : win),
  z.object({
    task: taskSchema,
    actions: z.array(z.custom<Json>()).readonly(),
    /** A lesson's whole set. Without it, the win is from the task's start, under the curriculum's own. */
    wrappers: z.custom<Json>().optional(),
    /** The hooks' seed that it won with, where that was not the task's. */
    hookSeed: taskSchema.shape.seed.optional(),
    assisted: z.boolean().optional(),
    /** The first epoch that knew it. */
    epoch: z.int().optional(),
    /** It won under a lesson's Contract or Chain, and has never been played without. */
    isGuess: z.boolean().optional(),
    /** An LLM agent's reply at each step, and how it was prompted. */
    said: z.array(z.string()).optional(),
    voice: z.custom<PromptOptions>().optional(),
  }),
);

export type Win = Readonly<z.output<typeof winSchema>>;
export type Actions = Win["actions"];

/** The store's part of an epoch's memory. Its keys are a stored format. */
const memorySchema = z.object({
  /** The wins in use, along which lessons start. */
  ladders: z.array(winSchema).default([]),
  /** Hashes of the user's witnesses that a round has tried, the longest ago first. */
  met: z.array(z.string()).default([]),
  /** Hashes of those that did not win. */
  refuted: z.array(z.string()).default([]),
  llm: z.object({ wins: z.array(winSchema) }).default({ wins: [] }),
});

/** How many of the user's witnesses a round tries before the wins in use: new ones, and old ones. */
const NEW_PER_ROUND = 4;
const REVISITED_PER_ROUND = 2;
const MAX_LLM_WINS = 200;

export class WinStore {
  /** The user's witnesses are never dropped, since a policy may forget what it had mastered. */
  readonly witnesses: readonly Win[];
  /** Those of them that no round has refuted. */
  private readonly given = new Map<string, Win>();
  private readonly tried: Set<string>;
  private readonly refuted: Set<string>;
  private readonly inUse = new Map<string, Win>();
  /** For each task, the last win under a lesson that a model wrote. The oldest is first. */
  private readonly byLlm = new Map<string, Win>();
  private readonly byPolicy = new Map<string, Win>();

  constructor(
    private readonly curriculum: Curriculum,
    policyWins: readonly Win[] = [],
  ) {
    const { ladders, met, refuted, llm } = memorySchema.parse(curriculum.memory ?? {});
    this.witnesses = curriculum.definition.witnesses.map(({ actions, ...task }) => ({
      task,
      actions,
    }));
    this.tried = new Set(met);
    this.refuted = new Set(refuted);
    for (const { task, actions } of ladders) this.add(task, actions);
    for (const win of llm.wins) this.addLlmWin(win);
    for (const win of policyWins) this.addPolicyWin(win);
    for (const win of this.witnesses)
      if (!this.refuted.has(hashOf(win))) this.given.set(taskKey(win.task), win);
  }

  get memory() {
    const ladders = this.all.map(({ task, actions }) => ({ ...stored(task), witness: actions }));
    return { ladders, met: [...this.tried], refuted: [...this.refuted] };
  }

  get llmMemory() {
    const newest = [...this.byLlm.values()].slice(-MAX_LLM_WINS);
    return { wins: newest.map(({ task, actions }) => ({ ...stored(task), actions })) };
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

  addLlmWin(win: Win): void {
    this.byLlm.delete(identityOf(win.task));
    this.byLlm.set(identityOf(win.task), win);
  }

  /** A win of the task from each source that has one. A named task's may be on another seed. */
  knownOn(task: Task): Win[] {
    return [[...this.byLlm.values()], this.witnesses, this.all].flatMap(
      (wins) => wins.find((win) => identityOf(win.task) === identityOf(task)) ?? [],
    );
  }

  /** The episodes that the policy won by itself on training tasks, each once. */
  get policyWins(): Win[] {
    return [...this.byPolicy.values()];
  }

  addPolicyWin(win: Win): void {
    const { task, wrappers = null, actions } = win;
    const key = contentHash([task.id ?? task.seed, wrappers, actions]);
    if (!this.byPolicy.has(key) && !this.curriculum.split.heldOut.has(task))
      this.byPolicy.set(key, win);
  }

  /** For each training task, its witnesses of every epoch: whole ones first, and of those the shortest. */
  history(): Win[][] {
    const distinct = new Map<string, Win>();
    for (const win of this.everyWitness()) {
      const { task, wrappers = null, actions } = win;
      if (actions.length === 0 || this.curriculum.split.heldOut.has(task)) continue;
      const key = contentHash([taskKey(task), wrappers, actions]);
      if (!distinct.has(key)) distinct.set(key, win);
    }
    const rank = ({ wrappers, assisted = false }: Win) => (wrappers ? 1 + Number(assisted) : 0);
    return [...groupBy([...distinct.values()], ({ task }) => identityOf(task)).values()].map(
      (wins) => wins.sort((a, b) => rank(a) - rank(b) || a.actions.length - b.actions.length),
    );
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

  private *everyWitness(): Generator<Win> {
    const { curriculum } = this;
    yield* this.witnesses;
    for (const epoch of curriculum.lineage()) {
      const { report, memory } = curriculum.stored(epoch);
      const { accepted = [], rejected = [] } = (report ?? {}) as Partial<Report>;
      for (const candidate of [...accepted, ...rejected])
        yield* winsOf(candidate, curriculum.base.data.length, epoch);
      // Wins that no validation rollout used are only in the memory.
      for (const win of memorySchema.parse(memory ?? {}).ladders) yield { ...win, epoch };
    }
  }
}

function* winsOf(candidate: Candidate, baseDepth: number, epoch: number): Generator<Win> {
  const { wrappers, witness } = candidate;
  if (!witness || !isList(wrappers)) return;
  const task = { seed: BigInt(candidate.seed), id: candidate.task };
  const stages = wrappers
    .slice(baseDepth)
    .map((wrapper) => stageSchema.safeParse(isObject(wrapper) && wrapper.stage).data);
  const replayed = stages.flatMap((stage) =>
    stage ? new Stage(stage).replays({ seed: task.seed, task: task.id }) : [],
  );
  const isGuess = stages.includes(undefined);
  // A detour's Stage wanders at random, which is nothing to imitate.
  const isDetour = candidate.direction === "harder" && replayed.length > 0;
  if (!isDetour) yield { task, actions: [...replayed, ...witness], epoch, isGuess };
  if (!isGuess && !isDetour) return;
  const assisted = candidate.assisted === true;
  yield { task, wrappers, actions: witness, assisted, epoch };
}

function stored({ seed, id }: Task) {
  return { seed: narrow(seed), id };
}

function hashOf({ task: { seed, id }, actions }: Win): string {
  return contentHash([seed, id ?? null, actions]);
}
