import type { Description } from "../core/environment.js";
import type { Json, JsonObject } from "../core/json.js";
import type { Random } from "../core/random.js";
import type { Task } from "../core/tasks.js";
import type { Rollout } from "../lanes/rollout.js";
import type { Policy } from "../policies/policy.js";
import type { Wrapper } from "../wrappers/wrapper.js";
import type { Penalties } from "./families/penalties.js";
import type { Evidence } from "./observation/observe.js";
import type { Player } from "./player.js";
import type { Finding, Flaw } from "./report.js";
import type { Tally } from "./validation/protocol.js";
import type { Validator } from "./validation/validator.js";
import type { Win } from "./wins/win-store.js";

/** What the trainer's episodes since the last round offer a designer. */
export interface Training {
  /** The trainer's success on the plain task is above the band. */
  readonly isMastered: boolean;
  /** The trainer's own winning trajectories. */
  readonly wins: readonly Win[];
  /** Plain tasks that it lost, the newest first. */
  readonly lostTasks: readonly Task[];
  /** False if the round was given no policy, in which case `Round.policy` is a random one. */
  readonly hasPolicy: boolean;
}

export interface WinProgress {
  /** The number of actions left at which the policy wins half the time. */
  readonly frontier: number;
  /** The policy wins the whole task, or has stopped getting further for longer than on other wins. */
  readonly isSettled: boolean;
  /** The win is new, or the policy has lately got further along it. */
  readonly isAdvancing: boolean;
}

/** All that a designer gets. It holds training tasks only. */
export interface Round {
  readonly description: Description;
  /** The tasks that this round observed, each with the policy's rollouts on it. */
  readonly evidence: readonly Evidence[];
  /** All the rollouts in `evidence`, as one list. They were played with no lesson. */
  readonly plainRollouts: readonly Rollout[];
  /** Plays actions of the designer's choice. It shares one budget with the validator. */
  readonly player: Player;
  /** The only way for a wrapper set to become a lesson. */
  readonly validator: Validator;
  /** The user's policy, without the random actions that validation may add. */
  readonly policy: Policy;
  readonly random: Random;
  readonly signal: AbortSignal | undefined;
  /** Recent episodes on fresh tasks with no lesson, the trainer's among them. */
  readonly trained: Tally;
  /** Whether a trainer has lanes open, or has played since the last round. */
  readonly hasTrainer: boolean;
  /** Set when the trainer's episodes, and not validation rollouts, decide where lessons start. */
  readonly training: Training | undefined;
  /** Plain training may learn by itself, so no win is sought, and no start along one is taught. */
  readonly isPlainsTurn: boolean;
  /** How far back along the task's known win the policy can start and still finish. */
  progressOn(task: Task): WinProgress;
  /** Easier values of the parameters are getting the policy further, so no win is searched for. */
  readonly skipsSearch: boolean;
  /** The most steps that making tasks harder may cost. */
  readonly hardeningSteps: number;
  /** Lengthens the deadlines of starts along wins, for a policy that is slower than the witnesses. */
  readonly deadlineFactor: number;
  /** Actions that cost extra reward. A lesson whose win needs one may remove that cost. */
  readonly penalties: Penalties | undefined;
  /** A fresh training task. */
  drawTask(): Task;
  /** Turns plain data into wrappers, checked to fit around the curriculum's own. */
  compile(wrappers: readonly JsonObject[]): Promise<readonly Wrapper[]>;
  /** Tells the user something, in the report. */
  note(text: string): void;
}

/** Proposes wrapper sets, and learns from their validation. Each round makes a new one. */
export interface Designer {
  /** Tasks from earlier rounds that it wants observed again. */
  readonly carriedTasks: readonly Task[];
  /** Wins along which lessons may start. */
  readonly wins?: readonly Win[];
  design(round: Round): Promise<void>;
  /** What to give the next round's designer. */
  memory(): Json;
  /** What it measured itself, beside the findings that every round has. */
  readonly findings?: readonly Finding[];
  /** Its diagnosis of single tasks, with the steps that show it. */
  readonly flaws?: readonly Flaw[];
  /** Whether it had to stop early. The old lessons may then be kept, though it proposed none. */
  readonly wasCutShort?: boolean;
}
