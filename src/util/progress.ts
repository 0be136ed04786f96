/** How far a piece of work has come. */
export interface ProgressUpdate {
  /** A new name restarts the estimate of the time left. */
  readonly name: string;
  readonly done: number;
  readonly total: number;
  /** In the singular. */
  readonly unit: string;
  readonly note?: string | undefined;
  /** Units of later work, which the estimate should include. */
  readonly after?: number | undefined;
  /** The total is a budget, so the work may end short of it. */
  readonly isBudget?: boolean | undefined;
}

export type ShowProgress = (progress: ProgressUpdate) => void;

/** Where long work sends its progress and its warnings. */
export interface Monitor {
  readonly show: ShowProgress;
  readonly warn: (text: string) => void;
}
