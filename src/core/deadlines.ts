import { invalid } from "./errors.js";

/** All timeouts here are in seconds. */
export const DEFAULT_STEP_TIMEOUT = 600;
export const DEFAULT_START_TIMEOUT = 300;
/** Node's timers overflow at about twice this. */
export const MAX_TIMEOUT = 1_000_000;

/** The operator's settings. A ref's own `stepTimeout` comes before them. */
export interface DeadlineOptions {
  /** For one reset or step of one copy of an environment. */
  readonly stepTimeout?: number | undefined;
  /** For starting a worker, importing a module, or building one copy. */
  readonly startTimeout?: number | undefined;
}

export function checkStepTimeout(seconds: number | undefined): number | undefined {
  if (seconds === undefined || (seconds > 0 && seconds <= MAX_TIMEOUT)) return seconds;
  const range = `above 0 and at most ${MAX_TIMEOUT.toLocaleString("en-US")}`;
  throw invalid(`step_timeout must be a number of seconds ${range}, not ${seconds}.`);
}

/** The work's result, or undefined if it takes longer than this. */
export async function within<T>(milliseconds: number, work: Promise<T>): Promise<T | undefined> {
  let timer: NodeJS.Timeout | undefined;
  const late = new Promise<undefined>((resolve) => {
    timer = setTimeout(() => resolve(undefined), milliseconds);
  });
  try {
    return await Promise.race([work, late]);
  } finally {
    clearTimeout(timer);
  }
}
