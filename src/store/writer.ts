import { Worker } from "node:worker_threads";
import type { SqlValue } from "./sql.js";

/** A statement and its values. Bytes must have a buffer to themselves, which the write takes away. */
export type Write = readonly [sql: string, ...values: SqlValue[]];

export function bytesIn(writes: readonly Write[]): Uint8Array[] {
  return writes.flatMap((write) => write.filter((value) => value instanceof Uint8Array));
}

export interface WriterData {
  readonly file: string;
  readonly pragmas: string;
  /** Set to 1 once the thread will write no more. */
  readonly closed: Int32Array;
}

/** A thread cannot load TypeScript. This path leads to the build from both src/ and dist/. */
const THREAD_FILE = new URL("../../dist/store/writer-thread.js", import.meta.url);

const CLOSE_MS = 10_000;

/** Runs transactions in order on a thread of its own, so that no stream waits for the disk. */
export class Writer {
  hasEnded = false;
  private readonly thread: Worker;
  private readonly closed = new Int32Array(new SharedArrayBuffer(4));
  private readonly waiting: ((problem: string | undefined) => void)[] = [];

  constructor(file: string, pragmas: string) {
    const workerData: WriterData = { file, pragmas, closed: this.closed };
    this.thread = new Worker(THREAD_FILE, { workerData, execArgv: [] });
    this.thread.on("message", (problem: string | undefined) => {
      this.waiting.shift()?.(problem);
      if (this.waiting.length === 0) this.thread.unref();
    });
    this.thread.on("error", ({ message }) => this.end(message));
    this.thread.on("exit", () => this.end("its thread has ended"));
  }

  get isBusy(): boolean {
    return this.waiting.length > 0;
  }

  /** Resolves once all the writes are on disk. After a rejection none of them is. */
  commit(writes: readonly Write[]): Promise<void> {
    return new Promise((resolve, reject) => {
      this.thread.postMessage(
        writes,
        bytesIn(writes).map(({ buffer }) => buffer as ArrayBuffer),
      );
      this.thread.ref();
      this.waiting.push((problem) =>
        problem === undefined ? resolve() : reject(new Error(problem)),
      );
    });
  }

  /** Blocks until the transactions under way are over, since the folder is then another server's to take. */
  close(): void {
    if (this.hasEnded) return;
    this.hasEnded = true;
    this.thread.postMessage(null);
    Atomics.wait(this.closed, 0, 0, CLOSE_MS);
  }

  private end(problem: string): void {
    this.hasEnded = true;
    for (const answer of this.waiting.splice(0)) answer(problem);
  }
}
