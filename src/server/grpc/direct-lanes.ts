// A private server's second socket, which carries `Lanes` calls as bare frames. For a cheap
// environment, HTTP/2 and the client's gRPC threads cost more than the step itself.

import { EventEmitter, once } from "node:events";
import { createServer, type Socket } from "node:net";
import { resolve } from "node:path";
import type { MessageTypeDefinition } from "@grpc/proto-loader";
import { invalid, messageOf, unavailable } from "../../core/errors.js";
import { MEGABYTE, overLimit } from "../../core/input/limits.js";
import { lazy } from "../../util/lazy.js";
import { loadProtos } from "../../wire/definitions.js";
import { lengthOf, responseParts } from "../../wire/fast-path/response-parts.js";
import { FrameReader, frameOf, headerOf } from "../../wire/framing.js";
import type * as pb from "../../wire/generated/messages.js";
import { removeStaleSocket } from "../access/address.js";
import type { Context } from "../context.js";
import { errorMessage } from "./calls.js";
import { type LanesCall, LanesStream } from "./lanes-stream.js";

type Codec = Pick<MessageTypeDefinition<object, object>, "serialize" | "deserialize">;

const codecs = lazy(() => {
  const codec = (name: string) => loadProtos("rigline/v1")[`rigline.v1.${name}`] as Codec;
  return {
    request: codec("LanesRequest"),
    response: codec("LanesResponse"),
    error: codec("Error"),
  };
});

/** Listens beside the Unix socket `listen`. It asks for no token, and only its owner can open it. */
export async function serveDirectLanes(context: Context, listen: string) {
  const path = `${resolve(listen.slice("unix:".length))}.lanes`;
  await removeStaleSocket(`unix:${path}`);
  let paths = 0;
  const sockets = new Set<Socket>();
  const server = createServer((socket) => {
    sockets.add(socket.on("close", () => sockets.delete(socket)));
    const call = new DirectCall(socket, context);
    try {
      socket.on("close", context.quotas.hold("streams", 1));
      new LanesStream(context, call, () => `${path}${paths++}`);
    } catch (error) {
      call.refuse(error);
    }
  });
  const mask = process.umask(0o077);
  server.listen(path);
  process.umask(mask);
  await once(server, "listening").catch((error) => {
    throw unavailable(`Cannot listen on unix:${path}: ${messageOf(error)}`);
  });
  return {
    path,
    close() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}

const END = frameOf(new Uint8Array(0));

/** One connection, with the events of a gRPC call. */
class DirectCall extends EventEmitter implements LanesCall {
  /** It takes no more requests. */
  private isOver = false;
  private readonly largest: number;
  private readonly codecs = codecs();

  constructor(
    private readonly socket: Socket,
    private readonly context: Context,
  ) {
    super();
    this.largest = context.limits.message_mb * MEGABYTE;
    const reader = new FrameReader((frame) => this.take(frame));
    socket.on("data", (chunk: Buffer) => {
      if (this.isOver) return;
      reader.push(chunk);
      if (reader.awaited > this.largest) this.refuseSize("The request", reader.awaited);
    });
    socket.on("drain", () => this.emit("drain"));
    socket.on("error", () => {});
    socket.on("close", () => this.isOver || this.emit("cancelled"));
    this.on("error", () => socket.end());
  }

  get writableNeedDrain(): boolean {
    return this.socket.writableNeedDrain;
  }

  get destroyed(): boolean {
    return this.socket.destroyed;
  }

  get writableEnded(): boolean {
    return this.socket.writableEnded;
  }

  write(response: pb.LanesResponse, sent?: () => void): void {
    const { socket } = this;
    if (!socket.writable) return;
    const parts = responseParts(response) ?? [this.codecs.response.serialize(response)];
    const length = lengthOf(parts);
    if (length > this.largest) this.refuseSize("The answer", length);
    else if (parts.length === 1) socket.write(frameOf(parts[0] as Uint8Array), sent);
    else {
      socket.cork();
      socket.write(headerOf(length));
      for (const [i, part] of parts.entries())
        socket.write(part, i === parts.length - 1 ? sent : undefined);
      socket.uncork();
    }
  }

  pause(): void {
    if (!this.isOver) this.socket.pause();
  }

  resume(): void {
    this.socket.resume();
  }

  isPaused(): boolean {
    return this.socket.isPaused();
  }

  end(): void {
    this.socket.end();
  }

  /** Ends the call with an error. It goes on reading, so that a client in mid-write hears of it. */
  refuse(error: unknown): void {
    this.isOver = true;
    const said = frameOf(this.codecs.error.serialize(errorMessage(error)));
    this.socket.end(Buffer.concat([END, said])).resume();
    this.emit("cancelled");
  }

  private refuseSize(what: string, bytes: number): void {
    if (!this.socket.writable) return;
    const fact = `${what} is ${bytes.toLocaleString("en-US")} bytes`;
    this.refuse(invalid(overLimit(this.context.limits, "message_mb", fact)));
  }

  private take(frame: Buffer): void {
    if (this.isOver) return;
    if (frame.length === 0) {
      this.isOver = true;
      this.emit("end");
    } else if (frame.length > this.largest) {
      this.refuseSize("The request", frame.length);
    } else {
      const request = this.decode(frame);
      if (request) this.emit("data", request);
      else this.refuse(invalid("The request is not a valid message of this call."));
    }
  }

  private decode(frame: Buffer): object | undefined {
    try {
      return this.codecs.request.deserialize(frame);
    } catch {
      return undefined;
    }
  }
}
