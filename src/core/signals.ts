import { RiglineError } from "./errors.js";

/**
 * Runs work with a signal that aborts when any of these does. Node keeps a signal from
 * `AbortSignal.any` for as long as it has a listener, and with it all that the listener can reach.
 */
export async function withAnySignal<T>(
  signals: readonly (AbortSignal | undefined)[],
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const any = AbortSignal.any(signals.filter((signal) => signal !== undefined));
  const own = new AbortController();
  const forward = () => own.abort(any.reason);
  if (any.aborted) forward();
  any.addEventListener("abort", forward);
  try {
    return await work(own.signal);
  } finally {
    any.removeEventListener("abort", forward);
  }
}

/** Stops waiting once the signal aborts. The work continues, and its outcome is ignored. */
export function unlessCancelled<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const cancel = () => reject(new RiglineError("cancelled", "The call was cancelled."));
    if (signal.aborted) cancel();
    signal.addEventListener("abort", cancel);
    void work.then(resolve, reject).finally(() => signal.removeEventListener("abort", cancel));
  });
}
