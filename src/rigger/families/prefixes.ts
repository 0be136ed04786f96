// Lessons that give the first part of a solution, as in QuestA (Li et al., 2025). The prefixes on fresh
// tasks are a group in the table, with a row for each tenth, and the scheduler weighs them like any
// other rows. A prefix is part of a known solution, so it needs no witness.

import { narrow } from "../../core/dtypes.js";
import { Random } from "../../core/random.js";
import { prefixOf, SHARE_STEPS } from "../../core/solution.js";
import type { Task } from "../../core/tasks.js";
import type { Curriculum } from "../../curriculum/curriculum.js";
import type { SchedulerSettings } from "../../curriculum/scheduler-settings.js";
import { planFor } from "../../lanes/episode.js";
import type { Lanes } from "../../lanes/lanes.js";
import type { Rollout } from "../../lanes/rollout.js";
import { at, groupBy, range, sum } from "../../util/arrays.js";
import { counted, percent } from "../../util/text.js";
import { givePrefix } from "../../wrappers/config/builders.js";
import { compileWrappers } from "../../wrappers/config/compile.js";
import { type PrefixOptions, takesPrefixes } from "../../wrappers/hooks/prefix.js";
import type { WrapperSet } from "../../wrappers/wrapper-set.js";
import { Frontier } from "../scheduler/frontier.js";
import { QuestionTable } from "../scheduler/question-table.js";
import { levelWith } from "../scheduler/question-weights.js";
import { type Counts, type Group, type Row, rowAt, totalOf } from "../scheduler/table.js";
import type { Taught } from "../scheduler/taught.js";
import type { RiggerState } from "../state.js";
import { type Assessment, figuresOf } from "../validation/judge.js";
import { isClear, placeInBand, type Tally } from "../validation/protocol.js";
import type { ParameterLessons } from "./parameters.js";
import { byWeight, type Choice, Questions } from "./questions.js";

const PREFIX_STREAM = 32;
const NOT_PLAYED: Tally = { wins: 0, count: 0 };

export interface PrefixInputs {
  readonly state: RiggerState;
  readonly parameters: ParameterLessons | undefined;
  readonly lanes: Lanes;
  /** The round's own rollouts on the plain task. */
  readonly rollouts: readonly Rollout[];
}

export class PrefixLessons {
  /** A candidate for each row that may be taught. */
  readonly assessments: [Row, Assessment][] = [];
  private readonly settings: SchedulerSettings;
  private readonly questions: Questions;
  private readonly random: Random;
  /** The sets that a prefix may go round, by hash: the plain one, and those at easier parameters. */
  private readonly unaidedSets: Map<string, WrapperSet>;
  /** For each length, in tenths, the set at the targets. The first has no prefix. */
  private readonly targetSets: WrapperSet[];
  private readonly targetPool: Group;
  private forgetLog = () => {};

  private constructor(
    private readonly curriculum: Curriculum,
    private readonly inputs: PrefixInputs,
    table: QuestionTable,
  ) {
    const { base, definition, epoch, target } = curriculum;
    const { settings } = inputs.state;
    this.settings = takesPrefixes(target.description) ? settings : { ...settings, prefixes: 0 };
    this.questions = new Questions(curriculum, table, this.settings);
    this.random = new Random(definition.seed, PREFIX_STREAM, epoch.number);
    const sets = [base, ...(inputs.parameters?.sets.values() ?? [])];
    this.unaidedSets = new Map(sets.map((set) => [set.hash, set]));
    this.targetSets = [base];
    this.targetPool = this.poolOn(base, totalOf(inputs.state.table.plain.rows));
  }

  /** Brings the rows up to date, if the environment gives solutions or answers, or a trainer draws from it. */
  static async prepare(curriculum: Curriculum, inputs: PrefixInputs) {
    const applies =
      QuestionTable.exists(curriculum) ||
      inputs.state.journal.entries.some(({ help }) => help) ||
      inputs.rollouts.some(({ cuts }) => cuts);
    if (!applies) return undefined;
    const lessons = new PrefixLessons(curriculum, inputs, await QuestionTable.load(curriculum));
    await lessons.update();
    return lessons;
  }

  private async update(): Promise<void> {
    const { curriculum, questions, targetPool } = this;
    const { state, parameters, rollouts } = this.inputs;
    await this.offerWinsOnLanes();
    const { tallies, replies, forget } = curriculum.journal.questions.read();
    this.forgetLog = forget;
    await questions.read(tallies, replies, this.unaidedSets);
    questions.table.hasSolutions ||= rollouts.some(({ cuts }) => cuts);
    const pools = [targetPool];
    if (questions.table.hasSolutions && this.settings.prefixes) {
      const { band_low, band_high } = curriculum.settings;
      const { wins, count } = state.table.plainTally;
      this.targetSets.push(
        ...(await this.offer(targetPool, curriculum.base, wins <= band_high * count)),
      );
      // Where the next values of the parameters are hardly ever won, a prefix may bridge the gap.
      const [row, set] = parameters?.next ?? [];
      if (
        row &&
        set &&
        row.counts.episodes >= 1 &&
        row.counts.wins < band_low * row.counts.episodes
      ) {
        const pool = this.poolOn(set, row.counts);
        pools.push(pool);
        await this.offer(pool, set, true);
      }
    }
    state.table.drop(
      (group) =>
        group.family === "prefix" && !pools.includes(group) && totalOf(group.rows).episodes < 1,
    );
  }

  /** The episodes with no prefix are evidence about the hard end of the group. */
  private poolOn(set: WrapperSet, unaided: Counts): Group {
    const pool = this.inputs.state.table.poolOf("prefix", `prefix ${set.hash}`);
    rowAt(pool, levelWith(0)).counts = { ...unaided };
    return pool;
  }

