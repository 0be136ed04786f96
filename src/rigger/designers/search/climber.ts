import { at, groupBy } from "../../../core/arrays.js";
import { taskKey } from "../../../core/tasks.js";
import type { Round } from "../../designer.js";
import type { Evidence } from "../../observe.js";
import { Climb, type Ladder } from "./ladder.js";
import { move, putOnTrial } from "./trial.js";

/** A deterministic policy gets more noise once this many ladders have given no lesson. */
const LADDERS_BEFORE_MORE_NOISE = 4;

/** Runs one round's climbs through the validator. */
export class Climber {
  private readonly climbed: Evidence[] = [];
  private readonly acceptedRungs: number[] = [];
  /** Ladders with no rung in the band, and the rung at which each stops the policy. */
  private readonly walls = new Map<Ladder, number>();
  private readonly trainedRung: number | undefined;

  constructor(
    private readonly round: Round,
    /** By task. A ladder that stops replaying is removed. */
    private readonly ladders: Map<string, Ladder>,
  ) {
    const rungs = [...ladders.values()].flatMap(({ rung }) => rung ?? []);
    this.trainedRung = round.hasTrainer ? median(rungs) : undefined;
  }

  async climb(observed: readonly Evidence[]): Promise<void> {
    const tasks = await this.startNewLadders(observed);
    await this.climbTogether(tasks);
    this.climbed.push(...tasks);
    if (this.climbed.length >= LADDERS_BEFORE_MORE_NOISE) await this.insist();
  }

  /** Puts a new rung on trial in place of each that the trainer wins too often or too seldom. */
  async follow(): Promise<void> {
    for (const [place, moved] of groupBy(this.round.outgrown, ({ place }) => place)) {
      const ladders = moved.flatMap((outgrown) => {
        const ladder = this.ladders.get(taskKey(outgrown.task));
        if (ladder) move(ladder, outgrown);
        return ladder ?? [];
      });
      const why = `the trainer won the last lesson too ${place === "trivial" ? "often" : "seldom"}`;
      await putOnTrial(this.round, this.ladders, ladders, why);
    }
  }

  /** A policy that is sure of one wrong action wins a rung always and the next never. Only training there helps. */
  async teachWalls(): Promise<void> {
    if (!this.round.hasTrainer) return;
    for (const [ladder, rung] of this.walls)
      Object.assign(ladder, { rung, easy: rung - 1, hard: rung, isRailed: true });
    const why = "no rung lies in the band, and this is the first that the policy loses";
    await putOnTrial(this.round, this.ladders, [...this.walls.keys()], why);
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

  /** Puts new ladders on trial where the trainer stands on the others, if it does. Returns the other tasks. */
  private async startNewLadders(tasks: readonly Evidence[]): Promise<readonly Evidence[]> {
    const { trainedRung, ladders, round } = this;
    if (trainedRung === undefined) return tasks;
    const started: Ladder[] = [];
    const others = tasks.filter(({ task, successRate }) => {
      const ladder = ladders.get(taskKey(task));
      if (!ladder || ladder.rung !== undefined) return true;
      const top = ladder.witness.length;
      ladder.rung =
        successRate >= round.validator.settings.band_low ? top : Math.min(top, trainedRung);
      started.push(ladder);
      return false;
    });
    await putOnTrial(round, ladders, started, "a new ladder starts where the others stand");
    return others;
  }

  private async climbTogether(tasks: readonly Evidence[]): Promise<void> {
    const { ladders, acceptedRungs } = this;
    const { validator, lastLesson } = this.round;
    const usualRung = median(acceptedRungs);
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
        if (climb.wall === undefined) this.walls.delete(climb.ladder);
        else this.walls.set(climb.ladder, climb.wall);
      }
      climbs = climbs.filter(({ rung }) => rung !== undefined);
    }
  }
}

function median(rungs: readonly number[]): number | undefined {
  return rungs.toSorted((a, b) => a - b)[rungs.length >> 1];
}
