// For a parser that cannot take turns on the server's thread, since it does all its work in one call.

import { type MessagePort, parentPort, Worker, workerData } from "node:worker_threads";
import { type ErrorCode, messageOf, RiglineError, unavailable } from "../../core/errors.js";

type Answer<Output> =
  { readonly output: Output } | { readonly code: ErrorCode; readonly message: string };

/**
 * Runs a program that calls `answerParent`, on a thread of its own. `program` is a path within the
 * build, since a thread cannot load TypeScript.
 */
export function runInThread<Output>(program: string, input: unknown): Promise<Output> {
  const file = new URL(`../../../dist/${program}`, import.meta.url);
  return new Promise((resolve, reject) => {
    new Worker(file, { workerData: input, execArgv: [] })
      .on("message", (answer: Answer<Output>) =>
        "output" in answer
          ? resolve(answer.output)
          : reject(new RiglineError(answer.code, answer.message)),
      )
      .on("error", (error) => reject(unavailable(`A file could not be read: ${messageOf(error)}`)));
  });
}

/** `buffersOf` names the parts of the output that are handed over without a copy. */
export async function answerParent<Input, Output>(
  work: (input: Input) => Output | Promise<Output>,
  buffersOf: (output: Output) => ArrayBuffer[] = () => [],
): Promise<void> {
  const port = parentPort as MessagePort;
  try {
    const output = await work(workerData);
    port.postMessage({ output }, buffersOf(output));
  } catch (error) {
    const { code, message } = RiglineError.from(error);
    port.postMessage({ code, message });
  }
}