  /** Gives the pool a row for each length of prefix, and returns their sets, shortest first. */
  private async offer(pool: Group, unaided: WrapperSet, isNeeded: boolean): Promise<WrapperSet[]> {
    const sets: WrapperSet[] = [];
    for (const parts of range(SHARE_STEPS).map((index) => index + 1)) {
      const set = await this.withPrefix(unaided, { share: parts / SHARE_STEPS });
      const row = rowAt(pool, levelWith(parts));
      row.lessons = [{ wrapperSet: set.hash, seed: 0n }];
      sets.push(set);
      const tally = this.inputs.state.table.tallyOn(row);
      if (isNeeded) this.assessments.push([row, this.assess(set, parts, tally)]);
    }
    return sets;
  }

  /** Lanes keep a win's actions but not the task's answer, which a reset gives again. */
  private async offerWinsOnLanes(): Promise<void> {
    const { base, journal } = this.curriculum;
    const { lanes, state } = this.inputs;
    for (const { task, actions } of state.journal.wins) {
      const [reply] = actions;
      if (actions.length > 1 || typeof reply !== "string") continue;
      await lanes.start([0], [planFor(task, base)]);
      const solution = lanes.frame.faults[0] ? undefined : lanes.frame.solutions[0];
      if (solution) await journal.questions.offerReply(task, base.hash, reply, solution);
    }
  }

  /**
   * Moves weight from the lessons on fresh tasks at the targets to the questions that have been
   * played. The plain task keeps its floor, and has whatever weight the result leaves.
   */
  async byQuestion(taught: readonly Taught[]): Promise<Taught[]> {
    const { targetSets, settings, unaidedSets, random } = this;
    const centre = new Frontier(this.targetPool, settings, 0).mean;
    const { fresh, choices } = await this.questions.choose(centre, unaidedSets, random);
    const weightOf = (some: readonly { weight: number }[]) => sum(some.map(({ weight }) => weight));
    const others = taught.filter(({ set }) => !targetSets.includes(set));
    const toShare = Math.max(0, 1 - weightOf(others) - settings.plain_floor);
    const scaled = choices.map((each) => ({ ...each, weight: each.weight * toShare }));
    const isOwn = ({ question, parts, unaidedSet }: Choice) =>
      (question.win !== undefined && parts > 0) || unaidedSet !== this.curriculum.base.hash;
    const byParts = groupBy(scaled, (each) => (isOwn(each) ? undefined : each.parts));
    const shared = targetSets.map((set, parts): Taught => {
      const pooled = taught.find((each) => each.set === set);
      const onFresh = pooled ? [{ tasks: undefined, weight: pooled.weight * fresh }] : [];
      const portions = [...onFresh, ...byWeight(byParts.get(parts) ?? [])].filter(
        ({ weight }) => weight > 0,
      );
      const assessment = pooled ?? this.assess(set, parts, NOT_PLAYED);
      return { ...assessment, portions, weight: weightOf(portions) };
    });
    const own: Taught[] = [];
    for (const choice of scaled.filter(isOwn)) own.push(await this.onOwnWin(choice));
    return [...others, ...shared, ...own].filter(({ weight }) => weight > 0);
  }

  /** Only the prefix goes into the set, so no lesson shows the rest of the reply. */
  private async onOwnWin({ task, unaidedSet, parts, weight, question }: Choice): Promise<Taught> {
    const unaided = this.unaidedSets.get(unaidedSet) as WrapperSet;
    const share = parts / SHARE_STEPS;
    const options = {
      share,
      text: prefixOf(question.win, share),
      seed: narrow(task.seed),
      task: task.id,
    };
    const set = parts > 0 ? await this.withPrefix(unaided, options) : unaided;
    return { ...this.assess(set, parts, NOT_PLAYED, task), weight };
  }

  private async withPrefix(unaided: WrapperSet, options: PrefixOptions): Promise<WrapperSet> {
    const { wrappers } = await compileWrappers([givePrefix(options)], this.curriculum.target);
    return unaided.with([at(wrappers, 0)]);
  }

  /** `own` is the task, where the solution is the policy's own winning reply. */
  private assess(set: WrapperSet, parts: number, tally: Tally, own?: Task): Assessment {
    const { curriculum } = this;
    const isAccepted =
      isClear(tally, curriculum.settings) && placeInBand(tally, curriculum.settings) === "accepted";
    const help =
      parts === 0
        ? "with no prefix, on the questions whose outcome is least certain"
        : `with ${percent(parts / SHARE_STEPS)} of ${own ? "a reply that won" : "the solution"} given`;
    const record =
      tally.count === 0
        ? ""
        : `: the trainer won ${tally.wins} of ${counted(tally.count, "episode")}`;
    const task = own ?? curriculum.drawTask({ set }, this.random);
    const candidate = {
      wrappers: set.data,
      wrapperSet: set.hash,
      task: task.id,
      seed: narrow(task.seed),
      ...figuresOf(tally),
      reason: `${isAccepted ? "Accepted" : "On trial"} ${help}${record}.`,
      direction: parts > 0 ? ("easier" as const) : undefined,
      onFreshTasks: own ? undefined : true,
    };
    return { status: isAccepted ? "accepted" : "on_trial", task, set, candidate };
  }

  /** What the next epoch is to store, and a function to call once it has. */
  save() {
    const { table } = this.questions;
    const memory = table.memory();
    const keep = () => {
      table.keep(memory);
      this.forgetLog();
    };
    return { memory, keep };
  }
}
