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
import { traceService } from "./trace-service.js";

export interface ServerOptions extends ContextOptions {
  /** HOST:PORT or unix:PATH. Port 0 picks a free one. */
  readonly listen: string;
  /** Also serves OpenEnv's protocol, over HTTP. */
  readonly openenv?: OpenEnvSettings | undefined;
}

export interface RunningServer {
  readonly address: string;
  readonly openEnvUrl?: string | undefined;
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

export async function startServer(options: ServerOptions): Promise<RunningServer> {
  const { listen, token } = options;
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
    interceptors: token === undefined ? [] : [requireToken(token)],
  });
  const protos = loadProtos("rigline/v1");
  for (const [name, implement] of Object.entries(SERVICES)) {
    server.addService(protos[name] as ServiceDefinition, implement(context, openEnv?.clientsUrl));
  }
  const names = ["", ...Object.keys(SERVICES)];
  new HealthImplementation(Object.fromEntries(names.map((name) => [name, "SERVING"]))).addToServer(
    server,
  );
  new ReflectionService({ ...protos, ...loadSync(healthProto) }).addToServer(server);

  const close = async () => {
    server.forceShutdown();
    await openEnv?.close();
    await context.close();
  };
  try {
    const port = await bind(server, listen);
    const address = host === undefined ? listen : `${host}:${port}`;
    if (context.cluster instanceof Follower) await context.cluster.link.start(address);
    return { address, openEnvUrl: openEnv?.url, close };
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
