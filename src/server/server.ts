import {
  Server,
  ServerCredentials,
  type ServiceDefinition,
  type UntypedServiceImplementation,
} from "@grpc/grpc-js";
import { loadSync } from "@grpc/proto-loader";
import { ReflectionService } from "@grpc/reflection";
import { HealthImplementation, protoPath as healthProto } from "grpc-health-check";
import { Follower } from "../cluster/follower.js";
import { within } from "../cluster/timing.js";
import { RiglineError } from "../core/errors.js";
import { loadProtos } from "../wire/definitions.js";
import { requireToken } from "./access.js";
import { hostOf, requireGuard } from "./address.js";
import { clusterService } from "./cluster-service.js";
import { type Context, type ContextOptions, openContext } from "./context.js";
import { curriculumService } from "./curriculum-service.js";
import { environmentService } from "./environment-service.js";
import { eventService } from "./event-service.js";
import { startOpenEnv } from "./openenv/endpoint.js";
import type { OpenEnvSettings } from "./openenv/settings.js";
import { policyService } from "./policy-service.js";
import { removeStaleSocket } from "./stale-socket.js";
import { traceService } from "./trace-service.js";

export interface ServerOptions extends ContextOptions {
  /** HOST:PORT or unix:PATH. Port 0 picks a free one. */
  readonly listen: string;
  /** Also serves OpenEnv's protocol, over HTTP. */
  readonly openenv?: OpenEnvSettings | undefined;
  /** Seconds between pings, and for a client to answer one before it is dropped. */
  readonly keepalive?: number | undefined;
}

export interface RunningServer {
  readonly address: string;
  readonly openEnvUrl?: string | undefined;
  /** Takes no new calls, and gives those under way this many seconds to finish. Then `close` it. */
  drain(seconds: number): Promise<void>;
  /** Cancels every call, and stops the workers. */
  close(): Promise<void>;
}

type Service = (context: Context, openEnvUrl?: string) => UntypedServiceImplementation;

const SERVICES: Record<string, Service> = {
  "rigline.v1.EnvironmentService": environmentService,
  "rigline.v1.CurriculumService": curriculumService,
  "rigline.v1.PolicyService": policyService,
  "rigline.v1.EventService": eventService,
  "rigline.v1.TraceService": traceService,
  "rigline.v1.ClusterService": clusterService,
};

const LARGEST_MESSAGE = 1024 * 1024 * 1024;
const DEFAULT_KEEPALIVE = 20;
/** For the last answers to leave, since a frozen client never closes its connection. */
const FLUSH_MS = 250;

export async function startServer(options: ServerOptions): Promise<RunningServer> {
  const { listen, token, keepalive = DEFAULT_KEEPALIVE } = options;
  const host = hostOf(listen);
  if (options.follow !== undefined) hostOf(options.follow, "follow");
  requireGuard(listen, token);
  const context = await openContext(options);
  const openEnv =
    options.openenv &&
    (await startOpenEnv(context, options.openenv, options).catch(async (error) => {
      await context.close();
      throw error;
    }));
  const server = new Server({
    "grpc.max_receive_message_length": LARGEST_MESSAGE,
    "grpc.enable_channelz": 0,
    "grpc.keepalive_time_ms": keepalive * 1000,
    "grpc.keepalive_timeout_ms": keepalive * 1000,
    interceptors: token === undefined ? [] : [requireToken(token)],
  });
  const protos = loadProtos("rigline/v1");
  for (const [name, implement] of Object.entries(SERVICES)) {
    const handlers = context.drain.counting(implement(context, openEnv?.clientsUrl));
    server.addService(protos[name] as ServiceDefinition, handlers);
  }
  const names = ["", ...Object.keys(SERVICES)];
  const health = new HealthImplementation(
    Object.fromEntries(names.map((name) => [name, "SERVING"])),
  );
  health.addToServer(server);
  new ReflectionService({ ...protos, ...loadSync(healthProto) }).addToServer(server);

  const drain = async (seconds: number) => {
    for (const name of names) health.setStatus(name, "NOT_SERVING");
    const connectionsEnded = new Promise((resolve) => server.tryShutdown(resolve));
    await within(seconds * 1000, context.drain.begin());
    await within(FLUSH_MS, connectionsEnded);
  };
  const close = async () => {
    server.forceShutdown();
    await openEnv?.close();
    await context.close();
  };
  try {
    await removeStaleSocket(listen);
    const port = await bind(server, listen);
    const address = host === undefined ? listen : `${host}:${port}`;
    if (context.cluster instanceof Follower) await context.cluster.link.start(address);
    return { address, openEnvUrl: openEnv?.url, drain, close };
  } catch (error) {
    await close();
    throw error;
  }
}

function bind(server: Server, listen: string): Promise<number> {
  return new Promise((resolve, reject) => {
    server.bindAsync(listen, ServerCredentials.createInsecure(), (error, port) => {
      if (error)
        reject(new RiglineError("unavailable", `Cannot listen on ${listen}: ${error.message}`));
      else resolve(port);
    });
  });
}
