// For trainers that play their own episodes: they draw tasks, grade replies and report rewards.

import { type Batch, copyRows, emptyBatch } from "../core/batch.js";
import type { EnvironmentSource } from "../core/environment.js";
import { invalid, Outage, RiglineError } from "../core/errors.js";
import type { Fault } from "../core/frame.js";
import { show } from "../core/json.js";
import { asContinuation } from "../core/prefixed-reply.js";
import { deriveSeed, type Seed } from "../core/random.js";
import { cutsOf, type Solution } from "../core/solution.js";
import { showTask } from "../core/tasks.js";
import { type Episode, type EpisodePlan, scoreOf } from "../lanes/episode.js";
import { Lanes } from "../lanes/lanes.js";
import { actionWriter, playActions } from "../lanes/play-actions.js";
import { MAX_ATTEMPTS, RETRY_WAIT_MS } from "../lanes/recover.js";
import { rolloutLanesOf } from "../lanes/rollout.js";
import { SharedLanes } from "../lanes/shared-lanes.js";
import { sleep } from "../llm/gate.js";
import type { Store } from "../store/store.js";
import { at, groupBy, pick, range } from "../util/arrays.js";
import { loadOnce, lruCache } from "../util/cache.js";
import { giveWay, mapInTurns } from "../util/turns.js";
import { compileWrappers, type Target } from "../wrappers/config/compile.js";
import { prefixFor, splitPrefix } from "../wrappers/hooks/prefix.js";
import type { WrapperSet } from "../wrappers/wrapper-set.js";
import type { Curriculum } from "./curriculum.js";
import { DrawIds } from "./draw-ids.js";

export interface Drawn {
  readonly id: string;
  readonly plan: EpisodePlan;
  readonly prefix: string;
}

/** What a trainer has for one draw: its replies, or their rewards. */
export interface Group<Item> {
  readonly id: string;
  readonly items: readonly Item[];
}

/** Plays some rows of a call, each on its lane, and gives their faults. */
type Play = (lanes: Lanes, on: number[], rows: number[]) => Promise<(Fault | undefined)[]>;

/** Apart from the curriculum's other streams of randomness. */
const DRAW_SEED_STREAM = 41;
const MAX_KNOWN_SETS = 4096;

/** One curriculum's draws, on its environment as it was last opened. */
export class Draws {
  readonly target: Target;
  private readonly lanes: SharedLanes;
  private readonly ids: DrawIds;
  private readonly sets = lruCache<Promise<WrapperSet>>(MAX_KNOWN_SETS);
  private hasGraded = false;

  constructor(
    private readonly curriculum: Curriculum,
    environments: EnvironmentSource,
    private readonly store: Store,
  ) {
    this.target = curriculum.target;
    const { ref, description } = this.target;
    const count = rolloutLanesOf(description);
    this.lanes = new SharedLanes(count, () => Lanes.open(environments, ref, count));
    this.ids = new DrawIds(curriculum.name, curriculum.definition);
  }

  /** With a seed, these are the draws from number `skip` on. Without one, they go on from the last call's. */
  plans(count: number, seed?: Seed, skip = 0): Promise<EpisodePlan[]> {
    const { curriculum } = this;
    const { epoch } = curriculum;
    const laneSeed = seed ?? deriveSeed(curriculum.definition.seed, DRAW_SEED_STREAM, epoch.number);
    const first = seed === undefined ? epoch.drawn : skip;
    if (seed === undefined) epoch.drawn += count;
    return mapInTurns(range(count), (row) =>
      curriculum.plan(epoch, { laneSeed, count: first + row }),
    );
  }

  /** A key gives the episode that it gives on lanes. */
  async plansForGroups(keys: readonly string[]): Promise<EpisodePlan[]> {
    const { curriculum } = this;
    return mapInTurns(await curriculum.pins.pin(keys), (epoch, row) =>
      curriculum.plan(epoch, { laneSeed: 0n, count: 0, group: at(keys, row) }),
    );
  }

