import { z } from "zod";
import { canonicalJson, type Json } from "../../core/json.js";
import type { Random } from "../../core/random.js";
import { type Task, taskKey } from "../../core/tasks.js";
import type { Curriculum } from "../../curriculum/curriculum.js";
import type { Policy } from "../../policies/policy.js";
import { median } from "../../util/arrays.js";
import { counted } from "../../util/text.js";
import type { Played, Player } from "../player.js";
import type { Win } from "../wins/win-store.js";
import { backoffSchema, takeOffer } from "./backoff.js";
import { Experience } from "./experience.js";
import { type Allowance, Explorer } from "./explorer.js";
import { isSearchable } from "./moves.js";
import { PolicyActions } from "./policy-actions.js";
import { isWonAtReset, shorten } from "./shorten.js";

/** What search gets in one round. */
export interface SearchRound {
  /** Its budget is all that search may spend. */
  readonly player: Player;
  readonly policy: Policy | undefined;
  readonly random: Random;
  readonly known: readonly Win[];
  /** A training task with no win. */
  nextTask(): Task | undefined;
  note(text: string): void;
}

/** How long search goes on with no win before it backs off, unless its wins have been costly. */
const PATIENCE_STEPS = 50_000;
/** What a task may take before there is a win to compare it with. */
const FIRST_TASK_STEPS = 100_000;
/** A task may take this many times the steps of the median win, or of a cheap one if that is more. */
const MAX_COST_RATIO = 6;
const CHEAP_WIN_STEPS = 1000;
const WIN_COSTS_KEPT = 9;
/** Tasks that are won at reset, or cannot start, cost nothing, so the budget does not bound them. */
const MAX_DROPPED_TASKS = 32;

const ADVICE = 'Raise max_steps, pass witnesses=, or use designer="llm".';

const memorySchema = z.object({
  /** Counts the rounds that were stored, which tells whether the last one was. */
  rounds: z.int().default(0),
  /** The steps that the latest wins took. */
  winCosts: z.array(z.number()).default([]),
  /** Tasks given up since the last win. Each doubles what the next may take. */
  tasksSinceWin: z.int().default(0),
  backoff: backoffSchema.prefault({}),
});

/** What is too large to store with each epoch. A restart loses it, and search begins a new task. */
interface Progress {
  /** What it was made for. */
  readonly target: Curriculum["target"];
  readonly cell: string;
  readonly experience: Experience;
  explorer?: Explorer | undefined;
  /** The wins of the latest round, in case that round is never stored. */
  latest: { readonly round: number; readonly wins: Win[] };
}

const progressOf = new WeakMap<Curriculum, Progress>();

/** Looks for wins on training tasks, one task at a time. One lives for one round. */
export class Search {
  private readonly state: z.output<typeof memorySchema>;
  private readonly progress: Progress;
  /** Wins from a round that failed or was cancelled. */
  private readonly unreported: Win[];
  private readonly notes = new Set<string>();
  /** The steps that it has yet to spend in this round. Undefined until it is asked for a win. */
  private stepsLeft: number | undefined;
  private readonly dropped = { givenUp: 0, wonAtReset: 0 };

  constructor(curriculum: Curriculum, memory: Json | undefined) {
    const { target, settings } = curriculum;
    this.state = memorySchema.parse(memory ?? {});
    const round = ++this.state.rounds;
    const cell = canonicalJson(settings.cell ?? []);
    const kept = progressOf.get(curriculum);
    this.progress =
      kept?.target === target && kept.cell === cell
        ? kept
        : {
            target,
            cell,
            experience: new Experience(target.ref, target.description, settings.cell),
            latest: { round, wins: [] },
          };
    progressOf.set(curriculum, this.progress);
    const { latest } = this.progress;
    if (latest.round !== round) this.progress.latest = { round, wins: [] };
    this.unreported = [...this.progress.latest.wins];
  }

  get memory(): Json {
    return structuredClone(this.state);
  }

  /**
   * The next win, proved and shortened. Undefined when the budget is spent, tasks have run out, or
   * search is backing off.
   */
  async next(round: SearchRound): Promise<Win | undefined> {
    const { backoff } = this.state;
    const { budget, lanes } = round.player;
    for (let win = this.unreported.shift(); win; win = this.unreported.shift())
      if (!isKnown(win.task, round)) return win;
    if (!isSearchable(lanes.description)) this.stepsLeft = 0;
    this.stepsLeft ??= takeOffer(backoff, budget.left, this.patience);
    const player = round.player.within(this.stepsLeft);
    const win = await this.find({ ...round, player });
    this.stepsLeft = win ? Infinity : this.stepsLeft - player.budget.spent;
    backoff.stepsSinceWin = win ? 0 : backoff.stepsSinceWin + player.budget.spent;
    if (win) this.progress.latest.wins.push(win);
    return win;
  }

