import type { Interval } from "../../stats/intervals.js";

export type SnapshotScore = {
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
      readonly snapshots: readonly SnapshotScore[];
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
