// Lessons at easier values of the environment's parameters. They are one group in the table, with a
// row for each position on the curriculum's path, and the scheduler weighs them like any other rows.
// They draw fresh tasks and replay nothing, so they need no witness.

import { narrow } from "../../core/dtypes.js";
import { asOutage, Outage } from "../../core/errors.js";
import { Random } from "../../core/random.js";
import type { Curriculum } from "../../curriculum/curriculum.js";
import { refusalOf, setAt } from "../../curriculum/parameter-sets.js";
import type { ParameterPath } from "../../curriculum/parameters.js";
import type { SchedulerSettings } from "../../curriculum/scheduler-settings.js";
import { rollOut } from "../../lanes/play-policy.js";
import type { Policy } from "../../policies/policy.js";
import { at, range, sum } from "../../util/arrays.js";
import { counted } from "../../util/text.js";
import type { ParameterValues } from "../../wrappers/parameters.js";
import type { WrapperSet } from "../../wrappers/wrapper-set.js";
import { noteIgnoredParameters } from "../observation/ignored-parameters.js";
import type { Player } from "../player.js";
import { Frontier } from "../scheduler/frontier.js";
import type { LessonTable } from "../scheduler/lesson-table.js";
import type { Share } from "../scheduler/scheduler.js";
import { type Group, type Row, rowAt, totalOf } from "../scheduler/table.js";
import { type Assessment, figuresOf } from "../validation/judge.js";
import { isClear, placeInBand, type Tally, tallyOf } from "../validation/protocol.js";
import { reviewFloors } from "./level-review.js";
import { cliffOf } from "./starts.js";

/** The whole path counts as this many e-folds of difficulty on the scheduler's logistic curve. */
const PATH_LENGTH = 3;

/** Keeps a real discontinuity from being halved for ever. */
const MIN_POSITION_GAP = 1 / 128;
const MAX_ROWS = 64;

/** Of the steps that the round has left. */
const PROBE_SHARE = 0.5;

/** A row is mastered once the frontier has been this far beyond it, in e-folds. */
const MASTERY_MARGIN = 0.35;

/** A row that is won less often than this, or lost less often, has little to teach. */
const MIN_TEACHING_RATE = 0.05;

const PARAMETER_STREAM = 31;

export interface ParameterInputs {
  readonly table: LessonTable;
  readonly settings: SchedulerSettings;
  readonly player: Player;
  /** Given only if the trainer's episodes cannot show where the policy stands. */
  readonly probeWith: Policy | undefined;
  readonly hasTrainer: boolean;
  note(text: string): void;
}

export class ParameterLessons {
  private readonly group: Group;
  /** The set of every row but the last, which stands for the plain task. */
  readonly sets = new Map<Row, WrapperSet>();
  private readonly probed = new Map<Row, Tally>();
  private readonly random: Random;

  private constructor(
    private readonly curriculum: Curriculum,
    private readonly path: ParameterPath,
    private readonly inputs: ParameterInputs,
  ) {
    this.group = inputs.table.poolOf("parameters");
    this.random = new Random(curriculum.definition.seed, PARAMETER_STREAM, curriculum.epoch.number);
  }

  /** Brings the rows up to date, if the curriculum has parameters. */
  static async prepare(curriculum: Curriculum, inputs: ParameterInputs) {
    const { parameters: path } = curriculum;
    if (!path) return undefined;
    const lessons = new ParameterLessons(curriculum, path, inputs);
    await lessons.update();
    return lessons;
  }

