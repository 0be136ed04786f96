import { chmod } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import {
  Server,
  ServerCredentials,
  type ServiceDefinition,
  type UntypedServiceImplementation,
} from "@grpc/grpc-js";
import { HealthImplementation } from "grpc-health-check";
import { Follower } from "../cluster/follower.js";
import { within } from "../core/deadlines.js";
import { unavailable } from "../core/errors.js";
import { MEGABYTE } from "../core/input/limits.js";
import { loadProtos } from "../wire/definitions.js";
import { uncopiedAnswers } from "../wire/fast-path/large-answers.js";
import { hostOf, removeStaleSocket, requireGuard } from "./access/address.js";
import { admission, byRole } from "./access/admission.js";
import { isForOwnUser, OwnUserCheck } from "./access/own-user.js";
import { TokenTable } from "./access/tokens.js";
import { type Context, type ContextOptions, openContext } from "./context.js";
import { clusterService } from "./grpc/cluster-service.js";
import { curriculumService } from "./grpc/curriculum-service.js";
import { serveDirectLanes } from "./grpc/direct-lanes.js";
import { environmentService, type OtherEndpoints } from "./grpc/environment-service.js";
import { eventService } from "./grpc/event-service.js";
import { experimentService } from "./grpc/experiments/service.js";
import { policyService } from "./grpc/policy-service.js";
import { addReflection } from "./grpc/reflection.js";
import { traceService } from "./grpc/trace-service.js";
import type { HttpServer } from "./http/server.js";
import type { OpenEnvEndpoint } from "./openenv/endpoint.js";
import type { OpenEnvSettings } from "./openenv/settings.js";

export interface ServerOptions extends ContextOptions {
  /** HOST:PORT or unix:PATH. Port 0 picks a free one. */
  readonly listen: string;
  /** Also serves OpenEnv's protocol, over HTTP. */
  readonly openenv?: OpenEnvSettings | undefined;
  /** A private server's dashboard has the URL that it last had under this name. */
  readonly dashboardName?: string | undefined;
  /** Seconds between pings, and for a client to answer one before it is dropped. */
  readonly keepalive?: number | undefined;
}

type Service = (context: Context, endpoints: OtherEndpoints) => UntypedServiceImplementation;

const SERVICES: Record<string, Service> = {
  "rigline.v1.EnvironmentService": environmentService,
  "rigline.v1.CurriculumService": curriculumService,
  "rigline.v1.PolicyService": policyService,
  "rigline.v1.ExperimentService": experimentService,
  "rigline.v1.EventService": eventService,
  "rigline.v1.TraceService": traceService,
  "rigline.v1.ClusterService": clusterService,
};

const DEFAULT_KEEPALIVE = 20;
/** For the last answers to leave, since a frozen client never closes its connection. */
const FLUSH_MS = 250;

export type RunningServer = Awaited<ReturnType<typeof startServer>>;

