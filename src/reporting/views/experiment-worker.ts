// An experiment's statistics can take seconds, which no stream should wait for.

import { once } from "node:events";
import { Worker } from "node:worker_threads";
import { RiglineError } from "../../core/errors.js";
import type { ExperimentView } from "../api/experiment.js";

export interface FoundExperiment {
  readonly name: string;
  /** It changes with the records. */
  readonly stamp: string;
  readonly runs: readonly { readonly name: string; readonly records: string }[];
}

/** A thread cannot load TypeScript. This path leads to the build from both src/ and dist/. */
const THREAD_FILE = new URL("../../../dist/reporting/views/experiment-thread.js", import.meta.url);
const KEPT_MS = 60_000;

/** An idle thread is kept, because starting one takes longer than computing most views. */
let spare: { readonly thread: Worker; readonly expiry: NodeJS.Timeout } | undefined;

export async function viewOnThread(found: FoundExperiment): Promise<ExperimentView> {
  const thread = takeSpare() ?? startThread();
  thread.ref();
  thread.postMessage(found);
  const [{ view, code, message }] = await once(thread, "message");
  keep(thread);
  if (view) return view;
  throw new RiglineError(code, message);
}

/** A thread ends only with an error, which `once` passes to a view that is waiting. */
function startThread(): Worker {
  const thread = new Worker(THREAD_FILE, { execArgv: [] });
  return thread.on("error", () => spare?.thread === thread && takeSpare());
}

function takeSpare(): Worker | undefined {
  const taken = spare;
  spare = undefined;
  clearTimeout(taken?.expiry);
  return taken?.thread;
}

function keep(thread: Worker): void {
  const dismiss = () => void takeSpare()?.terminate();
  dismiss();
  thread.unref();
  spare = { thread, expiry: setTimeout(dismiss, KEPT_MS).unref() };
}
