import { z } from "zod";
import { narrow } from "../../../core/dtypes.js";
import type { Json } from "../../../core/json.js";
import { identityOf, showTask, type Task, taskKey } from "../../../core/tasks.js";
import type { Curriculum } from "../../../curriculum/curriculum.js";
import { isWin } from "../../../lanes/episode.js";
import { range } from "../../../util/arrays.js";
import type { Designer, Round, Training } from "../../designer.js";
import { type Fines, findFines, finedRungs, finesSchema } from "../../families/penalties.js";
import { isMastered } from "../../observation/diagnose.js";
import type { Evidence } from "../../observation/observe.js";
import type { Finding, Flaw } from "../../report.js";
import { Search, type SearchRound, type Win } from "../../search/search.js";
import { isWonAtReset, proveAndShorten } from "../../search/shorten.js";
import { KnownWins } from "../../wins/win-store.js";
import { Challenger } from "./harder-lessons.js";
import { Climber } from "./start-finder.js";

const memorySchema = z.object({
  ladders: z.array(
    z.object({
      seed: z.union([z.int(), z.bigint()]).transform(BigInt),
      id: z.string().optional(),
      witness: z.array(z.custom<Json>()),
    }),
  ),
  /** Hashes of the user's witnesses. */
  met: z.array(z.string()),
  refuted: z.array(z.string()),
  harder: z.custom<Json>().optional(),
  search: z.custom<Json>().optional(),
  fines: finesSchema.optional(),
});

/** Of the steps that are left. The rest is for making lessons of what search finds. */
const SEARCH_SHARE = 0.75;

/** Finds wins, along which lessons can start, and makes mastered tasks harder. It needs no model. */
export class SearchDesigner implements Designer {
  /** The oldest first. */
  private readonly byTask = new Map<string, Win>();
  private readonly knownWins: KnownWins;
  private readonly challenger: Challenger;
  private readonly search: Search;
  /** Remembered, since a policy that has learnt to avoid them no longer shows them. */
  fines: Fines | undefined;

  constructor(curriculum: Curriculum) {
    const { memory, definition } = curriculum;
    const { ladders, met, refuted, harder, search, fines } = memorySchema.parse(
      memory ?? { ladders: [], met: [], refuted: [] },
    );
    for (const { seed, id, witness } of ladders) this.add({ seed, id }, witness);
    this.knownWins = new KnownWins(definition.witnesses, met, refuted);
    this.challenger = new Challenger(curriculum, harder);
    this.search = new Search(curriculum, search);
    this.fines = fines;
  }

  get findings(): Finding[] {
    return this.challenger.habits.findings;
  }

  get flaws(): Flaw[] {
    return this.challenger.habits.flaws;
  }

  get carriedTasks(): Task[] {
    return this.knownWins.around(this.wins.map(({ task }) => task));
  }

  get wins(): Win[] {
    return [...this.byTask.values()];
  }

  async design(round: Round): Promise<void> {
    const { training } = round;
    if (round.validator.settings.scheduler.clip_penalties) this.fines ??= findFines(round);
    await this.challenger.around(round, this.byTask, (open) =>
      training ? this.supplyWins(round, training) : this.ease(round, open),
    );
    if (round.validator.doesNotReplay) this.byTask.clear();
    const { fines } = this;
    if (!fines || !this.wins.some(({ actions }) => finedRungs(actions, fines).length > 0)) return;
    round.note(
      `Wins need actions that are fined in most places (${fines.actions.join(", ")}), so in lessons no step pays less than ${fines.usual}.`,
    );
  }

  memory(): Json {
    return {
      ladders: this.wins.map(({ task: { seed, id }, actions }) => ({
        seed: narrow(seed),
        id,
        witness: actions,
      })),
      ...this.knownWins.memory,
      harder: this.challenger.memory,
      search: this.search.memory,
      fines: this.fines,
    } as Json;
  }

