import type { ErrorCode } from "../../core/errors.js";
import { writePlainJson } from "../../core/input/plain-json.js";
import type { Json } from "../../core/json.js";
import { errorMessage } from "../grpc/calls.js";

export interface HttpReply {
  readonly status: number;
  readonly headers: Readonly<Record<string, string>>;
  readonly body: string;
}

const STATUS: Partial<Record<ErrorCode, number>> = {
  unauthenticated: 401,
  not_allowed: 403,
  not_found: 404,
  unknown_environment: 404,
  conflict: 409,
  fault: 500,
  internal: 500,
  unavailable: 503,
};

export function jsonReply(value: Json, status = 200): HttpReply {
  const headers = {
    "content-type": "application/json",
    "x-content-type-options": "nosniff",
    "cache-control": "no-store",
    ...(status === 401 && { "www-authenticate": 'Basic realm="Rigline"' }),
  };
  return { status, headers, body: writePlainJson(value) };
}

export function errorReply(error: unknown): HttpReply {
  const { code, message } = errorMessage(error);
  return jsonReply({ code, message }, STATUS[code] ?? 400);
}
