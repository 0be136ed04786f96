import type { ProgressUpdate, ShowProgress } from "../util/progress.js";
import { counted } from "../util/text.js";
import { clearStatus, printError, showStatus } from "./output.js";

/** Short work shows nothing. */
const LIVE_MS = { first: 500, between: 100 };
const LOGGED_MS = { first: 2000, between: 10_000 };
const TICK_MS = 250;

/** On stderr while `work` runs: one line that is redrawn on a terminal, or else a line now and then. */
export async function withProgress<T>(work: (show: ShowProgress) => Promise<T> | T): Promise<T> {
  const isLive = process.stderr.isTTY && process.env.TERM !== "dumb";
  const pause = isLive ? LIVE_MS : LOGGED_MS;
  let due = performance.now() + pause.first;
  let first: Start | undefined;
  let last: ProgressUpdate | undefined;
  let awaitsEstimate: boolean | undefined;
  const draw = () => {
    if (!first || !last) return;
    // If the first line came before any progress, the first estimate does not wait its turn.
    const hasEstimate = last.done > first.done;
    if (performance.now() < due && !(awaitsEstimate && hasEstimate)) return;
    awaitsEstimate = awaitsEstimate !== false && !hasEstimate;
    due = performance.now() + pause.between;
    (isLive ? showStatus : printError)(lineFor(first, last));
  };
  const timer = setInterval(draw, TICK_MS).unref();
  try {
    return await work((progress) => {
      const goesOn = progress.name === last?.name && progress.done >= last.done;
      if (!goesOn) first = { done: progress.done, time: performance.now() };
      last = progress;
      // Work that never yields starves the timer.
      draw();
    });
  } finally {
    clearInterval(timer);
    clearStatus();
  }
}

type Start = { readonly done: number; readonly time: number };

function lineFor(first: Start, last: ProgressUpdate): string {
  const { name, done, total, unit, note, after = 0, isBudget } = last;
  const parts = [`${name}: ${done.toLocaleString("en-US")} of ${counted(total, unit)}`];
  const unitsLeft = total - done + after;
  if (done > first.done && unitsLeft > 0) {
    // Timed up to now, so that the estimate grows while the work stalls.
    const msEach = (performance.now() - first.time) / (done - first.done);
    parts.push(`${isBudget ? "up to" : "about"} ${showDuration((unitsLeft * msEach) / 1000)} left`);
  }
  return parts.join(", ") + (note ? ` (${note})` : "");
}

function showDuration(seconds: number): string {
  if (seconds < 90) return `${Math.ceil(seconds)} s`;
  const minutes = Math.round(seconds / 60);
  return minutes < 90 ? `${minutes} min` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}