  /** Beside a trainer: keeps up the number of wins that still teach, from the cheapest source first. */
  private async supplyWins(round: Round, training: Training): Promise<void> {
    const { player, random } = round;
    const most = round.validator.settings.tasks_per_round;
    const settled = this.wins.filter(({ task }) => round.standingOn(task).isSettled);
    const hasRoom = (wanted = training.winsWanted) => this.byTask.size - settled.length < wanted;
    const isNew = (task: Task) =>
      !this.wins.some((win) => identityOf(win.task) === identityOf(task));
    const searcher = { ...round, player: player.within(player.budget.left * SEARCH_SHARE) };

    for (const task of this.knownWins.around(this.wins.map(({ task }) => task))) {
      const isDue = this.knownWins.isUnmet(task) || (training.winsWanted > 0 && isNew(task));
      if (isDue && hasRoom(most)) await this.adoptGivenWin(searcher, task);
    }
    if (training.winsWanted > 0) {
      for (const { task, actions } of training.wins) {
        if (hasRoom() && isNew(task))
          this.add(task, await proveAndShorten(searcher.player, task, [actions], random));
      }
      const tasks = [...training.lostTasks, ...range(most).map(round.drawTask)];
      const searchRound = this.searchRound(searcher, () => takeFirst(tasks, isNew));
      while (hasRoom() && (await this.searchOnce(searchRound)));
      this.search.finish(searchRound);
    }
    // A settled win stays until its place is needed, since the policy may yet forget it.
    const excess = Math.max(0, this.byTask.size - 2 * most);
    for (const { task } of settled.slice(0, excess)) this.byTask.delete(taskKey(task));
  }

  /** With no trainer to go by: finds a win for each observed task, and validates starts along it. */
  private async ease(round: Round, open: readonly Evidence[]): Promise<void> {
    const { evidence, player, validator } = round;
    for (const { task } of evidence.filter((each) => isMastered(each, validator.settings))) {
      this.knownWins.meet(task);
      this.byTask.delete(taskKey(task));
    }
    for (const each of open) await this.adoptWins(round, each);
    const climber = new Climber(round, this.fines, (task) => this.byTask.delete(taskKey(task)));
    const climbOf = (win: Win) => {
      const rate = open.find(({ task }) => taskKey(task) === taskKey(win.task))?.successRate ?? 0;
      return { win, isWonUnaided: rate >= validator.settings.band_low };
    };
    const tasks = open.map(({ task }) => task);
    const hasNoWin = (task: Task) => !this.byTask.has(taskKey(task));
    const wanting = tasks.filter(hasNoWin);
    // Wins in hand are cheap to make lessons of, so they come before any search.
    await climber.climb(tasks.flatMap((task) => this.byTask.get(taskKey(task)) ?? []).map(climbOf));
    if (wanting.length > 0) {
      const searcher = { ...round, player: player.within(player.budget.left * SEARCH_SHARE) };
      const searchRound = this.searchRound(searcher, () => takeFirst(wanting, hasNoWin));
      const next = () => this.searchOnce(searchRound);
      for (let win = await next(); win; win = await next()) await climber.climb([climbOf(win)]);
      this.search.finish(searchRound);
    }
    await climber.retryWithMoreNoise();
  }

  private searchRound(round: Round, nextTask: () => Task | undefined): SearchRound {
    const { player, random, note, training } = round;
    const policy = training?.hasPolicy === false ? undefined : round.policy;
    return { player, policy, random, known: [], nextTask, note };
  }

  private async searchOnce(round: SearchRound): Promise<Win | undefined> {
    const win = await this.search.next({ ...round, known: this.wins });
    if (win) this.add(win.task, win.actions);
    return win;
  }

  private add(task: Task, actions: readonly Json[] | undefined): void {
    if (actions?.length) this.byTask.set(taskKey(task), { task, actions });
  }

  /** A win from the user or from the policy itself saves a search. */
  private async adoptWins(round: Round, { task, rollouts }: Evidence): Promise<void> {
    await this.adoptGivenWin(round, task);
    if (this.byTask.has(taskKey(task))) return;
    const wins = rollouts.filter(isWin).map(({ path }) => path?.actions ?? []);
    wins.push(...this.challenger.habits.winsOn(task));
    const shortest = wins.toSorted((a, b) => a.length - b.length).slice(0, 1);
    this.add(task, await proveAndShorten(round.player, task, shortest, round.random));
  }

  private async adoptGivenWin({ player, note, random }: Round, task: Task): Promise<void> {
    const win = this.knownWins.on(task);
    // One that the budget does not cover waits for a later round.
    if (!win || player.budget.left < win.actions.length + player.base.bounds.replayed) return;
    if (!this.knownWins.meet(task) && this.byTask.has(taskKey(task))) return;
    const actions = await proveAndShorten(player, task, [win.actions], random);
    if (actions) return this.add(task, actions);
    if (player.lanes.frame.faults[0]) return;
    this.knownWins.refute(win);
    const why = (await isWonAtReset(player, task, random))
      ? "is for a task that is won at reset"
      : "does not win on replay";
    note(`The witness given for ${showTask(task)} ${why}, so it is not used.`);
  }
}

/** Removes the items up to the first that is wanted, and returns that one. */
function takeFirst<Item>(items: Item[], isWanted: (item: Item) => boolean): Item | undefined {
  const index = items.findIndex(isWanted);
  return index < 0 ? undefined : items.splice(0, index + 1).at(-1);
}
