import type { Dtype } from "../../core/dtypes.js";
import type { Awaitable } from "../../core/environment.js";
import type { Json, JsonObject } from "../../core/json.js";
import type { Random } from "../../core/random.js";

/** One number for all elements, or nested lists of the space's shape. */
type Bound = number | readonly Bound[];

/** Gymnasium's spaces as plain data. */
export type SpaceDeclaration =
  | { kind: "box"; low: Bound; high: Bound; shape: readonly number[]; dtype?: Dtype }
  | { kind: "discrete"; n: number; start?: number }
  | { kind: "multi_discrete"; nvec: readonly number[] }
  | { kind: "multi_binary"; n: number }
  | { kind: "text" | "json" }
  | { kind: "dict"; spaces: Readonly<Record<string, SpaceDeclaration>> }
  | { kind: "tuple" | "one_of"; spaces: readonly SpaceDeclaration[] }
  | { kind: "sequence"; feature: SpaceDeclaration }
  | { kind: "graph"; node: SpaceDeclaration; edge?: SpaceDeclaration };

/** A string stands for `{text, data: null}`. */
export type AgentObservation = string | { readonly text: string; readonly data?: Json };

/** Text, or a call that has passed its tool's schema. */
export type AgentAction = string | { readonly name: string; readonly arguments: JsonObject };

export type EnvironmentRandom = Pick<Random, "next" | "below" | "pick" | "shuffled" | "normal">;

export interface ResetArguments {
  /** Undefined when nobody seeded this episode. A bigint only beyond 2^53. */
  readonly seed: number | bigint | undefined;
  /** One of `tasks`, where the environment lists any. */
  readonly task: string | undefined;
  readonly options: JsonObject;
  /** Starts afresh from `seed`. Without a seed it carries on from the last episode. */
  readonly random: EnvironmentRandom;
}

export interface ResetResult<Observation = AgentObservation> {
  readonly observation: Observation;
  /** What the agent is asked to do. By default, the whole text of this observation. */
  readonly taskText?: string | undefined;
  /** For a task that takes one reply: a worked solution, one step a line, from which prefixes are cut. */
  readonly solution?: string | undefined;
  /** Its final answer, or each accepted form of it. No prefix states one. */
  readonly answer?: string | readonly string[] | undefined;
  readonly info?: JsonObject | undefined;
}

export interface StepResult<Observation = AgentObservation> {
  readonly observation: Observation;
  readonly reward?: number | undefined;
  readonly terminated?: boolean | undefined;
  readonly truncated?: boolean | undefined;
  /** The action was not understood, or could not be carried out. */
  readonly invalid?: boolean | undefined;
  readonly info?: JsonObject | undefined;
  /** Names the task's next part, as a Chain names its next leg. The observation is that part's task. */
  readonly handOff?: string | undefined;
}

export interface Judgement {
  readonly success: boolean;
  readonly score?: number;
  /** For a task in several parts: all of them. One that was not played has no `success`. */
  readonly legs?: readonly { name: string; success?: boolean; score?: number }[];
  /** The grounds, which are kept in a trace's result. No hook or policy sees them. */
  readonly info?: JsonObject;
}

export interface ToolDeclaration {
  readonly name: string;
  readonly description?: string | undefined;
  /** A JSON Schema for the call's arguments. Without one, the tool takes none. */
  readonly parameters?: JsonObject | undefined;
}

export interface TaskDeclaration {
  readonly id: string;
  /** A `split` other than "train" holds the task out. */
  readonly attributes?: JsonObject | undefined;
}

/** One copy of an environment, as its author writes it. Each lane gets its own. */
export interface SingleEnvironment<Observation = AgentObservation, Action = AgentAction> {
  reset(start: ResetArguments): Awaitable<ResetResult<Observation>>;
  step(action: Action): Awaitable<StepResult<Observation>>;

  /** Without these two, it is an agent environment. */
  readonly observationSpace?: SpaceDeclaration;
  readonly actionSpace?: SpaceDeclaration;
  readonly tools?: readonly ToolDeclaration[];
  readonly tasks?: readonly (string | TaskDeclaration)[];
  /** Gets all of a model's reply as its action, as a question does, and not only a command from it. */
  readonly takesWholeReply?: boolean;
  /** Episodes are truncated after this many steps. */
  readonly stepLimit?: number;
  /** The most copies that an evaluation or a round plays at once. 32 by default, and at most. */
  readonly rolloutLanes?: number;
  /** A method that takes longer is a fault. 600 by default. */
  readonly timeoutSeconds?: number;
  /** Gives each lane a process of its own, for a `js:` module whose copies would share state. */
  readonly ownProcess?: boolean;
  /** What the user should know, such as which tasks were skipped and why. */
  readonly warnings?: readonly string[];

  /** Judges the episode as it stands, which may be before its end. */
  verify?(): Awaitable<boolean | Judgement>;
  stateView?(): Awaitable<Json>;
  validActions?(): Awaitable<readonly Json[] | null>;
  /** How things stand, shown to the agent when its tool call is refused before `step`. */
  observe?(): Awaitable<Observation>;
  /** For the render mode "ansi". */
  render?(): Awaitable<string>;
  /**
   * All that steps have changed since the reset, as anything that `structuredClone` takes. With
   * `restore`, it spares a Stage its replay.
   */
  snapshot?(): unknown;
  /** Comes straight after a reset with the snapshot's own seed, task and options. */
  restore?(snapshot: unknown): Awaitable<void>;
  close?(): Awaitable<void>;
}

/** An environment of any spaces, whose answers are checked before they are trusted. */
export type Copy = SingleEnvironment<unknown, Json>;
