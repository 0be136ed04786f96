// What the server and the process of a `js:` module say to each other, in V8's own serialization.

import type { Batch } from "../../core/batch.js";
import type { DeadlineOptions } from "../../core/deadlines.js";
import type { Description } from "../../core/environment.js";
import type { ErrorCode } from "../../core/errors.js";
import type { NamedTask } from "../../core/tasks.js";
import type { TimeLimits } from "../single/copies.js";
import type { FrameChanges } from "./frame-changes.js";

/** The process's descriptors. */
export const [PIPE, ACTIVITY_FILE] = [3, 4];

/** The optional methods of an Environment that answer with a value for each lane. */
export const QUERY_METHODS = ["verify", "stateViews", "validActions", "snapshot"] as const;
export type QueryMethod = (typeof QUERY_METHODS)[number];

export interface Module {
  readonly id: string;
  readonly path: string;
  readonly kwargs: string;
  readonly laneCount: number;
  readonly renderMode: string | undefined;
  readonly stepTimeout: number | undefined;
  readonly deadlines: DeadlineOptions;
}

export interface Opened {
  readonly description: Omit<Description, "tasks">;
  /** A list may be long, so one that the process has sent already is not sent again. */
  readonly tasks: readonly NamedTask[] | "as before" | undefined;
  /** The optional methods that the environment has. */
  readonly offers: readonly (QueryMethod | "render")[];
  readonly ownProcess: boolean | undefined;
  readonly limits: TimeLimits;
}

/** Each part has a row for each lane of the call. */
export interface CallResult {
  readonly changes: FrameChanges;
  readonly observations?: Batch;
  readonly answers?: readonly unknown[];
}

export type ModuleReply = readonly [
  id: number,
  value: unknown,
  error?: { readonly code: ErrorCode; readonly message: string },
];
