import type { Task } from "../../../core/tasks.js";
import { at, median } from "../../../util/arrays.js";
import type { Round } from "../../designer.js";
import type { Fines } from "../../families/penalties.js";
import { startAlong } from "../../families/starts.js";
import type { Win } from "../../search/search.js";
import { LevelSearch } from "../../validation/level-search.js";
import type { Fate } from "../../validation/validator.js";

/** A deterministic policy gets more noise once this many wins have given no lesson. */
const WINS_BEFORE_MORE_NOISE = 4;

const MAX_TRIES = 10;

/** A witness that fails from far back may only be longer than a Contract's budget. */
const OUTCOMES: Partial<Record<Fate, "easy" | "hard">> = {
  trivial: "easy",
  impossible: "hard",
  unwinnable: "hard",
};

export interface Climb {
  readonly win: Win;
  /** The policy wins the task now and then with no help. */
  readonly isWonUnaided: boolean;
}

/** Finds, by validation rollouts, the start along each win that lies in the band. */
export class Climber {
  private readonly climbed: Climb[] = [];
  private readonly acceptedLevels: number[] = [];

  constructor(
    private readonly round: Round,
    private readonly fines: Fines | undefined,
    /** Hears of a win that has stopped replaying. */
    private readonly onBroken: (task: Task) => void,
  ) {}

  async climb(climbs: readonly Climb[]): Promise<void> {
    await this.climbTogether(climbs);
    this.climbed.push(...climbs);
    if (this.climbed.length >= WINS_BEFORE_MORE_NOISE) await this.retryWithMoreNoise();
  }

  async retryWithMoreNoise(): Promise<void> {
    const { climbed, acceptedLevels, round } = this;
    while (climbed.length > 0 && acceptedLevels.length === 0 && round.validator.raiseNoise())
      await this.climbTogether(climbed);
  }

  private async climbTogether(climbs: readonly Climb[]): Promise<void> {
    const { round, acceptedLevels } = this;
    let open = climbs.map(({ win, isWonUnaided }) => {
      const { length } = win.actions;
      const guess = median(acceptedLevels) ?? Math.round(round.standingOn(win.task).frontier);
      return { win, search: new LevelSearch(length, (isWonUnaided ? length : guess) - 1) };
    });
    for (let tries = 0; tries < MAX_TRIES && open.length > 0; tries++) {
      const proposals = open.map(({ win, search }) =>
        startAlong(round, win, search.level + 1, this.fines),
      );
      const judgements = await round.validator.validate(await Promise.all(proposals));
      for (const [index, { fate, task, actionsLeft = 0 }] of judgements.entries()) {
        if (fate === "accepted") acceptedLevels.push(actionsLeft);
        if (fate === "faulted" || (fate === "unwinnable" && actionsLeft === 1)) this.onBroken(task);
        at(open, index).search.learn(OUTCOMES[fate] ?? "stop");
      }
      open = open.filter(({ search }) => !search.isOver);
    }
  }
}
