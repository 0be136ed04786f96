import type { EventEmitter } from "node:events";
import { type handleUnaryCall, Metadata, type StatusObject, status } from "@grpc/grpc-js";
import { type ErrorCode, RiglineError } from "../../core/errors.js";
import { abridged, wellFormed } from "../../util/text.js";
import { log } from "../ops/log.js";

const STATUS: Record<ErrorCode, status> = {
  invalid_argument: status.INVALID_ARGUMENT,
  invalid_action: status.INVALID_ARGUMENT,
  invalid_wrappers: status.INVALID_ARGUMENT,
  invalid_policy: status.INVALID_ARGUMENT,
  unknown_environment: status.NOT_FOUND,
  not_found: status.NOT_FOUND,
  not_allowed: status.PERMISSION_DENIED,
  conflict: status.FAILED_PRECONDITION,
  needs_reset: status.FAILED_PRECONDITION,
  stage_refused: status.FAILED_PRECONDITION,
  no_verdict: status.FAILED_PRECONDITION,
  fault: status.ABORTED,
  unavailable: status.FAILED_PRECONDITION,
  unauthenticated: status.UNAUTHENTICATED,
  version_mismatch: status.FAILED_PRECONDITION,
  cancelled: status.CANCELLED,
  internal: status.INTERNAL,
};

/** A status travels in a header, which clients refuse beyond about 8 KB. */
const MAX_DETAILS_LENGTH = 6000;

/** How many errors of each code this process has sent. */
export const errorCounts = new Map<ErrorCode, number>();

/** An error as a message within a stream. */
export function errorMessage(error: unknown): { code: ErrorCode; message: string } {
  const { code, message } = RiglineError.from(error);
  errorCounts.set(code, (errorCounts.get(code) ?? 0) + 1);
  if (code === "internal") log.error({ err: error }, "internal error");
  return { code, message: wellFormed(message) };
}

export function errorStatus(error: unknown): StatusObject {
  const { code, message } = errorMessage(error);
  const metadata = new Metadata();
  metadata.set("rigline-code", code);
  let details = message;
  for (let kept = MAX_DETAILS_LENGTH; encodeURI(details).length > MAX_DETAILS_LENGTH; kept *= 0.8)
    details = abridged(message, kept);
  return { code: STATUS[code], details, metadata };
}

export function unary<Request, Response>(
  handle: (request: Request, call: EventEmitter) => Response | Promise<Response>,
): handleUnaryCall<Request, Response> {
  return async (call, respond) => {
    try {
      respond(null, await handle(call.request, call));
    } catch (error) {
      respond(errorStatus(error));
    }
  };
}
