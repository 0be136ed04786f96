import { within } from "../core/deadlines.js";
import { throwIfCancelled } from "../core/errors.js";
import { stringifyJson } from "../core/json.js";
import type { Curriculum } from "../curriculum/curriculum.js";
import { Budget } from "../lanes/budget.js";
import type { Lanes } from "../lanes/lanes.js";
import { rollOut } from "../lanes/play-policy.js";
import type { Rollout, RolloutJob, RolloutOptions } from "../lanes/rollout.js";
import type { Policy, PolicyRecipe } from "../policies/policy.js";
import { allFinished, at, sum } from "../util/arrays.js";
import type * as pb from "../wire/generated/messages.js";
import type { Member } from "./member.js";
import { decodeRollout } from "./messages.js";
import { type ClusterOptions, SILENT_BEATS } from "./timing.js";

/** One job is not worth a message, a model's transfer and a set of environments. */
const MIN_SHARE = 2;

/** A follower that still answers may take this many times as long as the lead, plus the timeout for silence. */
const MAX_SLOWDOWN = 10;

/** One round's rollouts, dealt out to the followers. Who plays a job changes nothing in its result. */
export class SharedRound {
  /** Followers that have not failed in this round, and the models that each has been sent. */
  private readonly helpers = new Map<Member, Set<number>>();
  private readonly asked = new Set<Member>();
  private readonly models: Uint8Array[] = [];
  private stopWaiting = () => {};
  private readonly ended = new Promise<undefined>((resolve) => {
    this.stopWaiting = () => resolve(undefined);
  });

  constructor(
    private readonly number: number,
    private readonly curriculum: Curriculum,
    members: readonly Member[],
    private readonly options: ClusterOptions,
  ) {
    // A large cluster has more followers than shares, so rounds start at different ones.
    const first = number % Math.max(1, members.length);
    for (const member of [...members.slice(first), ...members.slice(0, first)])
      this.helpers.set(member, new Set());
  }

  /**
   * As `rollOut`, it starts a job only if the budget covers its longest episode once the jobs before
   * it are paid for. So it plays the same jobs, at the same cost.
   */
  readonly rollOut: typeof rollOut = async (lanes, policy, jobs, options = {}) => {
    const { budget = new Budget(), ...rest } = options;
    const { recipe } = policy;
    // An episode with no step limit draws on the budget as it goes, and the budget is here.
    const needsBudget = jobs.some(({ set }) => !lanes.hasStepLimit(set));
    // What a Stage costs depends on the snapshots, which are here too.
    const needsSnapshots = lanes.mayRestore && jobs.some(({ set }) => set.bounds.replayed > 1);
    if (!recipe || policy.won || needsBudget || needsSnapshots || this.helpers.size === 0)
      return rollOut(lanes, policy, jobs, options);
    const rollouts: Rollout[] = [];
    for (;;) {
      const wave: RolloutJob[] = [];
      let reserved = 0;
      for (const job of jobs.slice(rollouts.length)) {
        const most = lanes.longestEpisode(job.set) + job.set.bounds.replayed;
        if (!budget.reserve(most)) break;
        reserved += most;
        wave.push(job);
      }
      if (wave.length === 0) return rollouts;
      const played = await this.play(lanes, policy, recipe, wave, rest);
      budget.settle(reserved, sum(played.map(({ steps, replayed }) => steps + replayed)));
      for (const rollout of played) rollouts.push(rollout);
    }
  };

  end(): void {
    for (const member of [...this.helpers.keys()]) this.release(member);
    this.stopWaiting();
  }

  private async play(
    lanes: Lanes,
    policy: Policy,
    recipe: PolicyRecipe,
    jobs: readonly RolloutJob[],
    options: RolloutOptions,
  ): Promise<Rollout[]> {
    const results = new Map<RolloutJob, Rollout>();
    const playHere = async (some: readonly RolloutJob[]) => {
      const rollouts = await rollOut(lanes, policy, some, options);
      for (const [index, job] of some.entries()) results.set(job, at(rollouts, index));
    };
    const room = Math.max(0, Math.floor(jobs.length / MIN_SHARE) - 1);
    const members = [...this.helpers.keys()].slice(0, room);
    const shareOf = (place: number) =>
      jobs.filter((_, index) => index % (members.length + 1) === place);
    const shares = members.map((member, place) => {
      const share = shareOf(place + 1);
      const message = this.encode(member, recipe, share, options.keepPaths);
      return { member, share, answer: member.ask({ share: message }) };
    });

    const started = performance.now();
    await playHere(shareOf(0));
    const patience =
      SILENT_BEATS * this.options.beatMs + MAX_SLOWDOWN * (performance.now() - started);
    await allFinished(
      shares.map(async ({ member, share, answer }) => {
        const said = await within(patience, Promise.race([answer, this.ended]));
        throwIfCancelled(options.signal);
        if (said?.rollouts.length !== share.length) {
          member.note(
            "rounds",
            `It played no rollouts. ${said?.problem ?? "It did not answer in time."}`,
          );
          return this.release(member);
        }
        member.note("rounds", "");
        for (const [index, job] of share.entries()) {
          const rollout = decodeRollout(at(said.rollouts, index), job.task);
          // A fault may be that machine's own, as when it is shutting down.
          if (rollout.fault) continue;
          results.set(job, rollout);
          member.tally.rollouts++;
        }
      }),
    );
    await playHere(jobs.filter((job) => !results.has(job)));
    return jobs.map((job) => results.get(job) as Rollout);
  }

  private encode(
    member: Member,
    { onnx, deterministic, actionNoises }: PolicyRecipe,
    jobs: readonly RolloutJob[],
    keepPaths = false,
  ): pb.RolloutShare {
    if (onnx && !this.models.includes(onnx)) this.models.push(onnx);
    const model = onnx ? this.models.indexOf(onnx) + 1 : 0;
    const sent = this.helpers.get(member);
    const isNew = !sent?.has(model);
    sent?.add(model);
    this.asked.add(member);
    const sets = [...new Set(jobs.map(({ set }) => set))];
    return {
      round: this.number,
      curriculum: this.curriculum.name,
      policy: {
        model,
        onnx: isNew ? onnx : undefined,
        deterministic,
        actionNoises: [...actionNoises],
      },
      wrapperSetsJson: sets.map((set) => stringifyJson(set.data)),
      jobs: jobs.map(({ task, set, random }) => ({
        wrapperSet: sets.indexOf(set),
        seed: String(task.seed),
        task: task.id,
        random: random.state,
      })),
      keepPaths,
    };
  }

  private release(member: Member): void {
    this.helpers.delete(member);
    if (this.asked.delete(member)) member.tell({ roundEnded: this.number });
  }
}
