import type { Task } from "../../../core/tasks.js";
import { at, median } from "../../../util/arrays.js";
import type { Round } from "../../designer.js";
import { startAlong } from "../../families/starts.js";
import { LevelSearch, outcomeOf } from "../../validation/level-search.js";
import type { Win } from "../../wins/win-store.js";

/** A deterministic policy gets more noise once this many wins have given no lesson. */
const WINS_BEFORE_MORE_NOISE = 4;

const MAX_TRIES = 10;

export interface OpenWin {
  readonly win: Win;
  /** The policy wins the task now and then with no help. */
  readonly isWonUnaided: boolean;
}

/** Finds, by validation rollouts, the start along each win that lies in the band. */
export class StartFinder {
  private readonly tried: OpenWin[] = [];
  private readonly acceptedLevels: number[] = [];

  constructor(
    private readonly round: Round,
    /** Hears of a win that has stopped replaying. */
    private readonly onBroken: (task: Task) => void,
  ) {}

  async findStarts(wins: readonly OpenWin[]): Promise<void> {
    await this.searchTogether(wins);
    this.tried.push(...wins);
    if (this.tried.length >= WINS_BEFORE_MORE_NOISE) await this.retryWithMoreNoise();
  }

  async retryWithMoreNoise(): Promise<void> {
    const { tried, acceptedLevels, round } = this;
    while (tried.length > 0 && acceptedLevels.length === 0 && round.validator.raiseNoise())
      await this.searchTogether(tried);
  }

  private async searchTogether(wins: readonly OpenWin[]): Promise<void> {
    const { round, acceptedLevels } = this;
    let open = wins.map(({ win, isWonUnaided }) => {
      const { length } = win.actions;
      const guess = median(acceptedLevels) ?? Math.round(round.progressOn(win.task).frontier);
      return { win, search: new LevelSearch(length, (isWonUnaided ? length : guess) - 1) };
    });
    for (let tries = 0; tries < MAX_TRIES && open.length > 0; tries++) {
      const proposals = open.map(({ win, search }) => startAlong(round, win, search.level + 1));
      const assessments = await round.validator.validate(await Promise.all(proposals));
      for (const [index, { status, task, actionsLeft = 0 }] of assessments.entries()) {
        if (status === "accepted") acceptedLevels.push(actionsLeft);
        if (status === "faulted" || (status === "unwinnable" && actionsLeft === 1))
          this.onBroken(task);
        at(open, index).search.learn(outcomeOf(status));
      }
      open = open.filter(({ search }) => !search.isOver);
    }
  }
}
