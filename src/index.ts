// The library entry. Everything here is kept in later releases.

import { checkOutput } from "./store/output.js";
import type { WrapperData } from "./wrappers/config/builders.js";
import { saveWrappers as save } from "./wrappers/config/files.js";

export type { Dtype } from "./core/dtypes.js";
export { type ErrorCode, RiglineError } from "./core/errors.js";
export type { Json, JsonObject } from "./core/json.js";
export type {
  AgentAction,
  AgentObservation,
  EnvironmentRandom,
  Judgement,
  ResetArguments,
  ResetResult,
  SingleEnvironment,
  SpaceDeclaration,
  StepResult,
  TaskDeclaration,
  ToolDeclaration,
} from "./envs/single/interface.js";
export type {
  Agent,
  Step,
  Trajectory,
  Update,
  UpdateRequest,
  Updater,
} from "./experiments/adapters.js";
export { jsonIn, type State, textIn, withFiles, withJson } from "./experiments/state.js";
export { eachEpisode } from "./policies/each-episode.js";
export * as wrappers from "./wrappers/config/builders.js";
export { hashWrappers, loadWrappers } from "./wrappers/config/files.js";

/** Writes a set as YAML if the name ends in .yaml or .yml, or else as JSON. It never replaces a store. */
export async function saveWrappers(wrappers: readonly WrapperData[], path: string): Promise<void> {
  checkOutput(path);
  await save(wrappers, path);
}
export type { HookCall, HookContext, NativeOperator } from "./wrappers/native-hook.js";
