import { contentHash, type Json } from "../../core/json.js";
import { type Task, taskKey } from "../../core/tasks.js";

/** A win that the user supplied. */
export interface KnownWin extends Task {
  readonly actions: readonly Json[];
}

/** Tasks of known wins that come before the carried ladders: new ones, and old ones looked at again. */
const NEW_A_ROUND = 4;
const REVISITED_A_ROUND = 2;

/** The user's witnesses. Each stays on hand, since a policy may lose what it had mastered. */
export class KnownWins {
  private readonly byTask = new Map<string, KnownWin>();
  /** Hashes of the wins whose tasks have been observed, the longest ago first. */
  private readonly met: Set<string>;
  private readonly refuted: Set<string>;

  constructor(wins: readonly KnownWin[], met: readonly string[], refuted: readonly string[]) {
    this.met = new Set(met);
    this.refuted = new Set(refuted);
    for (const win of wins) if (!this.refuted.has(hashOf(win))) this.byTask.set(taskKey(win), win);
  }

  get memory(): { met: string[]; refuted: string[] } {
    return { met: [...this.met], refuted: [...this.refuted] };
  }

  /** The tasks to observe, in order, given those that have ladders. */
  around(laddered: readonly Task[]): Task[] {
    const hasLadder = new Set(laddered.map(taskKey));
    const byHash = new Map([...this.byTask.values()].map((win) => [hashOf(win), win]));
    const fresh = [...byHash].flatMap(([hash, win]) => (this.met.has(hash) ? [] : [win]));
    const resting = [...this.met]
      .flatMap((hash) => byHash.get(hash) ?? [])
      .filter((win) => !hasLadder.has(taskKey(win)));
    const first = [...fresh.slice(0, NEW_A_ROUND), ...resting.slice(0, REVISITED_A_ROUND)];
    return [...first, ...laddered, ...fresh.slice(NEW_A_ROUND)].map(({ seed, id }) => ({
      seed,
      id,
    }));
  }

  on(task: Task): KnownWin | undefined {
    return this.byTask.get(taskKey(task));
  }

  /** Whether the task has a win that no round has looked at. */
  isUnmet(task: Task): boolean {
    const win = this.on(task);
    return win !== undefined && !this.met.has(hashOf(win));
  }

  /** Notes that a round has looked at the task's win, and says whether that was the first time. */
  meet(task: Task): boolean {
    const win = this.on(task);
    if (!win) return false;
    const isNew = !this.met.delete(hashOf(win));
    this.met.add(hashOf(win));
    return isNew;
  }

  refute(win: KnownWin): void {
    this.refuted.add(hashOf(win));
  }
}

function hashOf({ seed, id, actions }: KnownWin): string {
  return contentHash([seed, id ?? null, actions]);
}
