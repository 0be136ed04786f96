// Shares out the episodes at the parameters' targets among single questions, each with its own length
// of prefix. An epoch lists a bounded sample of the questions, so its size does not grow with the file.

import type { Random } from "../../core/random.js";
import { cutsOf, SHARE_STEPS } from "../../core/solution.js";
import { identityOf, type Task, type TaskSelection } from "../../core/tasks.js";
import type { Curriculum } from "../../curriculum/curriculum.js";
import type { QuestionTally, WinningReply } from "../../curriculum/question-log.js";
import type { SchedulerSettings } from "../../curriculum/scheduler-settings.js";
import { at, groupBy, sum } from "../../util/arrays.js";
import { eachInTurns, mapInTurns } from "../../util/turns.js";
import type { Question, QuestionTable } from "../scheduler/question-table.js";
import { faded, needsNoHelp, QuestionWeigher, withTally } from "../scheduler/question-weights.js";

/** An epoch lists this many questions for each that the trainer played in the last, within these bounds. */
const LISTED_PER_PLAYED = 4;
const MIN_LISTED = 1024;
const MAX_LISTED = 4096;

/** With more tasks than this, few are ever drawn twice, so only those with a winning reply are kept. */
const MAX_RECURRING_TASKS = 1_000_000;

const MAX_WINS = 1024;
/** Each has a wrapper set of its own, so an epoch lists fewer of them. */
const MAX_LISTED_WINS = 128;
/** Beside the winning replies, endless fresh tasks count as at least this many questions. */
const MIN_FRESH_QUESTIONS = 64;

/** A question with a length of prefix, and its share of the episodes. */
export interface Choice {
  readonly task: Task;
  readonly unaidedSet: string;
  readonly parts: number;
  readonly weight: number;
  readonly question: Question;
}

export class Questions {
  /** The hash of the plain set. */
  private readonly plain: string;
  private readonly size: number;
  private playedQuestions = 0;

  constructor(
    private readonly curriculum: Curriculum,
    readonly table: QuestionTable,
    private readonly settings: SchedulerSettings,
  ) {
    const { base, split } = curriculum;
    this.plain = base.hash;
    this.size = split.trainingSize <= MAX_RECURRING_TASKS ? split.trainingSize : Infinity;
  }

  /** Takes in the trainer's outcomes and winning replies, under any of these sets. */
  async read(
    tallies: readonly QuestionTally[],
    replies: readonly WinningReply[],
    sets: ReadonlyMap<string, unknown>,
  ): Promise<void> {
    const { table, settings } = this;
    for (const { task, unaidedSet, solution } of replies) {
      if (!sets.has(unaidedSet) || !settings.prefixes) continue;
      const key = this.keyOf(unaidedSet, task);
      const known = table.get(key);
      const unaided = known?.rows.filter(([parts]) => parts === 0) ?? [];
      const win = { seed: String(task.seed), ...solution };
      table.set(key, { cuts: cutsOf(solution).length, rows: unaided, pass: table.passes, win });
    }
    table.passes += Math.min(1, tallies.length / this.size);
    await eachInTurns(tallies, (tally) => {
      const [unaidedSet, parts, cuts] = tally.help;
      table.hasSolutions ||= cuts > 0;
      const key = this.keyOf(unaidedSet, tally.task);
      let question = table.get(key);
      const isOfDroppedWin = parts > 0 && cuts === 0 && !question?.win;
      if (isOfDroppedWin || (!question && !this.recurs(unaidedSet))) return;
      if (!question) question = { cuts, rows: [], pass: table.passes };
      else if (!table.hasChanged(key)) question = faded(question, table.passes, settings);
      if (!question.win && question.cuts !== cuts) question = { ...question, cuts };
      question = withTally(question, tally, settings.memory);
      if (question.win && needsNoHelp(question)) this.dropWin(key, question);
      else table.set(key, question);
    });
    this.playedQuestions = tallies.length;
  }

