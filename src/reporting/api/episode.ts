import type { PlainValue } from "./common.js";

export type EpisodeFilter = {
  readonly curriculum?: string | undefined;
  readonly epoch?: number | undefined;
  /** A `label` of the task map. */
  readonly task?: string | undefined;
  readonly wrapperSet?: string | undefined;
  readonly source?: EpisodeSource | undefined;
  readonly outcome?: EpisodeOutcome | undefined;
  /** The `next` of the page before. */
  readonly before?: number | undefined;
};

export type EpisodeOutcome = "success" | "failure" | "fault" | "unknown";

/** `recorded` was asked for with `record`. The others are samples, of a trainer's episodes or a round's. */
export type EpisodeSource = "recorded" | "training" | "observe" | "validate" | "held_out";

export type EpisodeSummary = {
  readonly id: string;
  readonly recordedAt: string;
  readonly source: EpisodeSource;
  readonly environment: string;
  readonly curriculum: string | null;
  /** A round's episodes belong to the epoch that it ended. */
  readonly epoch: number | null;
  readonly task: string;
  readonly wrapperSet: string | null;
  readonly outcome: EpisodeOutcome;
  readonly steps: number;
  readonly envReturn: number | null;
};

export type EpisodesView = {
  /** Newest first. */
  readonly episodes: readonly EpisodeSummary[];
  /** How many match the filter, on all pages. */
  readonly total: number;
  readonly next: number | null;
};

/** One side's view of a moment. Values are ready to print, and long ones are cut short. */
export type Side = {
  /** Null at a reset. */
  readonly action: string | null;
  readonly observation: string;
  readonly reward: number | null;
  readonly terminated: boolean;
  readonly truncated: boolean;
};

/** In the order in which they happened. */
export type EpisodeMoment = {
  /** `stage`: a Stage replayed it. `start`: what the agent first saw, where Stages came before it. */
  readonly kind: "reset" | "stage" | "start" | "step";
  /** How many steps the agent has taken by now. */
  readonly step: number;
  /** Null where the agent saw nothing of it. */
  readonly agent: Side | null;
  /** Null where the environment received nothing, as when the action was blocked. */
  readonly environment: (Side & { readonly id: string }) | null;
  /** A place in `FramesView.frames`: the environment after this moment. */
  readonly frame: number;
  /** The hook's reason. */
  readonly blocked: string | null;
  /** The Chain's leg that takes over. Its reset is the next moment. */
  readonly handOff: string | null;
  /** What a wrapper changed between the two sides. */
  readonly rewritten: readonly ("action" | "observation" | "reward")[];
  /** The words that a language model gave with its action. */
  readonly said: string | null;
  readonly fault: string | null;
};

export type EpisodeView = EpisodeSummary & {
  readonly seed: string;
  readonly wrappers: readonly PlainValue[];
  readonly score: number | null;
  readonly legs: readonly {
    readonly env: string;
    readonly ran: boolean;
    readonly success: boolean | null;
  }[];
  readonly moments: readonly EpisodeMoment[];
  /** Such as that its last steps are left out. */
  readonly notes: readonly string[];
};

/** The episode is played again to draw it, which can take seconds, so show the episode first. */
export type FramesView = {
  /** `image` is a data: URL of a PNG. It may end before the moments do, or be empty. */
  readonly frames: readonly ({ readonly image: string } | { readonly text: string } | null)[];
  /** Why frames are missing. */
  readonly note: string | null;
};
