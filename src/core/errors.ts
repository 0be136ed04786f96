export type ErrorCode =
  | "invalid_argument"
  | "invalid_action"
  | "invalid_wrappers"
  | "invalid_policy"
  | "unknown_environment"
  | "not_allowed"
  | "not_found"
  | "conflict"
  | "needs_reset"
  | "stage_refused"
  | "no_verdict"
  | "fault"
  | "unavailable"
  | "unauthenticated"
  | "version_mismatch"
  | "cancelled"
  | "internal";

/** The one error type: a code for programs, and a message that names the cause. */
export class RiglineError extends Error {
  override readonly name = "RiglineError";

  constructor(
    readonly code: ErrorCode,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }

  /** Any other error is a bug in Rigline, and gets the code `internal`. */
  static from(error: unknown): RiglineError {
    if (error instanceof RiglineError) return error;
    return new RiglineError("internal", messageOf(error), { cause: error });
  }
}

const withCode = (code: ErrorCode) => (message: string) => new RiglineError(code, message);

/** The error for bad input. */
export const invalid = withCode("invalid_argument");
export const notFound = withCode("not_found");
export const notAllowed = withCode("not_allowed");
export const conflict = withCode("conflict");
export const unavailable = withCode("unavailable");

/** Something outside an episode kept failing, so the episode has no score. */
export class Outage extends RiglineError {
  constructor(cause: string) {
    super("unavailable", `An episode could not be played, after several attempts. ${cause}`);
  }
}

/** Returns an outage and rethrows any other error, for work that can continue after an outage. */
export function asOutage(error: unknown): Outage {
  if (error instanceof Outage) return error;
  throw error;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function throwIfCancelled(signal: AbortSignal | undefined): void {
  if (signal?.aborted) throw new RiglineError("cancelled", "The call was cancelled.");
}

/** Precedes a program's output in a fault's cause. The output is shown to users, but never to a model. */
export const OUTPUT_FOLLOWS = " Its output ended:";

/** The part of a fault's cause that a model or an agent may see. */
export function withoutOutput(cause: string): string {
  return cause.split(OUTPUT_FOLLOWS, 1)[0] ?? "";
}

/** For work whose failure needs no explanation, such as reading a file that may be gone. */
export function tryOrUndefined<T>(work: () => T): T | undefined {
  try {
    return work();
  } catch {
    return undefined;
  }
}
