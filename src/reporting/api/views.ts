import type { RoundProgress } from "../../curriculum/events.js";
import type { Finding } from "../../rigger/report.js";
import type { Interval } from "../../stats/intervals.js";
import type { EpisodeQuery, StoredEpisode } from "../../store/episodes.js";

// In every view, rates are from 0 to 1, intervals are 95%, times are ISO 8601, and seeds are
// decimal text. Null means "not measured", never 0.

export type PlainValue =
  null | boolean | number | string | readonly PlainValue[] | { [key: string]: PlainValue };

/** A faulted episode is among `episodes`, as a loss. The interval clusters the repeats of a task. */
export type Rate = {
  readonly episodes: number;
  readonly successes: number;
  /** Null for one task of a round's evidence, whose faults are counted only with the others'. */
  readonly faults: number | null;
  readonly rate: number;
  readonly interval: Interval;
};

export type LessonKind = "plain" | "stage" | "contract" | "chain" | "mixed";

export type EpochSpend = {
  /** The trainer's own steps, and those that Stages replayed for it, if any were counted. */
  readonly trainerSteps: number | null;
  readonly replayedSteps: number | null;
  /** The rigger's, replays included. */
  readonly riggerSteps: number;
  /** The designer's and LLM policies' in the rigger's finished rounds. */
  readonly tokens: number;
  /** Null if a model without prices was called. */
  readonly money: number | null;
};

/** Everything here is about the time from this epoch's start to the next's. */
export type EpochSummary = {
  readonly epoch: number;
  readonly origin: "created" | "rigger" | "set" | "rollback";
  readonly startedAt: string;
  readonly lessons: number;
  /** Shares of the sampling weight, by what a lesson adds to the curriculum's own wrappers. */
  readonly mix: Readonly<Record<LessonKind, number>>;
  /** The trainer's episodes: all of them, and those on fresh tasks with no lesson's wrappers. */
  readonly training: Rate | null;
  readonly trainingPlain: Rate | null;
  /** Null where no trainer was counted, as in a store from before version 3. */
  readonly faults: number | null;
  /** From the round that ended this epoch: training tasks with no lesson, and held-out tasks. */
  readonly observed: Rate | null;
  readonly heldOut: Rate | null;
  readonly heldOutFaults: number | null;
  readonly spent: EpochSpend;
};

export type TaskCell = {
  readonly epoch: number;
  /** With no lesson's wrappers: the rigger's rollouts at the epoch's end, or else the trainer's episodes. */
  readonly plain: Rate | null;
  /** Under the epoch's lessons: the trainer's episodes, or else the rollouts that validated them. */
  readonly lesson: Rate | null;
};

export type CurriculumView = {
  readonly name: string;
  readonly environment: string;
  readonly designer: string;
  readonly band: Interval;
  /** Under every lesson. */
  readonly wrappers: readonly PlainValue[];
  /** Oldest first. Each but the first has a `round` view. */
  readonly epochs: readonly EpochSummary[];
  /** Over the latest 200 epochs, in order of appearance. A label is a task's id, or such as "seed 7". */
  readonly tasks: readonly { readonly label: string; readonly cells: readonly TaskCell[] }[];
  /** Beyond the map's size, those that were measured in the fewest epochs. */
  readonly tasksLeftOut: number;
  readonly spent: EpochSpend;
};

export type LessonView = {
  readonly wrapperSet: string;
  readonly kind: LessonKind;
  readonly wrappers: readonly PlainValue[];
  /** In words, such as "seed 7" or "fresh tasks". */
  readonly tasks: string;
  /** Of the epoch's weight. */
  readonly share: number;
};

export type LessonChange = {
  /** `replaced`: the same tasks have other wrappers. `kept`: only its share may differ. */
  readonly change: "added" | "removed" | "replaced" | "kept";
  readonly before: LessonView | null;
  readonly after: LessonView | null;
};

