import type { Episode } from "../lanes/episode.js";

export type EpochOrigin = "created" | "rigger" | "set" | "rollback";

export interface RoundProgress {
  readonly phase: string;
  readonly steps: number;
  readonly maxSteps: number;
}

/** What happens on a server. Episodes come as one event for each batch. */
export type RigEvent = { readonly curriculum?: string | undefined } & (
  | {
      readonly type: "episodes";
      readonly environment: string;
      readonly episodes: readonly Episode[];
    }
  | {
      readonly type: "epoch";
      readonly number: number;
      readonly lessons: number;
      readonly origin: EpochOrigin;
    }
  | { readonly type: "rigger"; readonly progress: RoundProgress }
);
