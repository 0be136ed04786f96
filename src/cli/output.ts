import { unavailable } from "../core/errors.js";
import { writePlainJson } from "../core/input/plain-json.js";
import type { Json } from "../core/json.js";
import { writeOutput } from "../store/output.js";
import { printable, printableJson } from "../util/printable.js";
import type { ProgressUpdate, ShowProgress } from "../util/progress.js";
import { counted } from "../util/text.js";

/** Every command has this flag. */
export interface JsonFlag {
  readonly json?: boolean;
}

// biome-ignore lint/suspicious/noControlCharactersInRegex: it finds colour codes
const COLOURS = /\x1b\[[\d;]*m/g;

const writeToStderr = process.stderr.write.bind(process.stderr);

/** How much of the terminal's last line a status covers. */
let statusWidth = 0;

export function print(text: string): void {
  clearStatus();
  process.stdout.write(`${printable(text)}\n`);
}

/** One line. A 64-bit seed is written as its digits. */
export function printJson(value: object): void {
  print(printableJson(writePlainJson(value as Json)));
}

export function printResult({ json }: JsonFlag, value: object, text: string): void {
  if (json) printJson(value);
  else print(text);
}

export function printError(text: string): void {
  process.stderr.write(`${printable(text)}\n`);
}

export function warn(text: string): void {
  printError(`Warning: ${text}`);
}

/** Redraws the status on a terminal's last line. Any other output clears it first. */
function showStatus(text: string): void {
  const width = (process.stderr.columns || 80) - 1;
  const line = printable(text).replace(/\s/g, " ").slice(0, width);
  writeToStderr(`\r${line.padEnd(statusWidth)}`);
  statusWidth = line.length;
}

function clearStatus(): void {
  if (statusWidth > 0) writeToStderr(`\r${" ".repeat(statusWidth)}\r`);
  statusWidth = 0;
}

/** Whatever environments print is passed on to our stderr. From now on it arrives as plain text. */
export function guardStreams(): void {
  process.stderr.write = (chunk: string | Uint8Array, ...rest: unknown[]): boolean => {
    clearStatus();
    const text = typeof chunk === "string" ? chunk : Buffer.from(chunk).toString();
    const plain = printable(text.replace(COLOURS, "").replace(/\r\n?/g, "\n"));
    return Reflect.apply(writeToStderr, undefined, [plain, ...rest]);
  };
  // A reader such as `head` may leave before we are done.
  process.stdout.on("error", () => {});
  process.stderr.on("error", () => {});
}

/** Writes to `out`, where a file appears only once it is whole, or else to stdout while it is read. */
export async function writeText(
  chunks: AsyncIterable<string> | Iterable<string>,
  out: string | undefined,
): Promise<void> {
  if (out === undefined) {
    for await (const chunk of chunks) {
      clearStatus();
      if (await new Promise((written) => process.stdout.write(chunk, written)).then(hasReaderLeft))
        return;
    }
    return;
  }
  await writeOutput(out, async (write) => {
    for await (const chunk of chunks) await write(chunk);
  });
}

/** A reader may leave, but a full disk must not pass for a whole export. */
function hasReaderLeft(failure: unknown): boolean {
  if (!failure) return false;
  const { code, message } = failure as NodeJS.ErrnoException;
  if (code === "EPIPE") return true;
  throw unavailable(`Cannot write to stdout: ${message}`);
}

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