export async function startServer(options: ServerOptions) {
  const { listen } = options;
  const host = hostOf(listen);
  if (options.follow !== undefined) hostOf(options.follow, "follow");
  requireGuard(listen, options);
  const context = await openContext(options);
  const { health, metrics, cluster } = context;
  const server = grpcServer(context, options);
  let openEnv: OpenEnvEndpoint | undefined;
  let direct: Awaited<ReturnType<typeof serveDirectLanes>> | undefined;
  let scraped: HttpServer | undefined;
  let dashboard: HttpServer | undefined;

  /** Takes no new calls, and gives those under way this many seconds to finish. Then `close` it. */
  const drain = async (seconds: number) => {
    health.stop();
    await within(seconds * 1000, context.drain.begin());
    // Not sooner, since gRPC drops a closing connection, and its calls, at the next keepalive ping.
    await within(FLUSH_MS, new Promise((resolve) => server.tryShutdown(resolve)));
  };
  /** Cancels every call, and stops the workers. */
  const close = async () => {
    server.forceShutdown();
    direct?.close();
    scraped?.close();
    dashboard?.close();
    await openEnv?.close();
    // Streams hear that they have ended in a later turn, and then count their unfinished episodes.
    await within(FLUSH_MS, context.drain.begin());
    await sleep(0);
    await context.close();
  };
  try {
    if (options.dashboard !== undefined) {
      const { startDashboard } = await import("./http/dashboard.js");
      dashboard = await startDashboard(context, options.dashboard, options);
    }
    if (options.openenv) {
      const { startOpenEnv } = await import("./openenv/endpoint.js");
      openEnv = await startOpenEnv(context, options.openenv, options);
    }
    if (metrics && options.metrics !== undefined) {
      const { metricsSite, startHttp } = await import("./http/server.js");
      const site = metricsSite(context, metrics);
      scraped = await startHttp(site, context, { ...options, listen: options.metrics });
    }
    if (context.isPrivate && host === undefined && !options.token && !options.tls)
      direct = await serveDirectLanes(context, listen);
    addServices(server, context, { openenvUrl: openEnv?.clientsUrl, lanesSocket: direct?.path });
    await removeStaleSocket(listen);
    const port = await bind(server, options);
    const address = host === undefined ? listen : `${host}:${port}`;
    if (cluster instanceof Follower) await cluster.link.start(address);
    health.check();
    return {
      address,
      openEnvUrl: openEnv?.url,
      metricsUrl: scraped && `${scraped.url}/metrics`,
      dashboardUrl: dashboard?.url,
      drain,
      close,
    };
  } catch (error) {
    await close();
    throw error;
  }
}

function grpcServer(context: Context, options: ServerOptions): Server {
  const { token, keepalive = DEFAULT_KEEPALIVE } = options;
  const largest = context.limits.message_mb * MEGABYTE;
  // A Unix socket's mode keeps other users out.
  const checksOwner = isForOwnUser(options) && hostOf(options.listen) !== undefined;
  const ownUser = checksOwner ? new OwnUserCheck() : undefined;
  return new Server({
    "grpc.max_receive_message_length": largest,
    "grpc.max_send_message_length": largest,
    "grpc.enable_channelz": 0,
    "grpc.keepalive_time_ms": keepalive * 1000,
    "grpc.keepalive_timeout_ms": keepalive * 1000,
    interceptors: [admission(context, new TokenTable(token), ownUser), uncopiedAnswers(largest)],
  });
}

function addServices(server: Server, context: Context, endpoints: OtherEndpoints): void {
  const protos = loadProtos("rigline/v1");
  for (const [name, implement] of Object.entries(SERVICES)) {
    const handlers = byRole((role) => implement({ ...context, role }, endpoints));
    server.addService(protos[name] as ServiceDefinition, context.drain.counting(handlers));
  }
  const { health } = context;
  const statuses = new HealthImplementation();
  health.onChange(() => {
    for (const name of ["", ...Object.keys(SERVICES)]) {
      statuses.setStatus(name, health.serves(name) ? "SERVING" : "NOT_SERVING");
    }
  });
  statuses.addToServer(server);
  addReflection(server, protos);
}

async function bind(server: Server, options: ServerOptions): Promise<number> {
  const { listen, tls, acceptsCallables, withoutToken } = options;
  const isUnix = hostOf(listen) === undefined;
  const isOwnersOnly = acceptsCallables || isForOwnUser(options);
  const credentials = tls
    ? ServerCredentials.createSsl(
        tls.clientCa ?? null,
        [{ cert_chain: tls.cert, private_key: tls.key }],
        tls.clientCa !== undefined,
      )
    : ServerCredentials.createInsecure();
  // With a chmod afterwards, another user could connect in between.
  const mask = isUnix && isOwnersOnly ? process.umask(0o077) : undefined;
  try {
    const bindTo = promisify(server.bindAsync.bind(server));
    const port = await bindTo(listen, credentials).catch((error) => {
      throw unavailable(`Cannot listen on ${listen}: ${error.message}`);
    });
    if (isUnix && withoutToken && !isOwnersOnly) await chmod(listen.slice("unix:".length), 0o777);
    return port;
  } finally {
    if (mask !== undefined) process.umask(mask);
  }
}
