import type { Task } from "../../../core/tasks.js";
import { Lanes } from "../../../lanes/lanes.js";
import type { Rollout } from "../../../lanes/rollout.js";
import { randomPolicy } from "../../../policies/random.js";
import type { Target } from "../../../wrappers/config/compile.js";
import type { Wrapper } from "../../../wrappers/wrapper.js";
import type { WrapperSet } from "../../../wrappers/wrapper-set.js";
import type { Round } from "../../designer.js";
import { Player, type Script } from "../../player.js";
import type { Assessment } from "../../validation/judge.js";
import { moreRandomRollouts, whyRandomPlayWins } from "../../validation/protocol.js";
import type { Validator } from "../../validation/validator.js";
import type { Actions } from "../../wins/win-store.js";
import { assistsByName, assistsOnReplay } from "./assisted.js";
import { findWitness, stagedBy } from "./witness.js";

export interface WrittenLesson {
  readonly task: Task;
  readonly wrappers: readonly Wrapper[];
  /** The model's own, which may be empty or wrong. */
  readonly witness: Actions;
  /** Each from the task's own start. */
  readonly knownWins: readonly Actions[];
}

const DRY_RUN_ROLLOUTS = 5;

/** Random episodes to trace beside the witness, since code may step in only when the agent errs. */
const TRACED_RANDOM_ROLLOUTS = 2;

/** Takes a draft through a dry run and the hunt for a witness, and then to the validator. */
export async function tryDraft(
  round: Round,
  { environments, ref }: Target,
  draft: WrittenLesson,
  signal: AbortSignal | undefined,
): Promise<Assessment> {
  const { validator } = round;
  const { lanes, base, budget } = round.player;
  const { task, wrappers } = draft;
  const set = base.with(wrappers);
  const named = assistsByName(wrappers);
  const subject = { task, set, assisted: named === true };

  const blind = await playAtRandom(validator, task, set);
  if (!blind) return validator.giveUp(subject);
  const problem = failureOf(blind) ?? whyRandomPlayWins(blind, validator.settings);
  if (problem) return validator.refuse(subject, problem);

  const staged = stagedBy(wrappers).length;
  const known = draft.knownWins.flatMap((win) => (staged > 0 ? [win.slice(staged), win] : [win]));
  const player = new Player(lanes, set, budget, signal);
  const witness = await findWitness(round, player, task, [draft.witness, ...known]);
  if (!witness) {
    if (validator.isSpent(set)) return validator.giveUp(subject);
    const own = draft.witness.length > 0 ? "the one proposed does not win" : "none was proposed";
    const others = "no known win, rollout or search won under these wrappers";
    return validator.refuse(subject, `It has no witness: ${own}, and ${others}.`);
  }

  let assisted: boolean | undefined = subject.assisted;
  if (named === "unknown") {
    const strays = blind.slice(0, TRACED_RANDOM_ROLLOUTS).map(({ path }) => path?.actions ?? []);
    const scripts = [witness, ...strays].map((actions): Script => ({ task, set, actions }));
    const options = { record: true, forRollouts: true };
    const traced = await Lanes.open(environments, ref, scripts.length, options);
    try {
      assisted = await assistsOnReplay(new Player(traced, set, budget, signal), scripts);
    } finally {
      await traced.close();
    }
  }
  if (assisted === undefined) return validator.giveUp(subject);
  const [assessment] = await validator.validate([{ task, wrappers, witness, assisted }]);
  return assessment as Assessment;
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
  // A wrapper's fault would recur in training. The environment's own may be bad luck.
  const cause =
    causes.find((each) => /^The (Stage|Contract|Chain) /.test(each)) ??
    (causes.length * 2 >= rollouts.length ? causes[0] : undefined);
  return cause && `Its dry run failed. ${cause}`;
}
