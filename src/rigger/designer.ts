import type { Description } from "../core/environment.js";
import type { Json, JsonObject } from "../core/json.js";
import type { Random } from "../core/random.js";
import type { Task } from "../core/tasks.js";
import type { Rollout } from "../evaluation/rollouts.js";
import type { Policy } from "../policies/policy.js";
import type { Wrapper } from "../wrappers/wrapper.js";
import type { Evidence } from "./observe.js";
import type { Player } from "./player.js";
import type { Place, Tally } from "./protocol.js";
import type { Finding, Flaw } from "./report.js";
import type { Outgrown } from "./standing.js";
import type { Validator } from "./validator.js";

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
  /** The trainer's recent episodes on fresh tasks with no lesson. */
  readonly trained: Tally;
  /** Where the trainer's episodes put the task's lesson, if they are enough to say. */
  lastLesson(task: Task): Place | undefined;
  /** Lessons to move on the trainer's word. Their tasks were not observed. */
  readonly outgrown: readonly Outgrown[];
  /** Whether there is a trainer whose episodes can judge a lesson on trial. */
  readonly hasTrainer: boolean;
  /** Wrappers that can go around the curriculum's own. */
  compile(wrappers: readonly JsonObject[]): Promise<readonly Wrapper[]>;
  /** Tells the user something, in the report. */
  note(text: string): void;
}

/** Proposes wrapper sets, and learns from their validation. One lives for one round. */
export interface Designer {
  /** Tasks from earlier rounds that it wants observed again. */
  readonly carriedTasks: readonly Task[];
  /** Whether it can make the task's lesson easier or harder with no evidence but the trainer's. */
  canMove?(task: Task): boolean;
  design(round: Round): Promise<void>;
  /** What to give the next round's designer. */
  memory(): Json;
  /** What it measured itself, beside the findings that every round has. */
  readonly findings?: readonly Finding[];
  /** Its diagnosis of single tasks, with the steps that show it. */
  readonly flaws?: readonly Flaw[];
  /** Until the policy wins them now and then, plain tasks teach it to avoid what a win needs. */
  readonly plainTasksMislead?: boolean;
  /** It could not finish, so having no lesson says nothing against the old ones. */
  readonly wasCutShort?: boolean;
}
