import { z } from "zod";
import { narrow } from "../../../core/dtypes.js";
import { type Json, stringifyJson } from "../../../core/json.js";
import { identityOf, type Task } from "../../../core/tasks.js";
import { taskSchema } from "../../../curriculum/definition.js";
import { shorten } from "../../../util/text.js";
import { withoutInternals } from "./quote.js";

const memorySchema = z.object({
  attempts: z.array(
    taskSchema.extend({
      /** The epoch that its round was to start. */
      epoch: z.int(),
      /** As the model wrote them, cut short. */
      wrappers: z.string(),
      isAccepted: z.boolean(),
      reason: z.string(),
    }),
  ),
});

export type Attempt = z.output<typeof memorySchema>["attempts"][number];

const MAX_KEPT = 200;
const MAX_WRAPPERS_LENGTH = 600;
const MAX_REASON_LENGTH = 300;

/** The newest attempts on the task in hand, and on others. */
const OWN_RECALLED = 5;
const OTHERS_RECALLED = 3;

/** The model's attempts with their results, oldest first. */
export class Memory {
  private readonly attempts: Attempt[];

  constructor(
    stored: Json | undefined,
    private readonly epoch: number,
  ) {
    this.attempts = memorySchema.parse(stored ?? { attempts: [] }).attempts;
  }

  /** The tasks that got a lesson in the last round that had an attempt. */
  get taught(): Task[] {
    const last = this.attempts.at(-1)?.epoch;
    return this.attempts.filter(({ epoch, isAccepted }) => isAccepted && epoch === last);
  }

  hasAttempted(task: Task): boolean {
    return this.attempts.some((attempt) => isSameTask(attempt, task));
  }

  recall(task: Task): { own: Attempt[]; others: Attempt[] } {
    const { attempts } = this;
    return {
      own: attempts.filter((each) => isSameTask(each, task)).slice(-OWN_RECALLED),
      others: attempts.filter((each) => !isSameTask(each, task)).slice(-OTHERS_RECALLED),
    };
  }

  noteAttempt({ seed, id }: Task, wrappers: Json, isAccepted: boolean, reason: string): void {
    this.attempts.push({
      seed,
      id,
      epoch: this.epoch,
      wrappers: shorten(stringifyJson(wrappers), MAX_WRAPPERS_LENGTH),
      isAccepted,
      reason: shorten(withoutInternals(reason), MAX_REASON_LENGTH),
    });
  }

  stored() {
    const newest = this.attempts.slice(-MAX_KEPT);
    return { attempts: newest.map((each) => ({ ...each, seed: narrow(each.seed) })) };
  }
}

/** A named task is the same under any seed. */
function isSameTask(a: Task, b: Task): boolean {
  return identityOf(a) === identityOf(b);
}
