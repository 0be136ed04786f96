import { readdirSync, readFileSync } from "node:fs";
import { tryOrUndefined } from "../../core/errors.js";

/** The process groups of one worker and of whatever it starts, in sessions of their own or not. */
export class ProcessGroups {
  private readonly known: Set<number>;

  /** `pid` must lead a group of its own. */
  constructor(private readonly pid: number) {
    this.known = new Set([pid]);
  }

  get ids(): number[] {
    return [...this.known];
  }

  /**
   * Notes the groups of the worker's descendants, which cannot be traced once it has died, and
   * says how many descendants it has. Without Linux's /proc it sees none.
   */
  trackDescendants(): number {
    // The id of an empty group may be reused by an unrelated process.
    for (const id of this.known) if (!signalGroup(id, 0)) this.known.delete(id);
    const descendants = childrenOf(this.pid);
    for (const pid of descendants) {
      descendants.push(...childrenOf(pid));
      const id = groupOf(pid);
      if (id > 1) this.known.add(id);
    }
    return descendants.length;
  }

  kill(): void {
    for (const id of this.known) signalGroup(id, "SIGKILL");
    this.known.clear();
  }
}

function signalGroup(id: number, signal: "SIGKILL" | 0): boolean {
  return tryOrUndefined(() => process.kill(-id, signal)) ?? false;
}

function childrenOf(pid: number): number[] {
  const threads = tryOrUndefined(() => readdirSync(`/proc/${pid}/task`)) ?? [];
  const children = threads.map((thread) => read(`/proc/${pid}/task/${thread}/children`));
  return (children.join(" ").match(/\d+/g) ?? []).map(Number);
}

/** NaN for a process that has gone. */
function groupOf(pid: number): number {
  const stat = read(`/proc/${pid}/stat`);
  // After the name, which may hold anything: the state, the parent and the group.
  return Number(stat.slice(stat.lastIndexOf(")") + 2).split(" ")[2]);
}

function read(path: string): string {
  return tryOrUndefined(() => readFileSync(path, "latin1")) ?? "";
}
