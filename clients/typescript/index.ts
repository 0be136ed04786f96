// `rigline/client`. Everything here is kept in later releases.
//
// It shares the server's codecs in dist/core and dist/wire, and loads nothing else of the server.
// This folder and dist/client are equally deep, so those paths hold before and after the build.

export type { Dtype, Tensor } from "../../dist/core/dtypes.js";
export { type ErrorCode, RiglineError } from "../../dist/core/errors.js";
export type { Json, JsonObject } from "../../dist/core/json.js";
export type { Space } from "../../dist/core/spaces.js";
export type { Cancellable, EnvironmentOptions, Seed, Tasks } from "./arguments.js";
export { type Client, type ConnectOptions, connect, type EvaluateOptions } from "./client.js";
export type {
  Curriculum,
  CurriculumOptions,
  EndEpochOptions,
  LessonPlan,
  Parameter,
} from "./curriculum.js";
export type { Draw } from "./draws.js";
export type { Episode, EpisodePolicy } from "./episodes.js";
export type {
  Autoreset,
  CallOptions,
  Env,
  LaneOptions,
  ResetOptions,
  VectorEnv,
  VectorOptions,
  VectorResetOptions,
} from "./lanes.js";
export type { ModelOptions } from "./models.js";
export type {
  Candidate,
  CurriculumEvaluation,
  Description,
  Epoch,
  Evaluation,
  Lesson,
  Report,
} from "./results.js";
export type { LlmAgentOptions, Policy, PolicyQuery, ScoringOptions } from "./rollouts.js";
export type { Facts, Observations, Step, Steps } from "./steps.js";
export type { Tls } from "./transport.js";
