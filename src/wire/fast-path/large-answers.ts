// gRPC copies each answer into two new buffers. For a stream of images, collecting those as garbage
// costs the server more than all its other work.

import type { ServerHttp2Stream } from "node:http2";
import type { ServerInterceptingCall, ServerInterceptor } from "@grpc/grpc-js";
import { lengthOf, responseParts } from "./response-parts.js";

const LANES = "/rigline.v1.EnvironmentService/Lanes";

/** Writes large observations straight from their buffers. The bytes on the wire are still gRPC's. */
export function uncopiedAnswers(maxBytes: number): ServerInterceptor {
  return ({ path }, call) => {
    // This field is private. Without it, gRPC sends every answer itself.
    const { stream } = call as { stream?: ServerHttp2Stream };
    if (path !== LANES || !stream) return call as ServerInterceptingCall;
    const sendMessage = call.sendMessage.bind(call);
    call.sendMessage = (response, sent) => {
      const parts = stream.headersSent && stream.writable ? responseParts(response) : undefined;
      if (!parts || lengthOf(parts) > maxBytes) sendMessage(response, sent);
      else writeMessage(stream, parts, sent);
    };
    return call as ServerInterceptingCall;
  };
}

/** A write that fails destroys the stream, which cancels the call. */
function writeMessage(stream: ServerHttp2Stream, parts: readonly Uint8Array[], sent: () => void) {
  // The first byte says that the message is not compressed.
  const header = Buffer.alloc(5);
  header.writeUInt32BE(lengthOf(parts), 1);
  stream.cork();
  stream.write(header);
  for (const part of parts.slice(0, -1)) stream.write(part);
  stream.write(parts.at(-1), (error) => error || sent());
  stream.uncork();
}
