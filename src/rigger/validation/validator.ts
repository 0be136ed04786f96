import { narrow } from "../../core/dtypes.js";
import type { Outage } from "../../core/errors.js";
import type { Json } from "../../core/json.js";
import { Random } from "../../core/random.js";
import type { Task } from "../../core/tasks.js";
import type { Settings } from "../../curriculum/definition.js";
import { areIdentical } from "../../evaluation/summary.js";
import { isWin } from "../../lanes/episode.js";
import { rollOut } from "../../lanes/play-policy.js";
import type { Rollout } from "../../lanes/rollout.js";
import type { Meter } from "../../llm/meter.js";
import type { Policy } from "../../policies/policy.js";
import { randomPolicy, withActionNoise } from "../../policies/random.js";
import { at, groupBy, range } from "../../util/arrays.js";
import { counted } from "../../util/text.js";
import { Stage } from "../../wrappers/stage.js";
import type { Wrapper } from "../../wrappers/wrapper.js";
import type { WrapperSet } from "../../wrappers/wrapper-set.js";
import type { Player } from "../player.js";
import type { Candidate, Direction } from "../report.js";
import {
  type Assessment,
  decide,
  type Entrant,
  figuresOf,
  isTaught,
  judge,
  type Status,
  type Trial,
} from "./judge.js";
import { moreRandomRollouts, moreRollouts, tallyOf } from "./protocol.js";
import { Sampler, type SamplerOptions } from "./sampler.js";

/** Wrappers to put around the curriculum's own on one task, and actions said to win under them. */
export interface Proposal extends Pick<Trial, "objection"> {
  readonly task: Task;
  readonly wrappers: readonly Wrapper[];
  /** Contracts to go around those, which leave the first observation as it is. */
  readonly limits?: readonly Wrapper[];
  readonly witness: readonly Json[];
  readonly assisted?: boolean;
  readonly direction?: Direction | undefined;
  /** The lesson draws fresh training tasks, and `task` only proves that it can be won. It holds no Stage. */
  readonly onFreshTasks?: boolean | undefined;
  /** Set for a start along a known win. */
  readonly actionsLeft?: number | undefined;
}

/** A candidate that did not get as far as validation. */
export interface Unproven {
  readonly task: Task;
  readonly set: WrapperSet;
  /** What was to go around `set`, where that is no wrapper set. */
  readonly written?: readonly Json[];
  readonly assisted?: boolean;
}

export interface ValidatorOptions extends SamplerOptions {
  readonly policy: Policy;
  readonly baseline: Policy | undefined;
  /** Its rollouts on one task would all be the same, so they get noise. */
  readonly isDeterministic: boolean;
  readonly settings: Settings;
  /** The round's, whose cap cuts an LLM policy's rollouts short. */
  readonly meter: Meter;
  /** The reason why a task may have no more assisted lessons, if there is one. */
  refuseAssistance?(task: Task, onFreshTasks: boolean | undefined): string | undefined;
}

/** Chances of a random action, from the mildest. A deterministic policy starts at the second. */
const NOISE_LEVELS = [0, 0.3, 0.6, 0.9];

/** Shorter rollouts may well be the same by chance. */
const MIN_IDENTICAL_STEPS = 4;

/** Judges proposals by their witnesses and by fresh rollouts, and keeps every assessment. */
export class Validator {
  readonly assessments: Assessment[] = [];
  /** The most noise that any candidate's rollouts have had. */
  noiseUsed = 0;
  private noiseLevel: number;
  private hasLostIdentically = false;
  private readonly sampler: Sampler;

  constructor(
    private readonly player: Player,
    private readonly options: ValidatorOptions,
  ) {
    this.noiseLevel = options.isDeterministic ? 1 : 0;
    this.sampler = new Sampler(player, options);
  }

  get settings(): Settings {
    return this.options.settings;
  }

  /** What the next candidate on a single start would get. */
  get actionNoise(): number {
    return at(NOISE_LEVELS, this.noiseLevel);
  }

  /** Makes a deterministic policy's rollouts vary more, and says whether it could. */
  raiseNoise(): boolean {
    const needsNoise = this.options.isDeterministic || this.hasLostIdentically;
    if (!needsNoise || this.noiseLevel + 1 === NOISE_LEVELS.length) return false;
    this.noiseLevel++;
    return true;
  }

  /**
   * If one Stage did not replay, any that did were lucky, and would fail the trainer's resets.
   * Rejects them all, and says why.
   */
  withdrawUnreplayable(): string | undefined {
    if (this.sampler.refusedStage === undefined) return undefined;
    const reason = "Withdrawn: another Stage of this round did not replay.";
    for (const [index, assessment] of this.assessments.entries()) {
      if (!isTaught(assessment) || assessment.set.bounds.replayed === 0) continue;
      this.assessments[index] = {
        ...assessment,
        status: "faulted",
        candidate: { ...assessment.candidate, reason },
      };
    }
    const name = this.player.lanes.description.name;
    return `${name} does not replay from its seed, so no Stage can be trusted. Run "rigline check" on it. ${this.sampler.refusedStage}`;
  }

