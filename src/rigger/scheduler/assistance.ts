import { z } from "zod";
import { identityOf, showTask, type Task } from "../../core/tasks.js";
import type { Assessment } from "../validation/judge.js";

/** How many epochs each task has had an assisted lesson, the latest last. */
export const assistanceSchema = z.array(z.tuple([z.string(), z.int()]));

const MAX_ASSISTED_EPOCHS = 3;
const MAX_REMEMBERED = 1000;

/** Fades out help, so that the policy does not learn to lean on it. */
export class Assistance {
  private readonly epochs: Map<string, number>;

  constructor(stored: z.output<typeof assistanceSchema>) {
    this.epochs = new Map(stored);
  }

  refusal(task: Task, onFreshTasks = false): string | undefined {
    if (this.epochsOf(keyOf(task, onFreshTasks)) < MAX_ASSISTED_EPOCHS) return undefined;
    const had = `${onFreshTasks ? "the pool of fresh tasks" : showTask(task)} has had assisted lessons for ${MAX_ASSISTED_EPOCHS} epochs`;
    return `Faded out: ${had}, so its lessons may no longer hint or rewrite actions.`;
  }

  /** What is left of a lesson's weight: it halves with each assisted epoch, and then it is gone. */
  strength({ task, candidate }: Assessment): number {
    if (!candidate.assisted) return 1;
    const epochs = this.epochsOf(keyOf(task, candidate.onFreshTasks));
    return epochs < MAX_ASSISTED_EPOCHS ? 0.5 ** epochs : 0;
  }

  store(next: readonly Assessment[]): [string, number][] {
    const helped = next.filter(({ candidate }) => candidate.assisted);
    const after = new Map(this.epochs);
    for (const { task, candidate } of helped) {
      const key = keyOf(task, candidate.onFreshTasks);
      after.delete(key);
      after.set(key, this.epochsOf(key) + 1);
    }
    return [...after].slice(-MAX_REMEMBERED);
  }

  private epochsOf(key: string): number {
    return this.epochs.get(key) ?? 0;
  }
}

/** Lessons on fresh tasks share one count, or each new witness's task would start it again. */
function keyOf(task: Task, onFreshTasks: boolean | undefined): string {
  return onFreshTasks ? "fresh tasks" : identityOf(task);
}