  /** Adds the round's notes. A search that is only short of steps is not reported as a failed one. */
  finish({ player, note }: SearchRound): void {
    if (this.stepsLeft === undefined) return;
    const { description } = player.lanes;
    const { explorer, latest } = this.progress;
    const { givenUp, wonAtReset } = this.dropped;
    const { stepsSinceWin } = this.state.backoff;
    const steps = counted(stepsSinceWin, "step");
    for (const text of this.notes) note(text);
    if (wonAtReset > 0)
      note(`Search skipped ${counted(wonAtReset, "task")} on which the reset is already a win.`);
    if (latest.wins.length > 0) return;
    if (!isSearchable(description)) {
      const why = `it cannot guess text, and ${description.name} lists no valid actions`;
      note(`Search found no win: ${why}. Pass witnesses=, or use designer="llm".`);
    } else if (stepsSinceWin > this.patience) {
      note(`Search found no win in ${steps}, so it now runs in fewer rounds. ${ADVICE}`);
    } else if (givenUp > 0) {
      note(`Search found no win in ${steps}. ${ADVICE}`);
    } else if (explorer?.attempts[0]) {
      const length = counted(explorer.attempts[0].length, "step");
      note(`Search may have found a win, and will check it in a round that can spare ${length}.`);
    } else if (explorer) {
      note(
        `Search has used this round's steps, and will go on with its task in the next. It has spent ${counted(explorer.spent, "step")} on it.`,
      );
    }
  }

  private get patience(): number {
    return Math.max(PATIENCE_STEPS, MAX_COST_RATIO * (median(this.state.winCosts) ?? 0));
  }

  private get allowance(): Allowance {
    const { winCosts, tasksSinceWin } = this.state;
    const usual = median(winCosts);
    const steps =
      usual === undefined ? FIRST_TASK_STEPS : MAX_COST_RATIO * Math.max(CHEAP_WIN_STEPS, usual);
    return { steps, factor: 2 ** tasksSinceWin };
  }

  private async find(round: SearchRound): Promise<Win | undefined> {
    const { player, random } = round;
    const { progress, state, dropped } = this;
    const policy = new PolicyActions(round.policy);
    if (progress.explorer && isKnown(progress.explorer.task, round)) progress.explorer = undefined;
    let overdue: Explorer | undefined;
    while (dropped.givenUp + dropped.wonAtReset < MAX_DROPPED_TASKS) {
      if (!progress.explorer) {
        const task = player.budget.left > 0 ? round.nextTask() : undefined;
        if (overdue && taskKey(task ?? overdue.task) === taskKey(overdue.task)) {
          // With no other task to turn to, its archive is still of use.
          progress.explorer = overdue;
        } else if (!task) {
          return undefined;
        } else if (await isWonAtReset(player, task, random)) {
          dropped.wonAtReset++;
          continue;
        } else {
          progress.explorer = new Explorer(task, progress.experience, round.known);
        }
      }
      const { explorer } = progress;
      const played = await explorer.explore(player, policy, random, this.allowance);
      this.noteTrouble(explorer, player);
      const isOverdue = explorer.attempts.length === 0 && explorer.isOverdue(this.allowance);
      if (!played && !isOverdue && !explorer.cannotStart) return undefined;
      progress.explorer = undefined;
      if (played) return this.accept(round, explorer, played);
      overdue = isOverdue ? explorer : undefined;
      if (isOverdue) state.tasksSinceWin++;
      dropped.givenUp++;
    }
    return undefined;
  }

  private async accept(
    { player, random }: SearchRound,
    { task, spent, hasExplored }: Explorer,
    played: Played,
  ): Promise<Win> {
    const { state } = this;
    const { shortening } = this.progress.experience;
    state.tasksSinceWin = 0;
    if (!hasExplored) return { task, actions: played.actions };
    state.winCosts = [...state.winCosts, spent].slice(-WIN_COSTS_KEPT);
    if (!shortening.isWorthTrying) return { task, actions: played.actions };
    const actions = await shorten(player, task, played, random);
    shortening.record(actions.length < played.actions.length);
    return { task, actions };
  }

  private noteTrouble({ hasStrayed, lastFault }: Explorer, { lanes }: Player): void {
    const { name, whyNoReplay } = lanes.description;
    if (hasStrayed || whyNoReplay)
      this.notes.add(
        `${name} does not replay from its seed, which every Stage needs. Run "rigline check" on it.`,
      );
    if (lastFault !== undefined && this.dropped.givenUp === 0)
      this.notes.add(`Search met faults. ${lastFault}`);
  }
}

function isKnown(task: Task, { known }: SearchRound): boolean {
  return known.some((win) => taskKey(win.task) === taskKey(task));
}
