import type { Description, EnvironmentRef, EnvironmentSource } from "../../core/environment.js";
import { type Json, show } from "../../core/json.js";
import { misfit } from "../../core/membership.js";
import { Random, type Seed } from "../../core/random.js";
import { resolveTasks } from "../../core/task-pool.js";
import { showTask, type Task } from "../../core/tasks.js";
import { Judge, SUCCESS_RULE_HELP, showsSuccess } from "../../core/verdict.js";
import { at, range } from "../../util/arrays.js";
import { difference, hasEnded, Probe, type StepRecord } from "./probe.js";
import { type CheckFailure, faultCause, RandomEpisode } from "./random-episode.js";
import { findStageDifference } from "./stages.js";

const CHECK_NAMES = ["stepping", "determinism", "resettability", "spaces", "verdict"] as const;
export type CheckName = (typeof CHECK_NAMES)[number];

export type CheckResult = { readonly name: CheckName } & (
  | { readonly status: "passed" | "skipped" }
  | ({ readonly status: "failed" } & CheckFailure)
);

export interface CheckReport {
  readonly description: Description;
  readonly checks: readonly CheckResult[];
  /** The random episodes that the checks repeated, how many of them ended, and their steps. */
  readonly episodes: number;
  readonly ended: number;
  readonly steps: number;
}

export interface CheckOptions {
  readonly seed?: Seed | undefined;
  readonly episodes?: number | undefined;
  /** The named tasks to play, if not any. */
  readonly task?: readonly string[] | undefined;
  readonly onProgress?: ((episodes: number, total: number) => void) | undefined;
}

/** Each kind of repeat has its own copy, so that one flaw is not mistaken for another. */
const LANES = { first: 0, second: 1, resetTwice: 2, crowded: 3, inspected: 4 };
const LANE_COUNT = Object.keys(LANES).length;
/** How long an episode is played where the environment sets no limit, and where it sets one. */
const STEPS_WITHOUT_LIMIT = 200;
const MAX_STEPS = 1000;
const MAX_ACTIONS_TRIED = 40;

/** An episode with fewer steps than this is followed by others, for at most so long. */
const MIN_STEPS_COMPARED = 200;
const FURTHER_PLAY_MS = 5000;

const DRAW_FROM_THE_SEED =
  "Draw all randomness from the generator that reset seeds (`random`, or `self.np_random`), " +
  "and read no clock.";

type CheckOutcome = Promise<CheckFailure | undefined>;
/** Runs a part of a check, unless that check has already failed. Returns whether it is passing. */
type Run = (name: CheckName, check: () => CheckOutcome) => Promise<boolean>;

/** Plays random episodes of the bare environment, and checks that it follows the interface. */
export async function checkEnvironment(
  environments: EnvironmentSource,
  ref: EnvironmentRef,
  { seed = 0n, episodes = 5, task: ids, onProgress }: CheckOptions = {},
): Promise<CheckReport> {
  const description = await environments.describe(ref);
  const steps =
    ref.maxEpisodeSteps ?? Math.min(description.stepLimit ?? STEPS_WITHOUT_LIMIT, MAX_STEPS);
  const failures = new Map<CheckName, CheckFailure | undefined>();
  const totals = { episodes: 0, ended: 0, steps: 0 };
  const verdicts = new VerdictEvidence();
  const run: Run = async (name, check) => {
    failures.set(name, failures.get(name) ?? (await check().catch(asFailure)));
    return failures.get(name) === undefined;
  };
  for (const task of tasksToTry(description, seed, episodes, ids)) {
    onProgress?.(totals.episodes, episodes);
    const environment = await environments.open(ref, LANE_COUNT);
    try {
      const episode = new RandomEpisode(new Probe(environment, ref, LANE_COUNT), task);
      if (!(await run("stepping", () => checkStepping(episode, steps)))) break;
      const isDeterministic = await run("determinism", () => checkDeterminism(episode));
      const rewinds = isDeterministic && (await run("resettability", () => checkResets(episode)));
      await run("spaces", () => checkSpaces(episode, rewinds));
      const looks = await run("verdict", () => checkVerdict(episode, ref, isDeterministic));
      const further = rewinds && looks ? await playFurther(episode, steps, run) : [];
      for (const each of [episode, ...further])
        await run("verdict", async () => verdicts.add(each));
      const longest = further.reduce(longer, episode);
      if (rewinds && (await run("determinism", () => checkOtherProcess(longest, environments))))
        await run("resettability", () => checkStages(longest));
      totals.episodes++;
      totals.ended += Number(episode.records.some(hasEnded));
      totals.steps += episode.actions.length;
    } finally {
      await environment.close();
    }
  }
  if (failures.has("verdict")) await run("verdict", async () => verdicts.conclude());
  const checks = CHECK_NAMES.map((name): CheckResult => {
    const failure = failures.get(name);
    if (failure) return { name, status: "failed", ...failure };
    return { name, status: failures.has(name) ? "passed" : "skipped" };
  });
  return { description, checks, ...totals };
}