  /** Resets the environment for each plan, to get its first observation and its prefix. */
  async start(plans: readonly EpisodePlan[]): Promise<{ draws: Drawn[]; observations: Batch }> {
    const count = plans.length;
    this.curriculum.journal.questions.wasDrawnFrom = true;
    const observations = emptyBatch(this.target.description.observationSpace, count);
    const draws: Drawn[] = [];
    const faults = await this.playAll(count, async (lanes, on, rows) => {
      await lanes.start(on, pick(plans, rows).map(withoutPrefix));
      copyRows(observations, rows, lanes.observations, on);
      for (const [index, row] of rows.entries())
        draws[row] = this.drawn(at(plans, row), lanes.frame.solutions[at(on, index)]);
      return pick(lanes.frame.faults, on);
    });
    for (const [row, fault] of faults) throw couldNotStart(at(plans, row), fault);
    return { draws, observations };
  }

  /**
   * Each reply's score. A reply on which the environment keeps failing scores 0, unless it has yet to
   * grade any reply. The fault is then thrown, since a broken verifier would pass for a weak model.
   */
  async grade(groups: readonly Group<string>[]): Promise<number[][]> {
    const { actionSpace, name } = this.target.description;
    if (actionSpace.kind !== "agent_action" && actionSpace.kind !== "text")
      throw invalid(
        `grade takes text, and the actions of ${name} are not text. Give your own rewards to observe.`,
      );
    const plans = await mapInTurns(groups, async ({ id }) => (await this.read(id)).plan);
    const jobs = groups.flatMap(({ items }, group) =>
      items.map((reply) => ({ group, plan: at(plans, group), reply, score: 0, hasStarted: false })),
    );
    const solutions: (Solution | undefined)[] = [];
    const faults = await this.playAll(jobs.length, async (lanes, on, rows) => {
      const jobOn = new Map(on.map((lane, index) => [lane, at(jobs, at(rows, index))]));
      const write = actionWriter(lanes);
      const played = await playActions(
        lanes,
        pick(jobs, rows).map(({ plan }) => withoutPrefix(plan)),
        {
          hasNext: (_, step) => step === 0,
          next: async (active) => {
            const texts = await Promise.all(
              pick(jobs, rows).map(({ plan, reply }, index) => {
                const solution = lanes.frame.solutions[at(on, index)];
                return asContinuation(prefixIn(plan, solution), reply, solution);
              }),
            );
            return write(active, (lane) => at(texts, on.indexOf(lane)));
          },
        },
        { on },
      );
      for (const [index, [lane, job]] of [...jobOn].entries()) {
        const { ending } = at(played, index);
        job.hasStarted = ending?.steps !== 0;
        const result = ending ? ending.result : await lanes.resultSoFar(lane);
        if (lanes.frame.faults[lane]) continue;
        if (!result?.hasJudge) throw noVerifier(name);
        job.score = scoreOf(result.verdict?.success, result.verdict?.score);
        solutions[job.group] = lanes.frame.solutions[lane];
        this.hasGraded = true;
      }
      return pick(lanes.frame.faults, on);
    });
    for (const [row, fault] of faults) {
      const { plan, hasStarted } = at(jobs, row);
      if (!hasStarted) throw couldNotStart(plan, fault);
      if (fault.code !== "fault") throw new RiglineError(fault.code, fault.cause);
      if (!this.hasGraded)
        throw new RiglineError("fault", `No reply has been graded without a fault. ${fault.cause}`);
    }
    const byGroup = groupBy(jobs, ({ group }) => group);
    return mapInTurns(plans, async (plan, group) => {
      const graded = byGroup.get(group) ?? [];
      const wins = graded.filter(({ score }) => score === 1);
      // A question that is mostly won needs no prefix. One reply does not show whether it is.
      if (wins[0] && (graded.length === 1 || 2 * wins.length < graded.length))
        await this.keepWin(plan, wins[0].reply, solutions[group]);
      return graded.map(({ score }) => score);
    });
  }

  /** The episodes that these rewards stand for, of one step each. If any group is refused, all are. */
  async episodesOf(groups: readonly Group<number>[]): Promise<Episode[]> {
    const episodes: Episode[] = [];
    await mapInTurns(groups, async ({ id, items }) => {
      const { plan, cuts } = await this.read(id);
      for (const reward of items) {
        if (!(reward >= 0 && reward <= 1))
          throw invalid(
            `A reward must be from 0 to 1, not ${reward}. Scale the rewards, with 1 for a right answer.`,
          );
        const result = {
          verdict: { success: reward === 1, score: reward },
          envReturn: reward,
          endedItself: true,
          hasJudge: true,
          isLostByDefault: false,
        };
        episodes.push({ lane: 0, plan, steps: 1, replayed: 0, terminated: true, result, cuts });
      }
    });
    return episodes;
  }

