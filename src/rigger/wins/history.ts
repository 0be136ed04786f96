import { contentHash, isList, isObject, type Json } from "../../core/json.js";
import type { Seed } from "../../core/random.js";
import type { Curriculum } from "../../curriculum/curriculum.js";
import { Stage, stageSchema } from "../../wrappers/stage.js";
import type { Candidate, Report } from "../report.js";
import { givenWins, type Win, winsInMemory } from "./win-store.js";

/** Actions that may win a task. Only a replay can tell. */
export interface StoredWin extends Win {
  /** A lesson's whole set. Without it, the win is from the task's start, under the curriculum's own. */
  readonly wrappers?: Json | undefined;
  /** The hooks' seed that it won with, where that was not the task's. */
  readonly hookSeed?: Seed | undefined;
  readonly assisted: boolean;
  /** The first epoch that knew it. */
  readonly epoch: number;
  /** It won under a lesson's Contract or Chain, and has never been played without. */
  readonly isGuess: boolean;
}

/** For each training task, the wins in the store: whole ones first, and of those the shortest. */
export function storedWins(curriculum: Curriculum): StoredWin[][] {
  const byTask = new Map<string, Map<string, StoredWin>>();
  for (const win of everyWin(curriculum)) {
    const { task, wrappers = null, actions } = win;
    if (actions.length === 0 || curriculum.split.heldOut.has(task)) continue;
    const name = task.id ?? String(task.seed);
    const wins = byTask.get(name) ?? new Map<string, StoredWin>();
    const key = contentHash([task.seed, wrappers, actions]);
    if (!wins.has(key)) wins.set(key, win);
    byTask.set(name, wins);
  }
  const rank = ({ wrappers, assisted }: StoredWin) => (wrappers ? 1 + Number(assisted) : 0);
  return [...byTask.values()].map((wins) =>
    [...wins.values()].sort((a, b) => rank(a) - rank(b) || a.actions.length - b.actions.length),
  );
}

function* everyWin(curriculum: Curriculum): Generator<StoredWin> {
  const plain = { assisted: false, isGuess: false };
  for (const win of givenWins(curriculum)) yield { ...plain, ...win, epoch: 0 };
  for (const epoch of curriculum.lineage()) {
    const { report, memory } = curriculum.stored(epoch);
    const { accepted = [], rejected = [] } = (report ?? {}) as Partial<Report>;
    for (const candidate of [...accepted, ...rejected]) {
      yield* winsOf(candidate, curriculum.base.wrappers.length, epoch);
    }
    // Wins that no validation rollout used are only in the memory.
    for (const win of winsInMemory(memory)) yield { ...plain, ...win, epoch };
  }
}

function* winsOf(candidate: Candidate, baseDepth: number, epoch: number): Generator<StoredWin> {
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
  if (!isDetour)
    yield { task, actions: [...replayed, ...witness], assisted: false, epoch, isGuess };
  if (!isGuess && !isDetour) return;
  const assisted = candidate.assisted === true;
  yield { task, wrappers, actions: witness, assisted, epoch, isGuess: false };
}
