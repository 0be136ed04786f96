/** The wall-clock time of a curriculum's training. It stands still between one script and the next. */
export class TrainingClock {
  private tickedAt: number | undefined;

  constructor(
    private seconds: number,
    private readonly now = () => performance.now(),
  ) {}

  /** Call it whenever the curriculum is used. It starts the clock, and returns the seconds so far. */
  tick(): number {
    const now = this.now();
    this.seconds += (now - (this.tickedAt ?? now)) / 1000;
    this.tickedAt = now;
    return this.seconds;
  }

  /** Leaves out the time from the last tick to the next. */
  pause(): void {
    this.tickedAt = undefined;
  }
}
