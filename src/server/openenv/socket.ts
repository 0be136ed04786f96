// `/ws`: one session a connection, and one reply for each message, in order.

import type { WebSocket } from "ws";
import { type ErrorCode, invalid } from "../../core/errors.js";
import { checkNesting, type Limits } from "../../core/input/limits.js";
import { readPlainJson, writePlainJson } from "../../core/input/plain-json.js";
import { isObject, type Json, type JsonObject, show } from "../../core/json.js";
import { errorMessage } from "../grpc/calls.js";
import { requireFields } from "./messages.js";
import type { OpenEnvSession, Source } from "./session.js";
import type { Sessions } from "./sessions.js";

/** Beyond this many unanswered messages, the socket stops reading. */
const MAX_PENDING = 16;
const PINGS_PER_TIMEOUT = 4;

const CODES: Partial<Record<ErrorCode, string>> = {
  invalid_argument: "VALIDATION_ERROR",
  invalid_action: "VALIDATION_ERROR",
  unknown_environment: "FACTORY_ERROR",
  not_allowed: "FACTORY_ERROR",
  not_found: "FACTORY_ERROR",
  unavailable: "FACTORY_ERROR",
  cancelled: "SESSION_ERROR",
};

/** `id` names a session that `/mcp` made. Without one, the socket gets its own. */
export function serveSocket(
  socket: WebSocket,
  sessions: Sessions,
  source: Source,
  id: string | null,
): void {
  // A "close" follows every error.
  socket.on("error", () => {});
  try {
    converse(socket, sessions, id === null ? sessions.create(source) : sessions.find(id));
  } catch (error) {
    socket.send(writePlainJson(failure(error, id === null ? "CAPACITY_REACHED" : "SESSION_ERROR")));
    socket.close();
  }
}

function converse(socket: WebSocket, sessions: Sessions, session: OpenEnvSession): void {
  const pings = setInterval(() => socket.ping(), sessions.timeoutMs / PINGS_PER_TIMEOUT).unref();
  sessions.onEnd(session, () => {
    clearInterval(pings);
    socket.close();
  });
  socket.on("close", () => void sessions.end(session));
  for (const sign of ["message", "ping", "pong"])
    socket.on(sign, () => sessions.heardFrom(session));

  let pending = 0;
  socket.on("message", async (bytes) => {
    if (++pending >= MAX_PENDING) socket.pause();
    const turn = session.inTurn(async () => {
      const reply = await answer(session, String(bytes), sessions.context.limits).catch(failure);
      if (!reply) return sessions.end(session);
      // A client that does not read its answers gets no more work done.
      await new Promise((sent) => socket.send(writePlainJson(reply), sent));
    });
    await turn.catch(errorMessage);
    if (--pending < MAX_PENDING) socket.resume();
  });
}

/** Undefined for `close`, which has no reply. */
async function answer(
  session: OpenEnvSession,
  text: string,
  limits: Limits,
): Promise<JsonObject | undefined> {
  let message: Json;
  try {
    message = readPlainJson(text);
  } catch (error) {
    return failure(error, "INVALID_JSON");
  }
  checkNesting(limits, "The message", message);
  if (!isObject(message)) throw invalid(`A message is an object, not ${show(message)}.`);
  const { type, data = {} } = message;
  if (!isObject(data)) throw invalid(`A message's data is an object, not ${show(data)}.`);
  switch (type) {
    case "reset":
      return { type: "observation", data: await session.reset(data) };
    case "step":
      return { type: "observation", data: await step(session, data) };
    case "state":
      return { type: "state", data: session.state() };
    case "close":
      return undefined;
    default: {
      const problem = `A message's type is reset, step, state or close, not ${show(type)}.`;
      return failure(invalid(problem), "UNKNOWN_TYPE");
    }
  }
}

async function step(session: OpenEnvSession, data: JsonObject): Promise<JsonObject> {
  if (data.type === "call_tool") {
    requireFields(data, "tool_name", "arguments", "type");
    return session.callTool(data.tool_name, data.arguments);
  }
  if (data.type !== "list_tools") return session.step(data);
  const tools = (await session.tools()).map(({ name, description, parameters }) => ({
    name,
    description,
    input_schema: parameters,
  }));
  return { observation: { tools }, reward: null, done: false };
}

function failure(error: unknown, named?: string): JsonObject {
  const { code, message } = errorMessage(error);
  const data = { message, code: named ?? CODES[code] ?? "EXECUTION_ERROR", rigline_code: code };
  return { type: "error", data };
}
