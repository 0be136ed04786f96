/** Environment steps that some work may spend. Steps are set aside first, so it is never overdrawn. */
export class Budget {
  /** Steps that were really simulated. */
  spent = 0;
  /** Steps that snapshots stood in for, which cost nothing. */
  skipped = 0;
  private reserved = 0;

  constructor(
    readonly limit = Infinity,
    private readonly parent?: Budget,
    private readonly onSpend?: () => void,
  ) {}

  get left(): number {
    const own = Math.max(0, this.limit - this.spent - this.reserved);
    return Math.min(own, this.parent?.left ?? Infinity);
  }

  /** What the outermost budget has left. Checks of snapshots are paid from it, since no part plans them. */
  get leftInAll(): number {
    return this.parent?.leftInAll ?? this.left;
  }

  /** A budget within this one. What it leaves unspent stays here. */
  part(limit = Infinity): Budget {
    return new Budget(Math.floor(limit), this);
  }

  /** Sets steps aside, if there are that many left. */
  reserve(steps: number): boolean {
    if (steps > this.left) return false;
    this.move(steps, 0);
    return true;
  }

  /** Sets aside steps that have been taken out of `leftInAll`. */
  extend(steps: number): void {
    this.move(steps, 0);
  }

  /** Gives back a reservation, less what was really spent. */
  settle(reserved: number, spent: number, skipped = 0): void {
    this.move(-reserved, spent, skipped);
  }

  private move(reserved: number, spent: number, skipped = 0): void {
    this.reserved += reserved;
    this.spent += spent;
    this.skipped += skipped;
    this.parent?.move(reserved, spent, skipped);
    if (spent > 0) this.onSpend?.();
  }
}
