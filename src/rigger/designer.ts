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
  /** How many wins should be teaching. It is 0 while plain training is winning or making progress. */
  readonly winsWanted: number;
  readonly wins: readonly Win[];
  /** Plain tasks that it lost, the newest first. */
  readonly lostTasks: readonly Task[];
  /** False if the round was given none, and `policy` is a random one. */
  readonly hasPolicy: boolean;
}

export interface WinProgress {
  /** The number of actions left at which the policy wins half the time. */
  readonly frontier: number;
  /** The policy wins the whole task, or has long stopped getting further. */
  readonly isSettled: boolean;
}

/** All that a designer gets. It holds training tasks only. */
export interface Round {
  readonly description: Description;
  readonly evidence: readonly Evidence[];
  /** The policy's, with no lesson. There are some even where the evidence has no task to work on. */
  readonly plainRollouts: readonly Rollout[];
  /** Plays actions of the designer's choice. It shares one budget with the validator. */
  readonly player: Player;
  /** The only way for a wrapper set to become a lesson. */
  readonly validator: Validator;
  /** As it was given, with no noise. */
  readonly policy: Policy;
  readonly random: Random;
  readonly signal: AbortSignal | undefined;
  /** Recent episodes on fresh tasks with no lesson, the trainer's among them. */
  readonly trained: Tally;
  /** Whether the lessons are for a trainer that is at work. */
  readonly hasTrainer: boolean;
  /** Set where the trainer's episodes judge starts along wins, in place of rollouts. */
  readonly training: Training | undefined;
  /** Where the table puts the policy on the task's known win. */
  progressOn(task: Task): WinProgress;
  /** The most steps that making tasks harder may cost. */
  readonly hardeningSteps: number;
  /** A fresh training task. */
  drawTask(): Task;
  /** Wrappers that can go around the curriculum's own. */
  compile(wrappers: readonly JsonObject[]): Promise<readonly Wrapper[]>;
  /** Tells the user something, in the report. */
  note(text: string): void;
}

/** Proposes wrapper sets, and learns from their validation. One lives for one round. */
export interface Designer {
  /** Tasks from earlier rounds that it wants observed again. */
  readonly carriedTasks: readonly Task[];
  /** Wins along which lessons may start. */
  readonly wins?: readonly Win[];
  /** The least reward of a step in those lessons, where the wins need an action that is penalised. */
  readonly penalties?: Penalties | undefined;
  design(round: Round): Promise<void>;
  /** What to give the next round's designer. */
  memory(): Json;
  /** What it measured itself, beside the findings that every round has. */
  readonly findings?: readonly Finding[];
  /** Its diagnosis of single tasks, with the steps that show it. */
  readonly flaws?: readonly Flaw[];
  /** It could not finish, so having no lesson says nothing against the old ones. */
  readonly wasCutShort?: boolean;
}
