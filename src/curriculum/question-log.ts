// What the trainer has done on each question since the last round. The journal keeps only its newest
// episodes, which on a large file would cover few of the questions, so these are sums.

import { checkedBy, cutsOf, partsGiven, SHARE_STEPS, type Solution } from "../core/solution.js";
import { identityOf, type Task } from "../core/tasks.js";
import type { Episode } from "../lanes/episode.js";
import { sum } from "../util/arrays.js";
import { getOrSet } from "../util/cache.js";
import { splitPrefix } from "../wrappers/hooks/prefix.js";

/**
 * How a reply was helped: the hash of its set without the prefix, the tenths of a solution that it
 * was given, and how many prefixes the environment's own solution has. It is a stored format.
 */
export type Help = readonly [unaidedSet: string, parts: number, cuts: number];

/** The outcomes on one question with the same help. */
export interface QuestionTally {
  readonly task: Task;
  readonly help: Help;
  episodes: number;
  wins: number;
  score: number;
  /** The sum of score × (1 − score). */
  partial: number;
}

/** A reply that won a task for which the environment has no solution. */
export interface WinningReply {
  readonly task: Task;
  readonly unaidedSet: string;
  readonly solution: Solution;
}

const MAX_TALLIES_IN_A_BATCH = 100_000;
const MAX_TALLIES = 400_000;
const MAX_REPLIES = 1024;

/** Undefined unless the episode was drawn, or its environment gave a solution or an answer. */
export function helpOf({ plan, cuts }: Episode): Help | undefined {
  if (cuts === undefined) return undefined;
  const { unaided, prefix: { share = 0, text = undefined } = {} } = splitPrefix(plan.set);
  return [unaided.hash, partsGiven(share, text === undefined ? cuts : SHARE_STEPS), cuts];
}

export class QuestionLog {
  /** Whether a trainer has called `draw` since this server started. */
  wasDrawnFrom = false;
  /** Only the last one grows, so a round can drop exactly those that it has read. */
  private batches = [new Map<string, QuestionTally>()];
  private readonly replies = new Map<string, WinningReply>();

  add(task: Task, help: Help, score: number): void {
    const batch = this.batches.at(-1) as Map<string, QuestionTally>;
    const key = `${help[0]} ${help[1]} ${identityOf(task)}`;
    const tally = getOrSet(batch, key, () => ({
      task,
      help,
      episodes: 0,
      wins: 0,
      score: 0,
      partial: 0,
    }));
    tally.episodes += 1;
    tally.wins += Number(score === 1);
    tally.score += score;
    tally.partial += score * (1 - score);
    if (batch.size >= MAX_TALLIES_IN_A_BATCH) this.startBatch();
  }

  /** Keeps the reply as the task's solution, if it can be cut and the environment's own cannot. */
  async offerReply(task: Task, unaidedSet: string, text: string, own: Solution | undefined) {
    if (own && cutsOf(own).length > 0) return;
    const solution = await checkedBy(own?.grader, { text, answers: own?.answers ?? [] });
    if (cutsOf(solution).length === 0) return;
    const { replies } = this;
    replies.set(`${unaidedSet} ${identityOf(task)}`, { task, unaidedSet, solution });
    if (replies.size > MAX_REPLIES) replies.delete(replies.keys().next().value as string);
  }

  read() {
    const [batches, replies] = [this.batches, [...this.replies]];
    this.startBatch();
    return {
      tallies: batches.flatMap((batch) => [...batch.values()]),
      replies: replies.map(([, reply]) => reply),
      /** Drops what was read, and keeps what has come since. */
      forget: () => {
        this.batches = this.batches.filter((batch) => !batches.includes(batch));
        for (const [key, reply] of replies)
          if (this.replies.get(key) === reply) this.replies.delete(key);
      },
    };
  }

  private startBatch(): void {
    this.batches = [...this.batches.filter(({ size }) => size > 0), new Map()];
    while (sum(this.batches.map(({ size }) => size)) > MAX_TALLIES) this.batches.shift();
  }
}
