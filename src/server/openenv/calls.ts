// The JSON-RPC calls that OpenEnv's MCPToolClient posts to `/mcp`, beside its WebSocket.

import { writePlainJson } from "../../core/input/plain-json.js";
import { isObject, type Json, type JsonObject, show } from "../../core/json.js";
import { errorMessage } from "../grpc/calls.js";
import type { Source } from "./session.js";
import type { Sessions } from "./sessions.js";

type Method = (params: JsonObject, sessions: Sessions, source: Source) => Promise<JsonObject>;

const [INVALID_REQUEST, METHOD_NOT_FOUND, SERVER_ERROR] = [-32600, -32601, -32000];

const METHODS: Record<string, Method> = {
  "openenv/session/create": async (_, sessions, source) => ({
    session_id: sessions.create(source).id,
  }),
  async "openenv/session/close"({ session_id }, sessions) {
    await sessions.end(sessions.find(session_id));
    return { closed: true };
  },
  async "tools/list"({ session_id }, sessions) {
    const session = sessions.find(session_id);
    const tools = await session.inTurn(() => session.tools());
    return {
      tools: tools.map(({ parameters, ...rest }) => ({ ...rest, inputSchema: parameters })),
    };
  },
  async "tools/call"({ session_id, name, arguments: args }, sessions) {
    const session = sessions.find(session_id);
    const { observation, ...rest } = await session.inTurn(() => session.callTool(name, args));
    const { result: data, error } = observation;
    const text = typeof data === "string" ? data : writePlainJson(data);
    return { content: [{ type: "text", text }], data, isError: error !== null, ...rest };
  },
};

export async function answerCall(
  request: Json,
  sessions: Sessions,
  source: Source,
): Promise<JsonObject> {
  const { id = null, method, params = {} } = isObject(request) ? request : ({} as JsonObject);
  const failure = (code: number, message: string) => ({
    jsonrpc: "2.0",
    id,
    error: { code, message },
  });
  if (typeof method !== "string" || !isObject(params)) {
    return failure(INVALID_REQUEST, "A request has a method and an object of params.");
  }
  const run = Object.hasOwn(METHODS, method) ? METHODS[method] : undefined;
  if (!run) {
    const known = Object.keys(METHODS).join(", ");
    return failure(METHOD_NOT_FOUND, `There is no method ${show(method)}, only: ${known}.`);
  }
  return run(params, sessions, source).then(
    (result) => ({ jsonrpc: "2.0", id, result }),
    (error) => failure(SERVER_ERROR, errorMessage(error).message),
  );
}
