// What the dashboard shows, as JSON. The page imports this file too, so it imports nothing.
// Rates are from 0 to 1, intervals are 95%, times are ISO 8601, and seeds are decimal text.
// Null means "not measured", never 0.

export type Value = null | boolean | number | string | readonly Value[] | { [key: string]: Value };
export type Interval = readonly [low: number, high: number];

export type EpisodeFilter = {
  readonly curriculum?: string | undefined;
  readonly epoch?: number | undefined;
  /** A `label` of the task map. */
  readonly task?: string | undefined;
  readonly wrapperSet?: string | undefined;
  readonly source?: EpisodeSource | undefined;
  readonly outcome?: Outcome | undefined;
  /** The `next` of the page before. */
  readonly before?: number | undefined;
};

/** Relative to the page. A name goes in the query, where `..` and `/` mean nothing. */
export const ROUTES = {
  index: () => "api/index",
  curriculum: (name: string) => route("curriculum", { name }),
  /** The round that started this epoch. */
  round: (name: string, epoch: number) => route("round", { name, epoch }),
  episodes: (filter: EpisodeFilter = {}) => route("episodes", filter),
  episode: (id: string) => route("episode", { id }),
  frames: (id: string) => route("frames", { id }),
  experiment: (name: string) => route("experiment", { name }),
  server: () => "api/server",
  live: () => "api/live",
};

/** Its keys are sorted, so that one view has one route. */
function route(view: string, query: Record<string, string | number | undefined>): string {
  const given = Object.entries(query).filter(([, value]) => value !== undefined);
  const search = new URLSearchParams(given.map(([key, value]) => [key, String(value)]));
  search.sort();
  return given.length > 0 ? `api/${view}?${search}` : `api/${view}`;
}

export type Views = {
  index: IndexView;
  curriculum: CurriculumView;
  round: RoundView;
  episodes: EpisodesView;
  episode: EpisodeView;
  frames: FramesView;
  experiment: ExperimentView;
  server: ServerView;
  live: LiveView;
};

/** The body of any answer but 200. `code` is `not_found` for an unknown name or id. */
export type Refusal = { readonly code: string; readonly message: string };

/** Poll it once a second, and fetch a view again when its stamp has changed. The server's always has. */
export type LiveView = {
  /** For the index and the lists of episodes. It changes whenever another stamp does. */
  readonly stamp: string;
  readonly curricula: readonly {
    readonly name: string;
    readonly stamp: string;
    /** The rigger's round under way. */
    readonly round: {
      readonly phase: string;
      readonly steps: number;
      readonly maxSteps: number;
    } | null;
  }[];
  readonly experiments: readonly { readonly name: string; readonly stamp: string }[];
};

/** A faulted episode is among `episodes`, as a loss. The interval clusters the repeats of a task. */
export type Rate = {
  readonly episodes: number;
  readonly successes: number;
  /** Null for one task of a round's evidence, whose faults are counted only with the others'. */
  readonly faults: number | null;
  readonly rate: number;
  readonly interval: Interval;
};

export type IndexView = {
  readonly version: string;
  /** False in a report, which has no `server` or `live` view. */
  readonly isLive: boolean;
  readonly curricula: readonly {
    readonly name: string;
    readonly environment: string;
    readonly epoch: number;
    readonly startedAt: string;
    readonly lessons: number;
    /** In the latest epoch that was trained on, and from the latest round. */
    readonly training: Rate | null;
    readonly heldOut: Rate | null;
  }[];
  readonly experiments: readonly { readonly name: string; readonly runs: readonly string[] }[];
  /** How many can be looked at. */
  readonly episodes: number;
};

export type LessonKind = "plain" | "stage" | "contract" | "chain" | "mixed";

export type Spent = {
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
  readonly spent: Spent;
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
  readonly wrappers: readonly Value[];
  /** Oldest first. Each but the first has a `round` view. */
  readonly epochs: readonly EpochSummary[];
  /** Over the latest 200 epochs, in order of appearance. A label is a task's id, or such as "seed 7". */
  readonly tasks: readonly { readonly label: string; readonly cells: readonly TaskCell[] }[];
  /** Beyond the map's size, those that were measured in the fewest epochs. */
  readonly tasksLeftOut: number;
  readonly spent: Spent;
};

export type LessonView = {
  readonly wrapperSet: string;
  readonly kind: LessonKind;
  readonly wrappers: readonly Value[];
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
  readonly wrappers: readonly Value[];
  readonly validation: Rate | null;
  readonly faults: number;
  readonly baselineRate: number | null;
  readonly witness: readonly Value[] | null;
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
      readonly findings: readonly {
        readonly kind: string;
        readonly tasks: number;
        readonly text: string;
      }[];
      readonly flaws: readonly {
        readonly text: string;
        readonly task: string;
        /** Otherwise it is a model's opinion. */
        readonly isMeasured: boolean;
        readonly citations: readonly {
          readonly episode: number;
          readonly step: number;
          readonly action: Value;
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

export type Outcome = "success" | "failure" | "fault" | "unknown";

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
  readonly outcome: Outcome;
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
export type Moment = {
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
  readonly wrappers: readonly Value[];
  readonly score: number | null;
  readonly legs: readonly {
    readonly env: string;
    readonly ran: boolean;
    readonly success: boolean | null;
  }[];
  readonly moments: readonly Moment[];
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

export type Snapshot = {
  /** Such as E_4, A_0, A_T or batch_3. */
  readonly point: string;
  readonly trainTasksSeen: number | null;
  readonly tasks: number;
  /** The faulted ones included, as losses. */
  readonly episodes: number;
  readonly faults: number;
  readonly rate: number | null;
  readonly interval: Interval | null;
  readonly score: number | null;
};

/** A paired comparison of mean scores on one view. */
export type Gain = {
  readonly view: string;
  readonly from: string;
  readonly to: string;
  readonly label: "beneficial" | "harmful" | "neutral" | "inconclusive";
  readonly tasks: number;
  readonly runs: { readonly before: number; readonly after: number };
  readonly faults: { readonly before: number; readonly after: number };
  readonly difference: number | null;
  readonly interval: Interval | null;
};

export type ExperimentView = {
  readonly name: string;
  readonly runs: readonly {
    readonly name: string;
    readonly method: string | null;
    readonly model: string | null;
    /** The comparison that was named in advance. Null until it can be made. */
    readonly verdict: Gain | null;
    readonly views: readonly {
      readonly view: string;
      readonly kind: "train" | "tracked" | "final";
      readonly snapshots: readonly Snapshot[];
    }[];
    /** For each view but train, its first snapshot against its last, with the ids of the tasks that changed. */
    readonly gains: readonly (Gain & {
      readonly fixed: readonly string[];
      readonly forgotten: readonly string[];
    })[];
    /** Training is all that made the last snapshot, so set it against `verdict`. */
    readonly spent: Readonly<
      Record<
        "training" | "evaluation",
        {
          readonly episodes: number;
          readonly steps: number | null;
          readonly tokens: number | null;
          /** Null unless every token has a price. */
          readonly money: number | null;
        }
      >
    >;
  }[];
  /** `from` and `to` name arms. */
  readonly betweenArms: readonly Gain[];
  readonly notes: readonly string[];
};

/** Milliseconds for one step of a batch. Each is the upper edge of a histogram's bucket. */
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
