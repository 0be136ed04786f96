import { execFileSync } from "node:child_process";
import { on, once } from "node:events";
import { readFileSync } from "node:fs";
import { request as plainRequest } from "node:http";
import { request as secureRequest } from "node:https";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { Client, credentials, Metadata } from "@grpc/grpc-js";
import { loadSync } from "@grpc/proto-loader";
import { protoPath as healthProto } from "grpc-health-check";
import { onTestFinished } from "vitest";
import { WebSocket } from "ws";
import { ROLES } from "../../src/server/access/roles.js";
import { log } from "../../src/server/ops/log.js";
import { startServer } from "../../src/server/server.js";
import { loadProtos } from "../../src/wire/definitions.js";
import { folderWith } from "../support/commands.js";

log.level = "silent";

const reflection = (version) =>
  join(
    dirname(createRequire(import.meta.url).resolve("@grpc/reflection/package.json")),
    `build/proto/grpc/reflection/${version}/reflection.proto`,
  );

const definitions = {
  ...loadProtos("rigline/v1"),
  ...loadSync([healthProto, reflection("v1"), reflection("v1alpha")], { enums: String }),
};

/** Every RPC in the protos, ours and gRPC's own. */
export const METHODS = Object.values(definitions)
  .filter((definition) => !definition.format)
  .flatMap((service) => Object.values(service));

export const tokenOf = (role) => `secret-of-the-${role}`;
export const TOKENS = ROLES.map((role) => ({ role, name: `${role}-name`, token: tokenOf(role) }));

/** A real server on a loopback port, with a token for each role. */
export async function serve(options = {}) {
  const server = await startServer({
    listen: "127.0.0.1:0",
    allowed: [],
    token: TOKENS,
    ...options,
  });
  let closing: Promise<void> | undefined;
  const close = () => (closing ??= server.close());
  onTestFinished(close);
  const as = (role, headers = {}) => connect(server.address, tokenOf(role), headers);
  return { ...server, close, as };
}

/** Any error, in band or not, is thrown with our code. */
export function connect(address, token, headers = {}, security = credentials.createInsecure()) {
  const client = new Client(address, security, {
    "grpc.enable_http_proxy": 0,
    "grpc.max_receive_message_length": -1,
  });
  onTestFinished(() => client.close());
  const metadata = Metadata.fromHttp2Headers({
    ...headers,
    ...(token && { authorization: `Bearer ${token}` }),
  });
  const open = (name) => {
    const method = METHODS.find(({ path }) => path.endsWith(name));
    const serialize = (request) =>
      Buffer.isBuffer(request) ? request : method.requestSerialize(request);
    const stream = client.makeBidiStreamRequest(
      method.path,
      serialize,
      method.responseDeserialize,
      metadata,
    );
    const responses = on(stream, "data");
    stream.on("error", () => {});
    onTestFinished(() => stream.cancel());
    const next = async () => {
      const { value } = await responses.next().catch((error) => {
        throw coded(error.metadata.get("rigline-code")[0] ?? error.code, error.details);
      });
      const [{ error }] = value;
      if (error) throw coded(error.code, error.message);
      return value[0];
    };
    const ask = (request) => {
      stream.write(request);
      if (!method.requestStream) stream.end();
      return next();
    };
    return { stream, next, ask };
  };
  const lanes = async (request) => {
    const opened = open("/Lanes");
    await opened.ask({ open: { lanes: 1, ...request } });
    return opened;
  };
  return { open, lanes, call: (name, request = {}) => open(name).ask(request) };
}

const coded = (code, message) => Object.assign(new Error(message), { code });

/** The error of a call that must fail. */
export async function failure(call) {
  const { code, message } = await call.then(
    () => ({ code: "none", message: "It succeeded." }),
    (error) => error,
  );
  return `${code}: ${message}`;
}

export const seedsOf = (...seeds) => Buffer.from(BigUint64Array.from(seeds, BigInt).buffer);
export const wrappersOf = (...wrappers) => ({ json: JSON.stringify(wrappers) });
export const pushes = (count) => ({
  columns: [{ dtype: "DTYPE_UINT8", data: Buffer.alloc(count) }],
});

const headersOf = (token) => (token ? { authorization: `Bearer ${token}` } : {});

export async function http(
  url,
  token = undefined,
  { body = undefined, method = body ? "POST" : "GET", ...tls } = {},
) {
  const request = url.startsWith("https") ? secureRequest : plainRequest;
  const options = {
    ...tls,
    headers: headersOf(token),
    method,
    agent: false,
  };
  const [response] = await once(request(url, options).end(body), "response");
  return { status: response.statusCode, text: (await response.toArray()).join("") };
}

/** The status of the handshake, and a way to ask if it was 101. */
export function websocket(url, token, tls = {}) {
  const socket = new WebSocket(url.replace("http", "ws"), { ...tls, headers: headersOf(token) });
  onTestFinished(() => socket.terminate());
  const ask = async (type, data) => {
    socket.send(JSON.stringify({ type, data }));
    return JSON.parse(String((await once(socket, "message"))[0])).data;
  };
  return new Promise((resolve, reject) => {
    socket.on("open", () => resolve({ status: 101, ask }));
    socket.on("unexpected-response", (_, { statusCode }) => resolve({ status: statusCode }));
    socket.on("error", reject);
  });
}

/** Runs the commands that docs/access.md gives. */
export function makeCertificates() {
  const page = readFileSync(new URL("../../docs/access.md", import.meta.url), "utf8");
  const folder = folderWith({});
  execFileSync("sh", ["-ec", /```sh\n(new=.*?)```/s.exec(page)[1]], { cwd: folder, stdio: "pipe" });
  const path = (name) => join(folder, name);
  return { path, read: (name) => readFileSync(path(name)) };
}