function tasksToTry(
  description: Description,
  first: Seed,
  count: number,
  ids?: readonly string[],
): Task[] {
  const chosen = ids ? resolveTasks({ ids }, description).list(Infinity) : description.tasks?.all;
  const named = chosen && new Random(first).shuffled(chosen.map(({ id }) => id));
  return range(count).map((index) => ({
    seed: BigInt.asUintN(64, first + BigInt(index)),
    id: named && at(named, index % named.length),
  }));
}

function failing(problem: string | undefined, advice: string): CheckFailure | undefined {
  return problem === undefined ? undefined : { problem, advice };
}

function asFailure(error: unknown) {
  const advice = "Mend the method that failed: a valid call must not raise an error.";
  return failing(faultCause(error), advice);
}

async function checkStepping(episode: RandomEpisode, maxSteps: number): CheckOutcome {
  const reset = (task: Task) =>
    episode.probe.reset(LANES.crowded, task).then(
      () => undefined,
      (error) => `On ${showTask(task)}, at the reset: ${faultCause(error)}`,
    );
  return (
    (await checkPlay(episode, maxSteps)) ??
    failing(await reset(episode.otherTask()), "Make reset accept every seed below 2 ** 31.")
  );
}

async function checkPlay(
  episode: RandomEpisode,
  maxSteps: number,
  opening?: readonly Json[],
): CheckOutcome {
  return failing(
    await episode.play(maxSteps, opening),
    "A reset, and a step with any action of the action space, must return a well-formed result. " +
      "Answer an action that makes no sense with an observation, not an exception.",
  );
}

async function checkDeterminism(episode: RandomEpisode): CheckOutcome {
  const onSecondReset = async () => {
    await episode.probe.reset(LANES.resetTwice, episode.task);
    return episode.repeat(LANES.resetTwice);
  };
  return (
    (await checkSecondCopy(episode)) ??
    failing(
      await onSecondReset(),
      "A second reset with the same seed starts another episode. Seed at every reset, not once, " +
        "and do not count episodes.",
    ) ??
    failing(
      await episode.repeat(LANES.crowded, { between: episode.randomWalker(LANES.resetTwice) }),
      "A copy changes when another is played beside it. Look for what they share: a static field, " +
        "a module's variable, a global generator, or a factory that returns the same object twice. " +
        "In Python, own_process = True gives each copy a process of its own.",
    ) ??
    failing(episode.description.whyNoReplay, "A Stage needs episodes that replay from their seed.")
  );
}

async function checkSecondCopy(episode: RandomEpisode): CheckOutcome {
  return failing(
    await episode.repeat(LANES.second),
    `Two copies differ on the same seed and actions. ${DRAW_FROM_THE_SEED}`,
  );
}