  retire(): void {
    this.lanes.retire();
  }

  private drawn(plan: EpisodePlan, solution: Solution | undefined): Drawn {
    const { seed = 0n, task, set, hookSeed, epoch = 0, isPicked = false } = plan;
    const cuts = solution ? cutsOf(solution).length : 0;
    const facts = {
      task: { seed, id: task },
      wrapperSet: set.hash,
      hookSeed,
      epoch,
      isPicked,
      cuts,
    };
    return { id: this.ids.write(facts), plan, prefix: prefixIn(plan, solution) };
  }

  /** A client can write any id, so its task is checked as a lesson's would be. */
  private async read(id: string): Promise<{ plan: EpisodePlan; cuts: number }> {
    const { curriculum, target } = this;
    const { task, wrapperSet, hookSeed, epoch, isPicked, cuts } = this.ids.read(id);
    const { tasks } = target.description;
    if (epoch > curriculum.epoch.number || (task.id === undefined) !== (tasks === undefined))
      throw this.ids.refusal(id);
    if (task.id !== undefined) tasks?.known(task.id);
    curriculum.split.refuseHeldOut(task, "A draw is never of a held-out task");
    const set = await loadOnce(this.sets, wrapperSet, async () =>
      (await compileWrappers(this.store.wrapperSet(wrapperSet), target)).asLessonOn(
        curriculum.base,
      ),
    );
    if (curriculum.heldOutLeg(set, task.seed)) throw this.ids.refusal(id);
    return { plan: { seed: task.seed, task: task.id, set, hookSeed, epoch, isPicked }, cuts };
  }

  /** Only a reply that had no prefix is kept, so a question's prefixes stay the same while they shrink. */
  private async keepWin(plan: EpisodePlan, reply: string, own?: Solution): Promise<void> {
    if (prefixIn(plan, own) !== "") return;
    const { seed = 0n, task: id, set } = plan;
    const { questions } = this.curriculum.journal;
    await questions.offerReply({ seed, id }, splitPrefix(set).unaided.hash, reply, own);
  }

  /** Plays every row, and each that faults again by itself. Returns the faults that recurred, by row. */
  private async playAll(count: number, play: Play): Promise<Map<number, Fault>> {
    const faults = new Map<number, Fault>();
    for (let next = 0; next < count; ) {
      await giveWay();
      await this.lanes.borrow(count - next, async (lanes, on) => {
        const rows = on.map(() => next++);
        for (const [index, fault] of (await play(lanes, on, rows)).entries())
          if (fault) faults.set(at(rows, index), fault);
      });
    }
    for (const [row, first] of faults) {
      let fault: Fault | undefined = first;
      for (let attempt = 0; fault && attempt < MAX_ATTEMPTS; attempt++) {
        if (attempt > 0 && fault.kind !== "outage") break;
        if (attempt > 0) await sleep(attempt * RETRY_WAIT_MS, undefined);
        [fault] = await this.lanes.alone((lanes, on) => play(lanes, on, [row]));
      }
      if (fault?.kind === "outage") throw new Outage(fault.cause);
      if (fault) faults.set(row, fault);
      else faults.delete(row);
    }
    return faults;
  }
}

/** The trainer places the prefix itself, so a draw's observation does not hold it. */
function withoutPrefix(plan: EpisodePlan): EpisodePlan {
  return { ...plan, set: splitPrefix(plan.set).unaided };
}

function prefixIn({ set }: EpisodePlan, solution: Solution | undefined): string {
  const { prefix } = splitPrefix(set);
  return prefix ? prefixFor(prefix, solution) : "";
}

function couldNotStart({ seed = 0n, task: id }: EpisodePlan, { code, cause }: Fault): Error {
  return new RiglineError(
    code,
    `The environment could not start ${showTask({ seed, id })}. ${cause}`,
  );
}

function noVerifier(name: string): Error {
  const fix =
    "Give it a verify method, create the curriculum with success=, or give your own rewards to observe.";
  return new RiglineError(
    "no_verdict",
    `${show(name)} has no verifier to grade a reply with. ${fix}`,
  );
}