  private async update(): Promise<void> {
    const { group, path, curriculum, inputs } = this;
    const isNew = group.rows.length === 0;
    if (isNew) for (const position of path.positions) rowAt(group, levelAt(position));
    // The plain task's episodes are evidence about the end of the path.
    at(group.rows, group.rows.length - 1).counts = totalOf(inputs.table.plain.rows);
    await this.splitCliff();
    for (const row of group.rows.slice(0, -1)) {
      const set = await this.setAt(positionOf(row.level));
      this.sets.set(row, set);
      row.lessons = [{ wrapperSet: set.hash, seed: 0n }];
    }
    if (isNew)
      await noteIgnoredParameters(curriculum, path, inputs.player, this.random, inputs.note);
    if (inputs.probeWith) await this.probe(inputs.probeWith);
    const { next } = this;
    if (next && this.areTeaching && curriculum.settings.designer === "search")
      inputs.note(
        `The parameters have come as far as ${next[1].parameters}. Search waits while they advance.`,
      );
  }

  /** The easiest row that the policy is expected to lose more often than it wins. */
  get next(): [Row, WrapperSet] | undefined {
    const { mean } = this.frontier;
    return [...this.sets].find(([{ level }]) => Math.log(level) >= mean);
  }

  private get frontier(): Frontier {
    return new Frontier(this.group, this.inputs.settings, 0);
  }

  private setAt(position: number): Promise<WrapperSet> {
    const { base, target } = this.curriculum;
    return setAt(base, this.path.valuesAt(position), target);
  }

  /** Adds a row between one that is mostly won and a neighbour that never is. */
  private async splitCliff(): Promise<void> {
    const { group, path, curriculum, inputs } = this;
    const cliff = cliffOf(group);
    if (!cliff?.won || group.rows.length >= MAX_ROWS) return;
    if ((rateOn(rowAt(group, cliff.won)) ?? 0) < 0.5) return;
    const ends = [positionOf(cliff.won), positionOf(cliff.lost)] as const;
    const middle = (ends[0] + ends[1]) / 2;
    const isNew = ends.every((end) => path.keyAt(end) !== path.keyAt(middle));
    if (!isNew || middle - ends[0] < MIN_POSITION_GAP) return;
    // Only the first positions were checked when the curriculum was made.
    const refusal = await this.setAt(middle).then(
      ({ parameters }) => refusalOf(curriculum, inputs.player.lanes, parameters as ParameterValues),
      (error: Error) => error.message,
    );
    if (refusal) inputs.note(`No lesson was added between two values. ${refusal}`);
    else rowAt(group, levelAt(middle));
  }

  /** Finds the first row that the policy mostly loses. It starts at the easy end, where episodes are cheap. */
  private async probe(policy: Policy): Promise<void> {
    const { curriculum, random, group } = this;
    const { player, table, note } = this.inputs;
    const { lanes, signal } = player;
    const budget = player.budget.part(player.budget.left * PROBE_SHARE);
    const rows = [...this.sets];
    for (let [won, lost] = [-1, rows.length]; lost - won > 1; ) {
      const index = Math.min(2 * won + 2, (won + lost) >> 1);
      const [row, set] = at(rows, index);
      const jobs = range(curriculum.settings.validation_rollouts).map(() => ({
        task: curriculum.drawTask({ set }, random),
        set,
        random: new Random(random.seed()),
      }));
      const rollouts = await rollOut(lanes, policy, jobs, { budget, signal }).catch(asOutage);
      if (rollouts instanceof Outage) return note(rollouts.message);
      if (rollouts.length === 0) return;
      table.readRollouts(group, row.level, rollouts);
      const tally = tallyOf(rollouts);
      this.probed.set(row, tally);
      if (2 * tally.wins > tally.count) won = index;
      else lost = index;
    }
  }

  /** Whether search should wait, since these lessons are getting the policy further. */
  get areTeaching(): boolean {
    const { settings, hasTrainer } = this.inputs;
    const rates = [...this.sets.keys()].flatMap((row) => rateOn(row) ?? []);
    if (!hasTrainer) return rates.some((rate) => rate > 0);
    const isUncertain = (rate: number) => Math.min(rate, 1 - rate) >= MIN_TEACHING_RATE;
    return this.group.idleEpochs < settings.patience / (rates.some(isUncertain) ? 1 : 3);
  }

