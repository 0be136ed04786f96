// The rows of a metric_inputs.jsonl. SEAGym's fields keep their names and meanings, so each tool
// reads the other's records.

/** Rows without `format` are SEAGym's. */
export const RECORDS_FORMAT = 1;

export const VALIDATION_VIEW = "update_validation";
export const UPDATE_VIEW = "agent_update";

/** What was not reported is left out, never 0. */
export type RecordCost = {
  /** Always set it beside the parts: without it SEAGym adds cached tokens a second time. */
  readonly total_tokens?: number;
  /** Cached tokens included. */
  readonly input_tokens?: number;
  readonly cache_tokens?: number;
  readonly output_tokens?: number;
  readonly cost_usd?: number;
  readonly tool_calls?: number;
  /** Seconds. */
  readonly wall_time?: number;
  /** Environment steps that `steps` does not count: a Stage's, or those of the rigger's rollouts. */
  readonly env_steps?: number;
  readonly [other: string]: unknown;
};

export type TaskMode =
  | "train"
  | "validation"
  | "replay"
  | "final"
  | "final_baseline"
  | "checkpoint_eval"
  | "gate"
  | "smoke";

type CommonFields = {
  readonly run_id: string;
  readonly experiment_id: string;
  readonly split_id: string;
  readonly agent_id: string;
  /** E_0, E_<batch> or E_T; null on train and update rows. */
  readonly evaluation_point_id: string | null;
  readonly agent_checkpoint_id: string | null;
  /** A_best marks the final views of the best-validation snapshot, where that is not A_0 or A_T. */
  readonly baseline_role: "A_0" | "A_T" | "A_best" | "checkpoint" | null;
  readonly view_name: string;
  readonly attributes: Readonly<Record<string, unknown>>;
  readonly rewards: Readonly<Record<string, number>>;
  readonly cost: RecordCost;
  readonly error: string | null;
  readonly refs: Readonly<Record<string, unknown>>;
  readonly train_batch_index: number | null;
  readonly update_repeat_index: number | null;
  readonly num_updates_per_batch: number | null;
  readonly global_update_index: number | null;
  readonly num_train_tasks_seen: number;

  readonly format: typeof RECORDS_FORMAT;
  /** Names the episode or update within its run. A key that comes twice is read once. */
  readonly key: string;
  /** The hash of the state that played the episode, or that the update left. */
  readonly snapshot: string;
  /** The updater's name. */
  readonly method: string;
  readonly model: string | null;
  /** The run's name in a comparison, which runs that differ only by seed share. */
  readonly arm?: string;
  /** What else sets the arm apart, such as its batch size or task mix. */
  readonly factors?: Readonly<Record<string, string | number | boolean>>;
  /** The view whose A_T against A_0 is the run's verdict, chosen before the run. */
  readonly primary_view?: string;
};

export type TaskRow = CommonFields & {
  readonly mode: TaskMode;
  readonly task_id: string;
  /** A fault has score 0, success false and its cause in `error` too, as SEAGym expects. */
  readonly score: number;
  readonly success: boolean;
  readonly runtime_seconds: number | null;
  /** In decimal, since a seed may not fit a JSON number. */
  readonly seed: string | null;
  /** From 0, among the repeats of one task. */
  readonly attempt: number;
  readonly steps: number | null;
  /** The cause, if the episode broke down before a verdict. What the agent itself threw is only an `error`. */
  readonly fault: string | null;
  /** It was played before and not again. Its cost is what it cost then. */
  readonly cached?: boolean;
  /** The gate has used this very episode before, so the earlier row has its cost and steps. */
  readonly repeated?: true;
};

export type UpdateRow = CommonFields & {
  readonly mode: "update";
  readonly task_id: null;
  readonly score: null;
  readonly success: null;
  readonly update_summary: {
    readonly update_index: number;
    readonly changed: boolean;
    /** "updated", "unchanged", "error" or "rolled_back". */
    readonly status: string;
    readonly [other: string]: unknown;
  };
};

export type RecordRow = TaskRow | UpdateRow;

type Loose<T> = { readonly [Field in keyof T]?: T[Field] | null | undefined };

/** A row as it is read: ours or SEAGym's, with only a view for certain. */
export type ReadRow = Loose<
  Omit<TaskRow, "mode" | "view_name" | "baseline_role" | "seed"> & {
    mode: string;
    baseline_role: string;
    update_summary: Loose<{ status: string; episodes: number }>;
  }
> & { readonly view_name: string };

/** The fields that say how an episode went. */
export type RecordOutcome = Pick<
  ReadRow,
  "run_id" | "task_id" | "score" | "success" | "fault" | "error" | "mode"
>;

/** SEAGym does not tell faults from other errors, so in its rows every error counts as one. */
export function faultOf(row: RecordOutcome): string | undefined {
  return (row.fault === undefined ? row.error : row.fault) || undefined;
}

export function isEpisode(row: RecordOutcome): boolean {
  return row.mode !== "update" && (typeof row.score === "number" || faultOf(row) !== undefined);
}

/** A fault is a loss with score 0, whatever else its row says. */
export function scoreOf({ fault, score }: RecordOutcome): number {
  return fault ? 0 : (score ?? 0);
}

export function isWon({ fault, success }: RecordOutcome): boolean {
  return !fault && success === true;
}