export type CandidateView = {
  readonly fate: "accepted" | "on_trial" | "rejected";
  readonly reason: string;
  readonly task: string;
  readonly wrapperSet: string;
  readonly kind: LessonKind;
  readonly wrappers: readonly PlainValue[];
  readonly validation: Rate | null;
  readonly faults: number;
  readonly baselineRate: number | null;
  readonly witness: readonly PlainValue[] | null;
  readonly direction: "easier" | "harder" | null;
  /** It hints, or rewrites actions. */
  readonly isAssisted: boolean;
  /** It stays from the last epoch, and `validation` is from the trainer's episodes. */
  readonly isKept: boolean;
  /** Ids of stored episodes on it. */
  readonly episodes: readonly string[];
};

export type RoundView = {
  readonly curriculum: string;
  readonly epoch: number;
  readonly lastEpoch: number;
  readonly origin: EpochSummary["origin"];
  readonly startedAt: string;
  readonly band: Interval;
  /** The epoch's lessons against those of the one before. */
  readonly changes: readonly LessonChange[];
  readonly changesLeftOut: number;
  /** Null unless the rigger started the epoch. */
  readonly report: {
    readonly evidence: {
      /** The policy on training tasks with no lesson. */
      readonly observed: Rate | null;
      readonly faults: number;
      readonly tasks: readonly {
        readonly task: string;
        readonly success: Rate;
        readonly episodes: readonly string[];
      }[];
      /** The trainer's episodes that the round read, and its success on fresh tasks among them. */
      readonly trainingEpisodes: number;
      readonly freshRate: number | null;
    };
    readonly diagnosis: {
      readonly summary: string;
      readonly findings: readonly Finding[];
      readonly flaws: readonly {
        readonly text: string;
        readonly task: string;
        /** Otherwise it is a model's opinion. */
        readonly isMeasured: boolean;
        readonly citations: readonly {
          readonly episode: number;
          readonly step: number;
          readonly action: PlainValue;
        }[];
      }[];
      readonly notes: readonly string[];
    };
    readonly candidates: readonly CandidateView[];
    readonly heldOut: Rate | null;
    readonly heldOutFaults: number;
    /** The round before's, to compare. */
    readonly heldOutBefore: Rate | null;
    readonly steps: Readonly<Record<"observe" | "search" | "validate" | "heldOut", number>>;
    readonly tokens: number;
    readonly money: number | null;
  } | null;
};

/** `task` is a `label` of the task map, and `before` is the `next` of the page before. */
export type EpisodeFilter = Omit<EpisodeQuery, "id" | "notSource">;

export type EpisodeOutcome = StoredEpisode["outcome"];

/** `recorded` was asked for with `record`. The others are samples, of a trainer's episodes or a round's. */
export type EpisodeSource = StoredEpisode["source"];

/** A round's episodes belong to the epoch that it ended. */
export type EpisodeSummary = Omit<StoredEpisode, "number">;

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

/** Milliseconds for one step of a batch. */
export type Latency = { readonly p50: number; readonly p99: number };

export type ServerView = {
  readonly version: string;
  readonly startedAt: string;
  /** Empty while it is healthy. */
  readonly problems: readonly string[];
  readonly workers: number;
  readonly memoryBytes: number;
  readonly streams: readonly {
    readonly environment: string;
    readonly curriculum: string | null;
    readonly lanes: number;
    readonly openedAt: string;
  }[];
  readonly streamsLeftOut: number;
  /** Trainers', since it started. */
  readonly steps: number;
  readonly episodes: number;
  readonly faults: number;
  readonly latency: Latency | null;
  /** The last minutes, oldest first, a second apart. */
  readonly history: readonly {
    readonly at: string;
    readonly stepsPerSecond: number;
    readonly latency: Latency | null;
    readonly faults: number;
  }[];
  /** Distinct causes, latest first. */
  readonly recentFaults: readonly {
    readonly at: string;
    readonly environment: string;
    readonly curriculum: string | null;
    /** Null for a role that may not see held-out tasks, where it could quote one. */
    readonly cause: string | null;
    readonly count: number;
  }[];
};

/** Poll it once a second, and fetch a view again when its stamp has changed. The server's always has. */
export type LiveView = {
  /** For the index and the lists of episodes. It changes whenever another stamp does. */
  readonly stamp: string;
  readonly curricula: readonly {
    readonly name: string;
    readonly stamp: string;
    /** The rigger's round under way. */
    readonly round: RoundProgress | null;
  }[];
  readonly experiments: readonly { readonly name: string; readonly stamp: string }[];
};