  /**
   * The listed questions' weights, and what is left for those that have never been played, which
   * lessons on fresh tasks reach. They add up to 1.
   */
  async choose(priorCentre: number, sets: ReadonlyMap<string, unknown>, random: Random) {
    const { table, size, plain, curriculum } = this;
    const limit = Math.min(
      MAX_LISTED,
      Math.max(MIN_LISTED, LISTED_PER_PLAYED * this.playedQuestions),
    );
    const weigher = new QuestionWeigher(this.settings, priorCentre, table.passes);
    const unseen: Question = {
      cuts: table.hasSolutions ? SHARE_STEPS : 0,
      rows: [],
      pass: table.passes,
    };
    const { known, wins } = this.keys();
    const choicesFor = async (keys: readonly string[], standsFor: number) => {
      const lists = await mapInTurns(keys, (key) => {
        const question = table.get(key) ?? unseen;
        const { task, unaidedSet } = this.taskOf(key, question);
        if (!sets.has(unaidedSet) || !curriculum.split.isTraining(task)) return [];
        const { rows, best, idleEpochs } = weigher.weigh(question);
        if (question.played) table.set(key, { ...question, best, idleEpochs, played: undefined });
        return rows.map(({ parts, weight }) => ({
          task,
          unaidedSet,
          parts,
          question,
          weight: weight * standsFor,
        }));
      });
      return lists.flat();
    };
    const isSmall = size <= limit;
    const listed = isSmall
      ? curriculum.split
          .listTraining()
          .map((task) => this.keyOf(plain, task))
          .filter((key) => !table.get(key)?.win)
      : sampleOf(known, limit, random);
    const others = await choicesFor(listed, isSmall ? 1 : known.length / listed.length);
    const own = await choicesFor(wins, 1);
    const choices = [
      ...thinned(others, isSmall ? 2 * limit : limit, random),
      ...thinned(own, MAX_LISTED_WINS, random),
    ];
    const neverPlayed =
      size === Infinity
        ? Math.max(MIN_FRESH_QUESTIONS, wins.length)
        : Math.max(0, size - known.length - wins.length);
    const fresh = isSmall ? 0 : neverPlayed * weigher.weigh(unseen).total;
    const total = fresh + sum(choices.map(({ weight }) => weight));
    if (total === 0) return { fresh: 1, choices: [] };
    return {
      fresh: fresh / total,
      choices: choices.map((each): Choice => ({ ...each, weight: each.weight / total })),
    };
  }

  /** The keys of the questions with a winning reply, of which only the newest are kept, and of the others. */
  private keys(): { known: string[]; wins: string[] } {
    const [known, wins]: [string[], string[]] = [[], []];
    this.table.each(({ win }, key) => (win ? wins : known).push(key));
    for (const key of wins.splice(0, Math.max(0, wins.length - MAX_WINS)))
      this.dropWin(key, this.table.get(key) as Question);
    return { known, wins };
  }

  private dropWin(key: string, question: Question): void {
    const rows = question.rows.filter(([parts]) => parts === 0);
    const isKept = this.recurs(this.taskOf(key, question).unaidedSet);
    this.table.set(key, isKept ? { cuts: 0, rows, pass: question.pass } : null);
  }

  private recurs(unaidedSet: string): boolean {
    return unaidedSet === this.plain && this.size < Infinity;
  }

  /** A stored format: the hash of the set unless it is the plain one, a space, and the task's id or seed. */
  private keyOf(unaidedSet: string, { id, seed }: Task): string {
    return `${unaidedSet === this.plain ? "" : unaidedSet} ${id ?? seed}`;
  }

  private taskOf(key: string, { win }: Question): { task: Task; unaidedSet: string } {
    const space = key.indexOf(" ");
    const name = key.slice(space + 1);
    const task = this.curriculum.target.description.tasks
      ? { id: name, seed: BigInt(win?.seed ?? 0) }
      : { seed: BigInt(name) };
    return { task, unaidedSet: key.slice(0, space) || this.plain };
  }
}

/** A lesson draws its tasks uniformly, so each of these has the choices within a factor of two in weight. */
export function byWeight(choices: readonly Choice[]): { tasks: TaskSelection; weight: number }[] {
  const alike = groupBy(choices, ({ weight }) => Math.floor(Math.log2(weight)));
  return [...alike.values()].map((some) => {
    const tasks = some.map(({ task }) => task);
    return {
      tasks:
        at(tasks, 0).id === undefined
          ? { seeds: tasks.map(({ seed }) => [seed, seed] as const) }
          : { ids: tasks.map(identityOf) },
      weight: sum(some.map(({ weight }) => weight)),
    };
  });
}

/** Up to `count` of the items, chosen uniformly. It reorders them. */
function sampleOf<Item>(items: Item[], count: number, random: Random): Item[] {
  for (let place = 0; place < Math.min(count, items.length); place++) {
    const other = place + random.below(items.length - place);
    [items[place], items[other]] = [at(items, other), at(items, place)];
  }
  return items.slice(0, count);
}

/** Keeps about `count` at most. A light choice is kept by chance at a higher weight, so its mean is the same. */
function thinned(choices: readonly Choice[], count: number, random: Random): readonly Choice[] {
  const least = sum(choices.map(({ weight }) => weight)) / count;
  return choices
    .filter(({ weight }) => weight > random.next() * least)
    .map((each) => ({ ...each, weight: Math.max(each.weight, least) }));
}
