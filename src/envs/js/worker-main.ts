// The program of a JavaScriptWorker. It answers each request as soon as it can, in any order.

import { Socket } from "node:net";
import { deserialize, serialize } from "node:v8";
import { RiglineError } from "../../core/errors.js";
import { FrameReader, frameOf } from "../../wire/framing.js";
import { after, stackOf } from "../single/copies.js";
import { ActivityWriter } from "./activity.js";
import { ACTIVITY_FILE, type ModuleReply, PIPE } from "./messages.js";
import { ModuleHost, type ModuleRequest } from "./module-host.js";

const host = new ModuleHost(new ActivityWriter(ACTIVITY_FILE));
const pipe = new Socket({ fd: PIPE, allowHalfOpen: true });
const { exit } = process;

function answer([id, method, ...args]: ModuleRequest): void {
  const reply = (message: ModuleReply) => void pipe.write(frameOf(serialize(message)));
  const refuse = (error: unknown) => {
    const { code, message } = RiglineError.from(error);
    reply([id, undefined, { code, message }]);
  };
  try {
    // An answer that is ready leaves now, since the next request may never return.
    after(Reflect.apply(host[method], host, args), (value) => reply([id, value]))?.catch(refuse);
  } catch (error) {
    refuse(error);
  }
}

process.title = "rigline-js";
// Opening these adds to the resources in use, which would pass for something that a copy left behind.
void [process.stdout, process.stderr].map((stream) => stream.on("error", () => {}));
process.on("uncaughtException", (error) => {
  console.error(`A js: environment threw outside a call: ${stackOf(error)}`);
});

const reader = new FrameReader((message) => answer(deserialize(message)));
const leave = () => void host.close().finally(() => exit());
pipe.on("data", (chunk: Buffer) => reader.push(chunk));
pipe.on("end", leave).on("error", leave);
