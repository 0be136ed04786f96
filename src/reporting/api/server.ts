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
    readonly round: {
      readonly phase: string;
      readonly steps: number;
      readonly maxSteps: number;
    } | null;
  }[];
  readonly experiments: readonly { readonly name: string; readonly stamp: string }[];
};
