import type { Restriction } from "../curriculum/evaluate.js";
import type { RoundProgress } from "../curriculum/events.js";
import type { rollOut } from "../lanes/play-policy.js";
import type { Meter } from "../llm/meter.js";
import type { LanguageModels } from "../llm/model.js";
import type { Policy } from "../policies/policy.js";

export interface RoundOptions extends Restriction {
  /** Without a policy, the round uses only the trainer's episodes. */
  readonly policy?: Policy | undefined;
  /** A fixed policy whose success is reported on every candidate too. */
  readonly baseline?: Policy | undefined;
  /** Environment steps for the whole round, replays included. */
  readonly maxSteps?: number | undefined;
  /** Where the llm designer's model comes from. */
  readonly languageModels?: LanguageModels | undefined;
  /** Counts and caps the round's tokens. An LLM policy must have been opened on the same one. */
  readonly meter?: Meter | undefined;
  readonly signal?: AbortSignal | undefined;
  /** Plays the validation rollouts, perhaps on other servers. */
  readonly rollOut?: typeof rollOut | undefined;
  /** A round whose key has already started an epoch does nothing, and gives that report. */
  readonly key?: string | undefined;
  onProgress?(progress: RoundProgress): void;
}
