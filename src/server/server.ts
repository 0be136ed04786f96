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
import { isLoopback, requireToken } from "./access.js";
import { clusterService } from "./cluster-service.js";
import { type Context, type ContextOptions, openContext } from "./context.js";
import { curriculumService } from "./curriculum-service.js";
import { environmentService } from "./environment-service.js";
import { eventService } from "./event-service.js";
import { policyService } from "./policy-service.js";
import { traceService } from "./trace-service.js";

export interface ServerOptions extends ContextOptions {
  /** HOST:PORT or unix:PATH. Port 0 picks a free one. */
  readonly listen: string;
}

export interface RunningServer {
  readonly address: string;
  /** Cancels every call, and stops the workers. */
  close(): Promise<void>;
}

const SERVICES: Record<string, (context: Context) => UntypedServiceImplementation> = {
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
  if (host !== undefined && !isLoopback(host) && token === undefined) {
    const fix = "Give it a token with --token-file, or listen on 127.0.0.1.";
    throw new RiglineError(
      "not_allowed",
      `Other machines could reach ${listen} and run its environments. ${fix}`,
    );
  }
  const context = await openContext(options);
  const server = new Server({
    "grpc.max_receive_message_length": LARGEST_MESSAGE,
    "grpc.enable_channelz": 0,
    interceptors: token === undefined ? [] : [requireToken(token)],
  });
  const protos = loadProtos("rigline/v1");
  for (const [name, implement] of Object.entries(SERVICES)) {
    server.addService(protos[name] as ServiceDefinition, implement(context));
  }
  const names = ["", ...Object.keys(SERVICES)];
  new HealthImplementation(Object.fromEntries(names.map((name) => [name, "SERVING"]))).addToServer(
    server,
  );
  new ReflectionService({ ...protos, ...loadSync(healthProto) }).addToServer(server);

  const close = async () => {
    server.forceShutdown();
    await context.close();
  };
  try {
    const port = await bind(server, listen);
    const address = host === undefined ? listen : `${host}:${port}`;
    if (context.cluster instanceof Follower) await context.cluster.link.start(address);
    return { address, close };
  } catch (error) {
    await close();
    throw error;
  }
}

/** Undefined for a Unix socket. */
export function hostOf(listen: string, verb = "listen on"): string | undefined {
  if (/^unix:./.test(listen)) return undefined;
  const [, host, port] = /^(\[[\da-f:.]+\]|[\w.-]+):(\d+)$/i.exec(listen) ?? [];
  if (host !== undefined && Number(port) < 65_536) return host;
  throw new RiglineError(
    "invalid_argument",
    `Cannot ${verb} "${listen}": give HOST:PORT or unix:PATH.`,
  );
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
