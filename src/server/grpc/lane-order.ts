interface Pending {
  /** Undefined for all lanes. */
  readonly lanes: ReadonlySet<number> | undefined;
  readonly done: Promise<void>;
}

/** Runs requests that share a lane in order, and the others side by side. */
export class LaneOrder {
  private readonly pending = new Set<Pending>();

  get size(): number {
    return this.pending.size;
  }

  /** No lanes means all of them. `work` must not reject. */
  run(named: readonly number[], work: () => Promise<void>): Promise<void> {
    const before: Promise<void>[] = [];
    for (const { lanes, done } of this.pending) {
      if (!lanes || named.length === 0 || named.some((lane) => lanes.has(lane))) before.push(done);
    }
    const running = before.length === 0 ? work() : Promise.all(before).then(work);
    const entry: Pending = {
      lanes: named.length === 0 ? undefined : new Set(named),
      done: running.then(() => void this.pending.delete(entry)),
    };
    this.pending.add(entry);
    return entry.done;
  }
}