  /** A candidate for each row, with the figures of this round's rollouts or else of the trainer. */
  get assessments(): [Row, Assessment][] {
    const { curriculum, random } = this;
    const { settings, epoch } = curriculum;
    const inForce = new Set(epoch.lessons.map(({ set }) => set.hash));
    return [...this.sets].map(([row, set]) => {
      const probed = this.probed.get(row);
      const tally = probed ?? this.inputs.table.tallyOn(row);
      const isMeasured = probed !== undefined || isClear(tally, settings);
      const isAccepted = isMeasured && placeInBand(tally, settings) === "accepted";
      const record =
        tally.count === 0
          ? "it has not been played since the last round"
          : `the ${probed ? "policy" : "trainer"} won ${tally.wins} of ${counted(tally.count, "episode")}`;
      const task = curriculum.drawTask({ set }, random);
      const candidate = {
        wrappers: set.data,
        wrapperSet: set.hash,
        task: task.id,
        seed: narrow(task.seed),
        ...figuresOf(tally),
        reason: `${isAccepted ? "Accepted" : "On trial"} at ${set.parameters}: ${record}.`,
        direction: "easier" as const,
        onFreshTasks: true,
        kept: (!probed && inForce.has(set.hash)) || undefined,
      };
      return [row, { status: isAccepted ? "accepted" : "on_trial", task, set, candidate }];
    });
  }

  /**
   * Gives the mastered rows a floor, since a row that is never played could be forgotten unseen.
   * The floor rises with their losses. `shares` are the scheduler's, with the plain row first.
   */
  withReview(shares: readonly Share[]): readonly Share[] {
    const { group } = this;
    const { review, plain_floor } = this.inputs.settings;
    const reached = Math.max(group.best ?? -Infinity, this.frontier.mean);
    const mastered = [...this.sets.keys()].filter(
      ({ level }) => Math.log(level) + MASTERY_MARGIN <= reached,
    );
    const { plainScore } = this.inputs.table;
    const reviewed = reviewFloors([...this.sets.keys()], mastered, plainScore, review);
    const floors = reviewed.map(([, floor]) => floor);
    const total = Math.min(sum(floors), 1 - plain_floor);
    if (total === 0) return shares;
    // It comes out of what each row has above its own floor.
    const kept = 1 - total / (1 - plain_floor);
    const byRow = new Map(
      shares.map((each, index) => {
        const floor = index === 0 ? plain_floor : 0;
        return [each.row, { ...each, share: floor + kept * (each.share - floor) }];
      }),
    );
    for (const [index, [row]] of reviewed.entries()) {
      const share = (byRow.get(row)?.share ?? 0) + (total * at(floors, index)) / sum(floors);
      byRow.set(row, { group, row, share });
    }
    return [...byRow.values()];
  }

  /** The steps of one of a row's episodes. The nearest row that has been played counts as one more. */
  costOf(row: Row): number {
    const distance = ({ level }: Row) => Math.abs(Math.log(level / row.level));
    const [nearest] = this.group.rows
      .filter(({ counts }) => counts.episodes >= 1)
      .sort((a, b) => distance(a) - distance(b));
    const guess = nearest
      ? nearest.counts.steps / nearest.counts.episodes
      : this.inputs.player.lanes.longestEpisode(this.sets.get(row) as WrapperSet);
    return Math.max(1, (row.counts.steps + guess) / (row.counts.episodes + 1));
  }
}

function levelAt(position: number): number {
  return Math.exp(PATH_LENGTH * position);
}

/** It is rounded, so that a stored level gives back exactly the position that it came from. */
function positionOf(level: number): number {
  return Math.round((2 ** 20 * Math.log(level)) / PATH_LENGTH) / 2 ** 20;
}

function rateOn({ counts: { score, episodes } }: Row): number | undefined {
  return episodes >= 1 ? score / episodes : undefined;
}
