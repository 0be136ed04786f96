import { at } from "../../../core/arrays.js";
import { taskKey } from "../../../core/tasks.js";
import type { Round } from "../../designer.js";
import type { Evidence } from "../../observe.js";
import { Climb, type Ladder } from "./ladder.js";

/** A deterministic policy gets more noise once this many ladders have given no lesson. */
const LADDERS_BEFORE_MORE_NOISE = 4;

/** Runs one round's climbs through the validator. */
export class Climber {
  private readonly climbed: Evidence[] = [];
  private readonly acceptedRungs: number[] = [];

  constructor(
    private readonly round: Pick<Round, "validator" | "lastLesson">,
    /** By task. A ladder that stops replaying is removed. */
    private readonly ladders: Map<string, Ladder>,
  ) {}

  async climb(tasks: readonly Evidence[]): Promise<void> {
    await this.climbTogether(tasks);
    this.climbed.push(...tasks);
    if (this.climbed.length >= LADDERS_BEFORE_MORE_NOISE) await this.insist();
  }

  /** While nothing has been accepted, climbs everything again with more noise. */
  async insist(): Promise<void> {
    while (
      this.climbed.length > 0 &&
      this.acceptedRungs.length === 0 &&
      this.round.validator.raiseNoise()
    ) {
      await this.climbTogether(this.climbed);
    }
  }

  private async climbTogether(tasks: readonly Evidence[]): Promise<void> {
    const { ladders, acceptedRungs } = this;
    const { validator, lastLesson } = this.round;
    const usualRung = acceptedRungs.toSorted((a, b) => a - b)[acceptedRungs.length >> 1];
    let climbs = tasks.flatMap(({ task, successRate }) => {
      const ladder = ladders.get(taskKey(task));
      const winsUnaided = successRate >= validator.settings.band_low;
      if (!ladder) return [];
      return [new Climb(ladder, winsUnaided ? ladder.witness.length : usualRung, lastLesson(task))];
    });
    while (climbs.length > 0) {
      const judgements = await validator.validate(climbs.map((climb) => climb.proposal()));
      for (const [index, { fate, task }] of judgements.entries()) {
        const climb = at(climbs, index);
        if (fate === "accepted") acceptedRungs.push(climb.rung ?? 0);
        // The environment has changed if even the last step of a witness does not win.
        if (fate === "faulted" || (fate === "unwinnable" && climb.rung === 1))
          ladders.delete(taskKey(task));
        climb.learn(fate);
      }
      climbs = climbs.filter(({ rung }) => rung !== undefined);
    }
  }
}