/** A lesson may be replayed in any worker, so an episode must repeat in another process too. */
async function checkOtherProcess(
  episode: RandomEpisode,
  environments: EnvironmentSource,
): CheckOutcome {
  const { ref } = episode.probe;
  // An environment that allows so few copies may refuse to open another.
  if ((episode.description.rolloutLanes ?? Infinity) <= LANE_COUNT) return undefined;
  const other = await environments.open(ref, 1);
  try {
    return failing(
      await episode.repeat(0, { probe: new Probe(other, ref, 1) }),
      "A copy in another process differs. Look for random numbers that are drawn at import, for " +
        "uses of the process's id, and for loops over a set of objects that have no hash of their own.",
    );
  } finally {
    await other.close();
  }
}

/**
 * Short episodes test little, so this plays and repeats more of them. Every second one follows the
 * longest so far up to its last action, and so gets further than random play would.
 */
async function playFurther(
  first: RandomEpisode,
  maxSteps: number,
  run: Run,
): Promise<RandomEpisode[]> {
  const { probe, description } = first;
  if (description.actionSpace.kind === "agent_action" && !description.hasValidActions) return [];
  const episodes: RandomEpisode[] = [];
  const until = performance.now() + FURTHER_PLAY_MS;
  let [longest, steps] = [first, first.actions.length];
  while (steps < MIN_STEPS_COMPARED && performance.now() < until) {
    const goesOn = episodes.length % 2 === 0;
    const episode = new RandomEpisode(
      probe,
      goesOn ? longest.task : first.otherTask(),
      episodes.length + 1,
    );
    const opening = goesOn ? longest.actions.slice(0, -1) : [];
    if (!(await run("stepping", () => checkPlay(episode, maxSteps, opening)))) break;
    if (!(await run("determinism", () => checkSecondCopy(episode)))) break;
    episodes.push(episode);
    longest = longer(longest, episode);
    steps += Math.max(1, episode.actions.length);
  }
  return episodes;
}

function longer(one: RandomEpisode, other: RandomEpisode): RandomEpisode {
  return other.actions.length > one.actions.length ? other : one;
}

async function checkStages(episode: RandomEpisode): CheckOutcome {
  return failing(
    await findStageDifference(episode, LANES.first),
    "An episode differs after a Stage. If the environment has snapshot() and restore(), they " +
      "must cover all that its steps change.",
  );
}

async function checkResets(episode: RandomEpisode): CheckOutcome {
  const advice = (when: string) =>
    `An episode differs after a reset ${when}, so state leaks between episodes. Rebuild all ` +
    "state in reset, not in the constructor, and copy any starting data that step changes.";
  const midEpisode = async () => {
    const wander = episode.randomWalker(LANES.second);
    for (let left = 2 + episode.actions.length / 2; left > 0; left--) await wander();
    await episode.rewind(LANES.second, Math.floor(episode.actions.length / 2));
    return episode.repeat(LANES.second);
  };
  return (
    failing(await episode.repeat(LANES.first), advice("that follows a played episode")) ??
    failing(await midEpisode(), advice("in the middle of another"))
  );
}

async function checkSpaces(episode: RandomEpisode, rewinds: boolean): CheckOutcome {
  const { probe, records, description } = episode;
  const listing =
    "List only actions that are in the action space and that step accepts in that state.";
  for (const [step, moment] of records.entries()) {
    const strayed = probe.whyOutsideSpace(moment);
    if (strayed) {
      const problem = `${episode.where(step)}: the observation is outside its space: ${strayed}.`;
      return { problem, advice: "Widen the observation space, or clip the observation." };
    }
    for (const action of moment.validActions ?? []) {
      const why = misfit(description.actionSpace, action);
      if (why)
        return failing(`${episode.where(step)}: a listed action does not fit: ${why}.`, listing);
    }
    if (moment.invalid && records[step - 1]?.validActions?.length) {
      return failing(
        `${episode.where(step)}: the action was listed as valid, but step calls it invalid.`,
        listing,
      );
    }
  }
  return rewinds ? failing(await findInvalidListed(episode), listing) : undefined;
}

