import { z } from "zod";
import type { Json } from "../../../core/json.js";
import { showTask, type Task, taskKey } from "../../../core/tasks.js";
import type { Curriculum } from "../../../curriculum/curriculum.js";
import { isWin } from "../../../lanes/episode.js";
import { range } from "../../../util/arrays.js";
import type { Designer, Round, Training } from "../../designer.js";
import { needsPenalisedAction } from "../../families/penalties.js";
import { isMastered } from "../../observation/diagnose.js";
import type { Evidence } from "../../observation/observe.js";
import type { Finding, Flaw } from "../../report.js";
import { Search, type SearchRound } from "../../search/search.js";
import { isWonAtReset, proveAndShorten } from "../../search/shorten.js";
import { type Win, WinStore } from "../../wins/win-store.js";
import { HarderLessons } from "./harder-lessons.js";
import { StartFinder } from "./start-finder.js";

const memorySchema = z.object({
  harder: z.custom<Json>().optional(),
  search: z.custom<Json>().optional(),
});

/** Of the steps that are left. The rest is for making lessons of what search finds. */
const SEARCH_SHARE = 0.75;

/** Finds wins, along which lessons can start, and makes mastered tasks harder. It needs no model. */
export class SearchDesigner implements Designer {
  private readonly store: WinStore;
  private readonly harder: HarderLessons;
  private readonly search: Search;

  constructor(curriculum: Curriculum) {
    const { harder, search } = memorySchema.parse(curriculum.memory ?? {});
    this.store = new WinStore(curriculum);
    this.harder = new HarderLessons(curriculum, harder);
    this.search = new Search(curriculum, search);
  }

  get findings(): Finding[] {
    return this.harder.habits.findings;
  }

  get flaws(): Flaw[] {
    return this.harder.habits.flaws;
  }

  get carriedTasks(): Task[] {
    return this.store.tasks;
  }

  get wins(): Win[] {
    return this.store.all;
  }

  async design(round: Round): Promise<void> {
    const { training, penalties } = round;
    await this.harder.around(round, this.store, (open) =>
      training
        ? this.supplyWins(round, training)
        : this.ease(round, round.isPlainsTurn ? [] : open),
    );
    if (round.validator.doesNotReplay) for (const { task } of this.wins) this.store.remove(task);
    if (!penalties || !this.wins.some(({ actions }) => needsPenalisedAction(actions, penalties)))
      return;
    round.note(
      `Wins need actions that are usually penalised (${penalties.actions.join(", ")}), so lessons raise every reward to at least ${penalties.usual}.`,
    );
  }

  memory(): Json {
    return {
      ...this.store.memory,
      harder: this.harder.memory,
      search: this.search.memory,
    } as Json;
  }

  /** Beside a trainer: keeps up the number of wins that still teach, from the cheapest source first. */
  private async supplyWins(round: Round, training: Training): Promise<void> {
    const { player, random } = round;
    const wanted = round.validator.settings.tasks_per_round;
    const settled = this.wins.filter(({ task }) => round.progressOn(task).isSettled);
    const hasRoom = () => this.wins.length - settled.length < wanted;
    const needsWins = !training.isMastered && !round.isPlainsTurn;
    const isNew = (task: Task) => !this.store.covers(task);
    const searcher = { ...round, player: player.within(player.budget.left * SEARCH_SHARE) };

    for (const task of this.store.tasks) {
      const isDue = this.store.hasUntried(task) || (needsWins && isNew(task));
      if (isDue && hasRoom()) await this.adoptGivenWin(searcher, task);
    }
    // The user's own wins cost nothing to find, so no others are paid for while those still teach.
    const isTeaching = ({ task }: Win) =>
      this.store.givenOn(task) && round.progressOn(task).isAdvancing;
    if (needsWins && !round.skipsSearch && !this.wins.some(isTeaching)) {
      for (const { task, actions } of training.wins) {
        if (hasRoom() && isNew(task))
          this.store.add(task, await proveAndShorten(searcher.player, task, [actions], random));
      }
      const tasks = [...training.lostTasks, ...range(wanted).map(round.drawTask)];
      const searchRound = this.searchRound(searcher, () => takeFirst(tasks, isNew));
      while (hasRoom() && (await this.searchOnce(searchRound)));
      this.search.finish(searchRound);
    }
    // A settled win stays until its place is needed, since the policy may yet forget it.
    const excess = Math.max(0, this.wins.length - 2 * wanted);
    for (const { task } of settled.slice(0, excess)) this.store.remove(task);
  }

  /** With no trainer to go by: finds a win for each observed task, and validates starts along it. */
  private async ease(round: Round, open: readonly Evidence[]): Promise<void> {
    const { evidence, player, validator } = round;
    for (const { task } of evidence.filter((each) => isMastered(each, validator.settings))) {
      this.store.markTried(task);
      this.store.remove(task);
    }
    for (const each of open) await this.adoptWins(round, each);
    const finder = new StartFinder(round, (task) => this.store.remove(task));
    const openWin = (win: Win) => {
      const rate = open.find(({ task }) => taskKey(task) === taskKey(win.task))?.successRate ?? 0;
      return { win, isWonUnaided: rate >= validator.settings.band_low };
    };
    const tasks = open.map(({ task }) => task);
    const hasNoWin = (task: Task) => !this.store.on(task);
    const wanting = tasks.filter(hasNoWin);
    // Wins in hand are cheap to make lessons of, so they come before any search.
    await finder.findStarts(tasks.flatMap((task) => this.store.on(task) ?? []).map(openWin));
    if (wanting.length > 0 && !round.skipsSearch) {
      const searcher = { ...round, player: player.within(player.budget.left * SEARCH_SHARE) };
      const searchRound = this.searchRound(searcher, () => takeFirst(wanting, hasNoWin));
      const next = () => this.searchOnce(searchRound);
      for (let win = await next(); win; win = await next()) await finder.findStarts([openWin(win)]);
      this.search.finish(searchRound);
    }
    await finder.retryWithMoreNoise();
  }

  private searchRound(round: Round, nextTask: () => Task | undefined): SearchRound {
    const { player, random, note, training } = round;
    const policy = training?.hasPolicy === false ? undefined : round.policy;
    return { player, policy, random, known: [], nextTask, note };
  }

  private async searchOnce(round: SearchRound): Promise<Win | undefined> {
    const win = await this.search.next({ ...round, known: this.wins });
    if (win) this.store.add(win.task, win.actions);
    return win;
  }

  /** A win from the user or from the policy itself saves a search. */
  private async adoptWins(round: Round, { task, rollouts }: Evidence): Promise<void> {
    await this.adoptGivenWin(round, task);
    if (this.store.on(task)) return;
    const wins = rollouts.filter(isWin).map(({ path }) => path?.actions ?? []);
    wins.push(...this.harder.habits.winsOn(task));
    const shortest = wins.toSorted((a, b) => a.length - b.length).slice(0, 1);
    this.store.add(task, await proveAndShorten(round.player, task, shortest, round.random));
  }

  private async adoptGivenWin({ player, note, random }: Round, task: Task): Promise<void> {
    const win = this.store.givenOn(task);
    // One that the budget does not cover waits for a later round.
    if (!win || player.budget.left < win.actions.length + player.base.bounds.replayed) return;
    if (!this.store.markTried(task) && this.store.on(task)) return;
    const actions = await proveAndShorten(player, task, [win.actions], random);
    if (actions) return this.store.add(task, actions);
    if (player.lanes.frame.faults[0]) return;
    this.store.refute(win);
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