  /** What the report is to say of rollouts that faulted, and of candidates that an outage left undecided. */
  remarksOnFaults(): string[] {
    const { faults, outage } = this.sampler;
    const [first] = faults;
    const rollouts = counted(faults.length, "validation rollout");
    return [
      ...(first ? [`${rollouts} faulted, and count as not won. ${first.cause}`] : []),
      ...(outage ? [`An outage left some candidates undecided. ${outage.message}`] : []),
    ];
  }

  get outage(): Outage | undefined {
    return this.sampler.outage;
  }

  /** The budget to blame when work is cut short. */
  get spentBudget(): string {
    return this.options.meter.spent ? "the model's budget" : "the step budget";
  }

  /** Whether no more rollouts can start under this set. */
  isSpent(set: WrapperSet): boolean {
    const { lanes, budget } = this.player;
    const oneEpisode = lanes.longestEpisode(set) + set.bounds.replayed;
    return (
      this.outage !== undefined ||
      this.options.meter.spent !== undefined ||
      budget.left < oneEpisode
    );
  }

  /** Rollouts with their paths, which count towards no assessment and replay as witnesses do. By default they are the policy's. */
  sample(task: Task, set: WrapperSet, count: number, policy?: Policy): Promise<Rollout[]> {
    const { random, signal } = this.options;
    const { lanes, budget } = this.player;
    const jobs = range(count).map(() => ({
      task,
      set,
      random: new Random(random.seed()),
      keepsSeedLuck: true,
    }));
    const actor = policy ?? withActionNoise(this.options.policy, this.actionNoise);
    return rollOut(lanes, actor, jobs, { budget, signal, keepPaths: true });
  }

  /** Rejects a candidate without the policy's rollouts. */
  refuse(
    { task, set, written, assisted }: Unproven,
    reason: string,
    status: Exclude<Status, "accepted"> = "refused",
  ): Assessment {
    const wrappers = [...set.data, ...(written ?? [])];
    const named = { wrappers, wrapperSet: written ? "" : set.hash, task: task.id };
    const candidate = { ...named, seed: narrow(task.seed), rollouts: 0, reason, assisted };
    const assessment = { status, task, set, candidate };
    this.assessments.push(assessment);
    return assessment;
  }

  giveUp(unproven: Unproven): Assessment {
    return this.refuse(unproven, this.notValidated, "undecided");
  }

  private get notValidated(): string {
    return `Not validated: ${this.spentBudget} ran out.`;
  }

  /** One assessment for each proposal, in order. */
  async validate(proposals: readonly Proposal[]): Promise<Assessment[]> {
    const trials = await this.prove(proposals);
    await this.measure(trials);
    return this.record(trials.flatMap((trial) => judge(trial, this.settings)));
  }

  /**
   * Judges the proposals as one lesson with many starts, which vary its rollouts in place of noise.
   * One whose witness fails is left out. One assessment for each proposal, in order.
   */
  async validateTogether(proposals: readonly Proposal[]): Promise<Assessment[]> {
    const trials = await this.prove(proposals);
    const proven = trials.flatMap(({ entrants, ruling }) => (ruling ? [] : entrants));
    const pooled = newTrial(proven, 0);
    if (proven.length > 0) await this.measure([pooled]);
    const shared = judge(pooled, this.settings);
    return this.record(
      trials.flatMap((trial) => (trial.ruling ? judge(trial, this.settings) : shared.splice(0, 1))),
    );
  }

  /** Checks only the witnesses, and leaves the rest to the trainer's episodes. */
  async putOnTrial(proposals: readonly Proposal[]): Promise<Assessment[]> {
    const trials = await this.prove(proposals);
    for (const trial of trials)
      trial.ruling ??= ["on_trial", "On trial: the trainer has not played it yet."];
    return trials.flatMap((trial) => judge(trial, this.settings));
  }

  /** Starts a lesson that no rollout has, to see that its Stage still replays. */
  async confirmStart({ task, set }: Pick<Assessment, "task" | "set">): Promise<void> {
    const [played] = await this.player.play([{ task, set, actions: [] }]);
    if (played?.isStageRefused) this.sampler.refusedStage ??= played.fault;
  }

  /** Whether a Stage has missed its observation in this round. */
  get doesNotReplay(): boolean {
    return this.sampler.refusedStage !== undefined;
  }

  /** Scores the baseline on lessons that were not validated. Returns what adds a candidate's score to it. */
  async scoreBaseline(lessons: readonly Assessment[]): Promise<(each: Candidate) => Candidate> {
    const trials = new Map(
      lessons.map(({ task, set, candidate }) => [
        candidate,
        newTrial([{ task, set, witness: candidate.witness }], 0),
      ]),
    );
    await this.playBaseline([...trials.values()]);
    return (candidate) => {
      const played = trials.get(candidate)?.baselineRollouts;
      if (!played) return candidate;
      return { ...candidate, baselineSuccessRate: figuresOf(tallyOf(played)).successRate };
    };
  }

