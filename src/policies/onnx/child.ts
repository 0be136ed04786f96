// The process that runs one model for an OnnxProcess. It is asked one thing at a time.

import { Worker } from "node:worker_threads";
import { messageOf } from "../../core/errors.js";
import type { OnnxReply, OnnxRequest } from "./process.js";
import { type OnnxSession, openInProcess } from "./session.js";

/** On a thread of its own, since a model that loops would never see its server go. */
const END_WITH_PARENT = `
  setInterval(() => process.ppid === ${process.ppid} || process.kill(process.pid, "SIGKILL"), 500)`;

let session: OnnxSession;

async function answer(question: OnnxRequest): Promise<OnnxReply> {
  if ("feeds" in question) return { value: await session.run(question.feeds, question.outputs) };
  session = await openInProcess(question.model);
  return { value: session.signature };
}

process.title = "rigline-onnx";
new Worker(END_WITH_PARENT, { eval: true }).unref();
process.on("message", async (question: OnnxRequest) => {
  process.send?.(await answer(question).catch((error) => ({ problem: messageOf(error) })));
});
