import { createHash, timingSafeEqual } from "node:crypto";
import { isIP } from "node:net";
import { ServerInterceptingCall, type ServerInterceptor } from "@grpc/grpc-js";
import { RiglineError } from "../core/errors.js";
import { errorStatus } from "./calls.js";

const HEALTH_SERVICE = "/grpc.health.v1.Health/";

/** Whether only this machine can reach a host. */
export function isLoopback(host: string): boolean {
  return host === "localhost" || host === "[::1]" || (isIP(host) === 4 && host.startsWith("127."));
}

export function isSameSecret(given: string, expected: string): boolean {
  // Digests have one length, which a comparison in constant time needs.
  const digest = (text: string) => createHash("sha256").update(text).digest();
  return timingSafeEqual(digest(given), digest(expected));
}

/** Refuses every call without the token, except those of the health service. */
export function requireToken(token: string): ServerInterceptor {
  return (method, call) =>
    new ServerInterceptingCall(call, {
      start: (listen) =>
        listen({
          onReceiveMetadata(metadata, proceed) {
            const [given] = metadata.get("authorization");
            const isRight = isSameSecret(String(given), `Bearer ${token}`);
            if (isRight || method.path.startsWith(HEALTH_SERVICE)) return proceed(metadata);
            const problem = given
              ? "The token is wrong."
              : "This server needs a token. Pass token=.";
            call.sendStatus(errorStatus(new RiglineError("unauthenticated", problem)));
          },
        }),
    });
}