  private record(assessments: Assessment[]): Assessment[] {
    this.assessments.push(...assessments);
    return assessments;
  }

  /** Replays each witness under the wrappers that its lesson would have. */
  private async prove(proposals: readonly Proposal[]): Promise<Trial[]> {
    const { base } = this.player;
    const proofs = await this.player.play(
      proposals.map(({ task, wrappers, limits = [], witness }) => ({
        task,
        set: base.with([...wrappers, ...limits]),
        actions: witness,
      })),
    );
    return proposals.map((proposal, index) => {
      const { task, wrappers, limits = [], actionsLeft } = proposal;
      const { assisted, direction, onFreshTasks } = proposal;
      const proof = proofs[index];
      const bound = proof?.won ? bindStage(wrappers, task, proof.startHash) : wrappers;
      const set = base.with([...bound, ...limits]);
      const witness = proof?.won ? proof.actions : undefined;
      const marks = { assisted, direction, onFreshTasks, actionsLeft, rewards: proof?.rewards };
      const entrant = { task, set, witness, ...marks };
      const trial = newTrial([entrant], onFreshTasks ? 0 : this.actionNoise);
      trial.objection = proposal.objection;
      const faded = assisted ? this.options.refuseAssistance?.(task, onFreshTasks) : undefined;
      const fault = proof?.fault ? ` ${proof.fault}` : "";
      if (!proof) trial.ruling = ["undecided", this.notValidated];
      else if (!witness)
        trial.ruling = ["unwinnable", `Its witness did not win on replay.${fault}`];
      else if (faded) trial.ruling = ["refused", faded];
      return trial;
    });
  }

  private async measure(trials: readonly Trial[]): Promise<void> {
    const { sampler, settings } = this;
    const { policy } = this.options;
    const giveUp = (unfinished: readonly Trial[]) => {
      for (const trial of unfinished) trial.ruling ??= ["undecided", this.notValidated];
    };
    const open = () => trials.filter(({ ruling }) => !ruling);

    for (const [noise, alike] of groupBy(open(), ({ actionNoise }) => actionNoise)) {
      const noisy = withActionNoise(policy, noise);
      giveUp(await sampler.fill("rollouts", alike, noisy, (trial) => this.moreRollouts(trial)));
      if (alike.some(({ rollouts }) => rollouts.length > 0))
        this.noiseUsed = Math.max(this.noiseUsed, noise);
    }
    this.hasLostIdentically ||= trials.some(({ rollouts }) => areIdenticalLosses(rollouts));

    const inBand = () => open().filter((trial) => decide(trial, settings)[0] === "accepted");
    for (const trial of inBand()) {
      const objection = await trial.objection?.(trial.rollouts);
      if (objection) trial.ruling = ["refused", objection];
    }
    giveUp(
      await sampler.fill("randomRollouts", inBand(), randomPolicy, ({ randomRollouts }) =>
        moreRandomRollouts(randomRollouts, settings),
      ),
    );
    await this.playBaseline(open());
  }

  private async playBaseline(trials: readonly Trial[]): Promise<void> {
    const { baseline, settings } = this.options;
    if (!baseline) return;
    await this.sampler.fill("baselineRollouts", trials, baseline, ({ baselineRollouts }) =>
      Math.max(0, settings.validation_rollouts - baselineRollouts.length),
    );
  }

  private moreRollouts({ entrants, rollouts, actionNoise }: Trial): number {
    const isExact = this.options.isDeterministic && actionNoise === 0 && !entrants[0]?.onFreshTasks;
    // Every start is played at least once, and by a deterministic policy only once.
    const unplayed = entrants.length - rollouts.length;
    if (isExact) return unplayed;
    return Math.max(unplayed, moreRollouts(tallyOf(rollouts), this.settings), 0);
  }
}

function newTrial(entrants: readonly Entrant[], actionNoise: number): Trial {
  return { entrants, actionNoise, rollouts: [], randomRollouts: [], baselineRollouts: [] };
}

function areIdenticalLosses(rollouts: readonly Rollout[]): boolean {
  const isLongLoss = (rollout: Rollout) => !isWin(rollout) && rollout.steps >= MIN_IDENTICAL_STEPS;
  return rollouts.every(isLongLoss) && areIdentical(rollouts);
}

/** Ties an outermost Stage to its task, and to the observation that its replay reached. */
export function bindStage(
  wrappers: readonly Wrapper[],
  { seed, id }: Task,
  reaches: string,
): readonly Wrapper[] {
  const last = wrappers.at(-1);
  if (!(last instanceof Stage)) return wrappers;
  return [
    ...wrappers.slice(0, -1),
    new Stage({ ...last.options, seed: narrow(seed), task: id, reaches }),
  ];
}
