import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";
import { join } from "node:path";
import { promisify } from "node:util";
import { Server, ServerCredentials, type ServiceDefinition } from "@grpc/grpc-js";
import { invalid } from "../core/errors.js";
import { errorStatus } from "../server/grpc/calls.js";
import { startServer } from "../server/server.js";
import { loadProtos } from "../wire/definitions.js";
import type * as pb from "../wire/generated/messages.js";
import { SUITE_FOLDER } from "./cases.js";

const HOST = "127.0.0.1";
const FUTURE_VERSION = "999.0.0";

/** Starts what the cases talk to, on loopback. `values` fills their placeholders. */
export async function startServers() {
  const [token, env] = [randomUUID(), `js:${join(SUITE_FOLDER, "environment.mjs")}`];
  const allowedKwargs = { [env]: { "*": ["*"] } };
  const real = await startServer({ listen: `${HOST}:0`, token, allowed: [env], allowedKwargs });
  const newer = await startNewerServer();
  const dead = createServer((socket) => socket.destroy()).listen(0, HOST);
  await once(dead, "listening");
  return {
    values: new Map([
      ["<address>", real.address],
      ["<token>", token],
      ["<env>", env],
      ["<onnx>", join(SUITE_FOLDER, "echo.onnx")],
      ["<newer server>", `${HOST}:${newer.port}`],
      ["<dead server>", `${HOST}:${(dead.address() as AddressInfo).port}`],
    ]),
    async close() {
      dead.close();
      newer.server.forceShutdown();
      await real.close();
    },
  };
}

/** Only greets, as a release would that has left today's clients behind. */
async function startNewerServer() {
  const ListEnvironments: pb.EnvironmentServiceHandlers["ListEnvironments"] = (call, respond) => {
    if (call.metadata.get("rigline-version").length === 0) {
      respond(errorStatus(invalid("No rigline-version was sent.")));
    } else {
      respond(null, { serverVersion: FUTURE_VERSION, oldestClient: FUTURE_VERSION });
    }
  };
  const server = new Server();
  const service = loadProtos("rigline/v1")["rigline.v1.EnvironmentService"];
  server.addService(service as ServiceDefinition, { ListEnvironments });
  const bind = promisify(server.bindAsync.bind(server));
  return { server, port: await bind(`${HOST}:0`, ServerCredentials.createInsecure()) };
}
