import { at, groupBy, median } from "../../../core/arrays.js";
import { taskKey } from "../../../core/tasks.js";
import type { Round } from "../../designer.js";
import type { Evidence } from "../../observe.js";
import type { Proposal } from "../../validator.js";
import { type Fines, finedRungs } from "./fines.js";
import { Climb, type Ladder, move, proposalFor } from "./ladder.js";
import { withLimits } from "./limits.js";

/** A deterministic policy gets more noise once this many ladders have given no lesson. */
const LADDERS_BEFORE_MORE_NOISE = 4;

const TRIES_AT_A_WALL = 50;

/** A ladder has at most this many drills, each with a sixth of a lesson's weight. */
const MOST_DRILLS = 2;
const DRILLS_A_LESSON = 6;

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
    private readonly fines: Fines | undefined,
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
      await this.putOnTrial(ladders, why);
    }
  }

  /** A policy that is sure of one wrong action wins a rung always and the next never. Only training there helps. */
  async teachWalls(): Promise<void> {
    if (!this.round.hasTrainer) return;
    for (const [ladder, rung] of this.walls)
      Object.assign(ladder, { rung, easy: rung - 1, hard: rung, isRailed: true });
    const why = "no rung lies in the band, and this is the first that the policy loses";
    await this.putOnTrial([...this.walls.keys()], why);
  }

  /** Keeps fined actions in use until the ladders come to them. */
  async drill(): Promise<void> {
    const { round, fines } = this;
    if (!round.hasTrainer) return;
    const limits = { isRailed: true, leastReward: fines?.usual };
    const drills = [...this.ladders.values()].flatMap((ladder) =>
      finedRungs(ladder.witness, fines)
        .slice(0, MOST_DRILLS)
        .map((rung) => withLimits(round, proposalFor(ladder, rung), limits)),
    );
    const why = "it drills a fined action that the win needs";
    await round.validator.putOnTrial(await Promise.all(drills), why, DRILLS_A_LESSON);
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
        successRate >= round.validator.settings.band_low
          ? top
          : Math.min(top, Math.max(1, trainedRung));
      started.push(ladder);
      return false;
    });
    await this.putOnTrial(started, "a new ladder starts where the others stand");
    return others;
  }

  /** Makes lessons of the rungs where these ladders stand, for the trainer's episodes to judge. */
  private async putOnTrial(chosen: readonly Ladder[], why: string): Promise<void> {
    const proposals = chosen.map((ladder) =>
      withLimits(this.round, proposalFor(ladder, ladder.rung ?? 1), {
        isRailed: ladder.isRailed,
        tries: ladder.isRailed ? TRIES_AT_A_WALL : undefined,
        leastReward: this.leastReward(ladder),
      }),
    );
    const judgements = await this.round.validator.putOnTrial(await Promise.all(proposals), why);
    for (const { fate, task } of judgements)
      if (fate === "unwinnable") this.ladders.delete(taskKey(task));
  }

  /** Set where the ladder's lessons lift fines, since its witness needs a fined action. */
  private leastReward({ witness }: Ladder): number | undefined {
    return finedRungs(witness, this.fines).length > 0 ? this.fines?.usual : undefined;
  }

  private async propose(climb: Climb): Promise<Proposal> {
    const leastReward = this.leastReward(climb.ladder);
    if (leastReward === undefined) return climb.proposal();
    return await withLimits(this.round, climb.proposal(), { leastReward });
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
      const judgements = await validator.validate(
        await Promise.all(climbs.map((climb) => this.propose(climb))),
      );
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
