import { z } from "zod";
import { narrow } from "../../../core/dtypes.js";
import { type Json, stringifyJson } from "../../../core/json.js";
import { identityOf, type Task } from "../../../core/tasks.js";
import { shorten } from "../../../util/text.js";
import type { KnownWin } from "../../wins/win-store.js";
import { withoutInternals } from "./quote.js";

const task = { seed: z.union([z.int(), z.bigint()]).transform(BigInt), id: z.string().optional() };

const memorySchema = z.object({
  attempts: z.array(
    z.object({
      ...task,
      /** The epoch that its round was to start. */
      epoch: z.int(),
      /** As the model wrote them, cut short. */
      wrappers: z.string(),
      isAccepted: z.boolean(),
      reason: z.string(),
    }),
  ),
  wins: z.array(z.object({ ...task, actions: z.array(z.custom<Json>()) })),
});

export type Attempt = z.output<typeof memorySchema>["attempts"][number];

const MOST_KEPT = 200;
const LONGEST_WRAPPERS = 600;
const LONGEST_REASON = 300;

/** The newest attempts on the task in hand, and on others. */
const OWN_RECALLED = 5;
const OTHERS_RECALLED = 3;

/** The model's attempts with their fates, and the last win found on each task. Oldest first. */
export class Memory {
  private readonly attempts: Attempt[];
  private readonly wins = new Map<string, KnownWin>();

  constructor(
    stored: Json | undefined,
    private readonly epoch: number,
  ) {
    const { attempts, wins } = memorySchema.parse(stored ?? { attempts: [], wins: [] });
    this.attempts = attempts;
    for (const win of wins) this.noteWin(win);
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

  winOn(task: Task): KnownWin | undefined {
    return this.wins.get(identityOf(task));
  }

  noteAttempt({ seed, id }: Task, wrappers: Json, isAccepted: boolean, reason: string): void {
    this.attempts.push({
      seed,
      id,
      epoch: this.epoch,
      wrappers: shorten(stringifyJson(wrappers), LONGEST_WRAPPERS),
      isAccepted,
      reason: shorten(withoutInternals(reason), LONGEST_REASON),
    });
  }

  noteWin(win: KnownWin): void {
    this.wins.delete(identityOf(win));
    this.wins.set(identityOf(win), win);
  }

  stored(): Json {
    const newest = (items: readonly Task[]) =>
      items.slice(-MOST_KEPT).map((item) => ({ ...item, seed: narrow(item.seed) }));
    return { attempts: newest(this.attempts), wins: newest([...this.wins.values()]) } as Json;
  }
}

/** A named task is the same under any seed. */
export function isSameTask(a: Task, b: Task): boolean {
  return identityOf(a) === identityOf(b);
}
