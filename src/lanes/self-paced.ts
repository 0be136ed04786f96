// Plays each episode at its own pace. Timing decides when things happen, but never what happens:
// jobs start in order, and each starts once the earlier ones have left room for it.

import type { RolloutJob, RunningRollout } from "./rollout.js";

/** What `playSelfPaced` needs of the policy loop. */
export interface SelfPacedRun {
  readonly over: AbortController;
  /** Gives the next job a lane and its steps, if there is room now. */
  admitNext(): RunningRollout | undefined;
  /** Whether the job's start may use or change the cache of snapshots. */
  mayRestore(job: RolloutJob): boolean;
  start(episodes: readonly RunningRollout[]): Promise<void>;
  /** Whether the episode is running, and has steps set aside. */
  isReady(episode: RunningRollout): boolean;
  /** False if the policy has stopped. */
  step(episodes: readonly RunningRollout[]): Promise<boolean>;
  giveWay(): Promise<void>;
}

/**
 * Plays the episodes, and the jobs that take their places, until each has ended or paused. Returns
 * false if the policy has stopped. No lane is moving when it returns or throws.
 */
export async function playSelfPaced(
  run: SelfPacedRun,
  ready: readonly RunningRollout[],
): Promise<boolean> {
  const errors: unknown[] = [];
  let hasStopped = false;
  let playing = 0;
  let wake = () => {};
  const goesOn = () => !hasStopped && errors.length === 0;

  const play = async (episode: RunningRollout, started?: Promise<void>) => {
    playing++;
    try {
      if (started) await started;
      while (goesOn() && run.isReady(episode)) {
        if (!(await run.step([episode]))) hasStopped = true;
        await run.giveWay();
      }
    } catch (error) {
      errors.push(error);
      run.over.abort();
    } finally {
      playing--;
      wake();
    }
  };

  for (const episode of ready) void play(episode);
  for (;;) {
    const next = goesOn() ? run.admitNext() : undefined;
    if (next) {
      const isInTurn = run.mayRestore(next.job);
      const started = run.start([next]);
      void play(next, started);
      // What a start costs depends on the snapshots that earlier ones left. `play` hears of a failure.
      if (isInTurn) await started.catch(() => {});
    } else if (playing > 0) {
      await new Promise<void>((resolve) => {
        wake = resolve;
      });
    } else if (errors.length > 0) throw errors[0];
    else return !hasStopped;
  }
}

/** Runs each job's work after that of all earlier jobs, whichever ends first. */
export class InJobOrder {
  private readonly waiting = new Map<number, () => void>();
  private next = 0;

  add(index: number, work: () => void): void {
    this.waiting.set(index, work);
    for (; this.waiting.has(this.next); this.next++) this.run(this.next);
  }

  /** Runs what still waits for a job that will never end. */
  flush(): void {
    for (const index of [...this.waiting.keys()].sort((a, b) => a - b)) this.run(index);
  }

  private run(index: number): void {
    const work = this.waiting.get(index);
    this.waiting.delete(index);
    work?.();
  }
}