/** Random play takes one listed action in each state. At the start and halfway, this tries the rest. */
async function findInvalidListed(episode: RandomEpisode): Promise<string | undefined> {
  for (const step of new Set([0, Math.floor(episode.actions.length / 2)])) {
    const listed = new Random(episode.task.seed).shuffled(
      at(episode.records, step).validActions ?? [],
    );
    for (const action of listed.slice(0, MAX_ACTIONS_TRIED)) {
      await episode.rewind(LANES.first, step);
      const { invalid } = await episode.probe.step(LANES.first, action);
      if (invalid)
        return `${episode.where(step)}: ${show(action)} is listed as valid there, but step calls it invalid.`;
    }
  }
  return undefined;
}

async function checkVerdict(
  episode: RandomEpisode,
  ref: EnvironmentRef,
  repeats: boolean,
): CheckOutcome {
  const between = (now: StepRecord) => inspect(episode.probe, now);
  if (await isWonAtStart(episode, ref)) {
    return {
      problem: `${episode.where(0)}: the task is already won.`,
      advice:
        "A policy would score for doing nothing. Make reset draw another task when the goal already holds.",
    };
  }
  return failing(
    repeats ? await episode.repeat(LANES.inspected, { between }) : undefined,
    "Inspecting the environment changed its episode. The state view, the verifier and the list of valid actions " +
      "may not change the state, draw random numbers or read a clock.",
  );
}

async function isWonAtStart({ probe, task, records }: RandomEpisode, ref: EnvironmentRef) {
  await probe.reset(LANES.resetTwice, task);
  const verified = await probe.verified(LANES.resetTwice);
  if (verified) return verified.success;
  // Of the success rules, only one that reads the info means anything before the first step.
  const { info } = at(records, 0);
  return showsSuccess(info, new Judge(ref.success, undefined).ruleFor(info));
}

/** Inspects the lane twice, and returns what differed. */
async function inspect(probe: Probe, now: StepRecord): Promise<string | undefined> {
  const lane = LANES.inspected;
  const look = async () => ({
    stateView: await probe.stateView(lane),
    verify: { ...(await probe.verified(lane)) },
    validActions: hasEnded(now) ? null : await probe.validActions(lane),
  });
  return difference(await look(), await look());
}

const WAYS_TO_A_VERDICT =
  'it a verify() method, put "is_success" in the last step\'s info, or name a rule with ' +
  `--success: ${SUCCESS_RULE_HELP}.`;

/** Whether the rigger could tell which of the checker's episodes are won. */
class VerdictEvidence {
  private hasVerdict = false;
  private unjudged: RandomEpisode | undefined;

  /** Fails on an episode that the rigger would refuse at once. */
  add(episode: RandomEpisode): CheckFailure | undefined {
    const { verdict, unreadable, lacksSuccessKey, records, task } = episode;
    if (unreadable) return { problem: unreadable, advice: "The rigger cannot judge this episode." };
    if (verdict === undefined && records.some(hasEnded)) {
      const problem = `On ${showTask(task)}, nothing says whether the episode was a success.`;
      return { problem, advice: `Give ${WAYS_TO_A_VERDICT}` };
    }
    if (verdict === undefined || lacksSuccessKey) this.unjudged ??= episode;
    else this.hasVerdict = true;
    return undefined;
  }

  /** An environment may be silent until it is won, so one episode with a verdict is enough. */
  conclude(): CheckFailure | undefined {
    if (this.hasVerdict || !this.unjudged) return undefined;
    const { lacksSuccessKey, probe, task, actions } = this.unjudged;
    if (lacksSuccessKey) {
      return {
        problem: `No episode had the info key of the success rule ${show(probe.ref.success)}.`,
        advice: "Check its spelling, and put it in the info of lost episodes too.",
      };
    }
    return {
      problem: `On ${showTask(task)}, the episode had no end and no verdict after ${actions.length} steps.`,
      advice: `Raise --max-episode-steps, give ${WAYS_TO_A_VERDICT}`,
    };
  }
}
