import type { Task } from "../../../core/tasks.js";
import { toolsOf } from "../../../core/tool-calls.js";
import { isWin } from "../../../lanes/episode.js";
import { Lanes } from "../../../lanes/lanes.js";
import type { Rollout } from "../../../lanes/rollout.js";
import { randomPolicy } from "../../../policies/random.js";
import type { Target } from "../../../wrappers/config/compile.js";
import type { WrapperSet } from "../../../wrappers/wrapper-set.js";
import type { Round } from "../../designer.js";
import { Player, type Script } from "../../player.js";
import type { Assessment } from "../../validation/judge.js";
import { moreRandomRollouts, whyRandomPlayWins } from "../../validation/protocol.js";
import type { Validator } from "../../validation/validator.js";
import type { Actions } from "../../wins/win-store.js";
import type { Admitted } from "./admit.js";
import { assistsByName, assistsOnReplay, hintsInReasons } from "./assisted.js";
import { type Claim, whyFlawIsAbsent, whyFlawIsAvoided, whyLottery } from "./flaw.js";
import { findWitness, stagedBy } from "./witness.js";

export interface WrittenLesson extends Admitted {
  readonly task: Task;
  readonly claim: Claim;
  /** The model's own, which may be empty or wrong. */
  readonly witness: Actions;
}

const DRY_RUN_ROLLOUTS = 5;
const LOST_TASKS_TO_PROVE = 2;

/** Random episodes to trace beside the witness, since code may step in only when the agent errs. */
const TRACED_RANDOM_ROLLOUTS = 2;

/**
 * Takes a draft through a dry run and the hunt for a witness, and then to the validator. Each known
 * win is from the task's own start.
 */
export async function tryDraft(
  round: Round,
  { environments, ref }: Target,
  draft: WrittenLesson,
  knownWins: readonly Actions[],
): Promise<Assessment> {
  const { validator, signal } = round;
  const { lanes, base, budget } = round.player;
  const { task, wrappers, onFreshTasks, claim } = draft;
  const set = base.with(wrappers);
  const named = assistsByName(wrappers);
  const subject = { task, set, assisted: named === true };

  // A model may well write one lesson for several tasks, and it is measured only once.
  const same = validator.assessments.find(
    (each) => each.status === "accepted" && each.set.hash === set.hash,
  );
  if (same && onFreshTasks) return same;

  const blind = await playAtRandom(validator, task, set);
  if (!blind) return validator.giveUp(subject);
  const problem = failureOf(blind) ?? whyRandomPlayWins(blind, validator.settings);
  if (problem) return validator.refuse(subject, problem);

  const staged = stagedBy(wrappers);
  const known = knownWins.flatMap((win) =>
    staged.length > 0 ? [win.slice(staged.length), win] : [win],
  );
  const player = new Player(lanes, set, budget, signal);
  const { witness, rollouts } = await findWitness(round, player, task, [draft.witness, ...known]);
  if (!witness) {
    if (validator.isSpent(set)) return validator.giveUp(subject);
    const own = draft.witness.length > 0 ? "the one proposed does not win" : "none was proposed";
    const others = "no known win, rollout or search won under these wrappers";
    return { ...validator.refuse(subject, `It has no witness: ${own}, and ${others}.`), rollouts };
  }

  const space = round.description.actionSpace;
  const defect =
    whyFlawIsAvoided(claim, space, staged, witness) ??
    (await whyLottery(player, task, witness, validator.settings));
  if (defect) return validator.refuse(subject, defect);

  const randomActions = blind.map(({ path }) => path?.actions ?? []);
  const tools = toolsOf(space).map(({ name }) => name);
  const actions = [tools, witness, ...randomActions].flat();
  let assisted: boolean | undefined = subject.assisted || hintsInReasons(wrappers, actions);
  if (named === "unknown" && !assisted) {
    const strays = randomActions.slice(0, TRACED_RANDOM_ROLLOUTS);
    const scripts = [witness, ...strays].map((each): Script => ({ task, set, actions: each }));
    const options = { record: true, forRollouts: true };
    const traced = await Lanes.open(environments, ref, scripts.length, options);
    try {
      assisted = await assistsOnReplay(new Player(traced, set, budget, signal), scripts, actions);
    } finally {
      await traced.close();
    }
  }
  if (assisted === undefined) return validator.giveUp(subject);
  const proposal = { task, wrappers, witness, assisted, onFreshTasks: onFreshTasks || undefined };
  const objection = async (played: readonly Rollout[]) => {
    // The dry run met only this task, and code may fail on others.
    const cause = wrapperFaultIn(played);
    if (cause) return `A rollout failed. ${cause}`;
    const absent = whyFlawIsAbsent(claim, space, played);
    return absent ?? (onFreshTasks ? whyUnwinnable(round, player, played) : undefined);
  };
  const [assessment] = await validator.validate([{ ...proposal, objection }]);
  return assessment as Assessment;
}

/** A lesson that makes some tasks impossible is in the band too, and teaches nothing there. */
async function whyUnwinnable(
  round: Round,
  player: Player,
  played: readonly Rollout[],
): Promise<string | undefined> {
  const lost = played.filter((each) => !isWin(each));
  for (const { task } of lost.slice(0, LOST_TASKS_TO_PROVE)) {
    const plain = (await round.validator.sample(task, round.player.base, 1)).find(isWin)?.path;
    // A task that the policy loses anyway says nothing against the lesson.
    if (!plain || (await findWitness(round, player, task, [plain.actions])).witness) continue;
    return round.validator.isSpent(player.base)
      ? "The budget ran out before it was shown to be winnable on other tasks."
      : "No win was found on another task, which the policy wins without it. Make it fit every task, or add an empty Stage to keep it to this one.";
  }
  return undefined;
}

/** The dry run, which also spares the policy a lesson that plays itself. Undefined if the budget ran out. */
async function playAtRandom(
  validator: Validator,
  task: Task,
  set: WrapperSet,
): Promise<Rollout[] | undefined> {
  const rollouts: Rollout[] = [];
  for (let count = DRY_RUN_ROLLOUTS; count > 0; ) {
    const wave = await validator.sample(task, set, count, randomPolicy);
    if (wave.length < count) return undefined;
    rollouts.push(...wave);
    count = failureOf(rollouts) ? 0 : moreRandomRollouts(rollouts, validator.settings);
  }
  return rollouts;
}

function failureOf(rollouts: readonly Rollout[]): string | undefined {
  const causes = rollouts.flatMap(({ fault }) => (fault ? [fault.cause] : []));
  const cause =
    wrapperFaultIn(rollouts) ?? (causes.length * 2 >= rollouts.length ? causes[0] : undefined);
  return cause && `Its dry run failed. ${cause}`;
}

/** A wrapper's fault would recur in training. The environment's own may be bad luck. */
function wrapperFaultIn(rollouts: readonly Rollout[]): string | undefined {
  return rollouts
    .map(({ fault }) => fault?.cause ?? "")
    .find((cause) => /^The (Stage|Contract|Chain) /.test(cause));
}
