import type { LanguageModels, ModelRef } from "../../llm/model.js";
import type { BatchPlan } from "../config/plan.js";
import type { ExperimentConfig } from "../config/schema.js";
import type { TaskSet } from "../config/tasks.js";
import type { Method } from "../load.js";
import type { ExperimentJournal } from "./journal.js";
import type { Snapshots } from "./snapshots.js";
import type { Spending } from "./spending.js";

/** What the parts of the engine share while one run goes on. */
export interface RunContext {
  /** Its folder's name under `data`, which starts its keys in the journal. */
  readonly id: string;
  readonly experiment: string;
  readonly data: string;
  readonly folder: string;
  readonly config: ExperimentConfig;
  readonly method: Method;
  readonly tasks: TaskSet;
  readonly plan: BatchPlan;
  /** The agent's model, and its name where it has one. */
  readonly model: ModelRef;
  readonly modelName: string | null;
  /** A hash of the environment, the agent and its model: all that decides an episode but its job and snapshot. */
  readonly world: string;
  readonly journal: ExperimentJournal;
  readonly snapshots: Snapshots;
  readonly spending: Spending;
  readonly languageModels: LanguageModels;
  readonly signal: AbortSignal;
  progress(phase: string, done: number, total: number): void;
  /** Each text is passed on once. */
  warn(text: string): void;
}
