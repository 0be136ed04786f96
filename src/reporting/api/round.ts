import type { Interval } from "../../stats/intervals.js";
import type { PlainValue, Rate } from "./common.js";
import type { EpochSummary, LessonKind } from "./curriculum.js";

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
