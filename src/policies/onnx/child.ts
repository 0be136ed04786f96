// The process that runs one model for an OnnxProcess. It is asked one thing at a time.

import { Worker } from "node:worker_threads";
import { messageOf } from "../../core/errors.js";
import type { Answer, Question } from "./process.js";
import { openHere, type Session } from "./session.js";

/** On a thread of its own, since a model that loops would never see its server go. */
const END_WITH_PARENT = `
  setInterval(() => process.ppid === ${process.ppid} || process.kill(process.pid, "SIGKILL"), 500)`;

let session: Session;

async function answer(question: Question): Promise<Answer> {
  if ("feeds" in question) return { value: await session.run(question.feeds, question.outputs) };
  session = await openHere(question.model);
  return { value: session.signature };
}

process.title = "rigline-onnx";
new Worker(END_WITH_PARENT, { eval: true }).unref();
process.on("message", async (question: Question) => {
  process.send?.(await answer(question).catch((error) => ({ problem: messageOf(error) })));
});
