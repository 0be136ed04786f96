import { X509Certificate } from "node:crypto";
import {
  Client,
  type ClientDuplexStream,
  credentials,
  Metadata,
  type ServiceDefinition,
  type ServiceError,
  status,
} from "@grpc/grpc-js";
import type { PackageDefinition } from "@grpc/proto-loader";
import { type ErrorCode, messageOf, RiglineError } from "../../dist/core/errors.js";
import { loadProtos, VERSION } from "../../dist/wire/definitions.js";
import type { ProtoGrpcType as Curricula } from "../../dist/wire/generated/curriculum.js";
import type { ListEnvironmentsResponse__Output } from "../../dist/wire/generated/rigline/v1/ListEnvironmentsResponse.js";

type Services = Curricula["rigline"]["v1"];
type Methods = Services["EnvironmentService"]["service"] &
  Services["CurriculumService"]["service"] &
  Services["PolicyService"]["service"];
type Method = keyof Methods & string;
export type Request<Name extends Method> = Parameters<Methods[Name]["requestSerialize"]>[0];
export type Response<Name extends Method> = ReturnType<Methods[Name]["responseDeserialize"]>;

const SERVICES = ["EnvironmentService", "CurriculumService", "PolicyService"];
const CONNECT_MS = 20_000;
const OLDEST_SERVER = "0.2.0";
const LOCAL = /^(unix:|(localhost|127\.[\d.]+|0\.0\.0\.0|\[::1?\])(:|$))/i;
const CODES: Partial<Record<status, ErrorCode>> = {
  [status.CANCELLED]: "cancelled",
  [status.DEADLINE_EXCEEDED]: "unavailable",
  [status.RESOURCE_EXHAUSTED]: "invalid_argument",
  [status.UNAUTHENTICATED]: "unauthenticated",
  [status.UNAVAILABLE]: "unavailable",
};

/** In PEM. `ca` vouches for the server, in place of the system's authorities. The others are for mutual TLS. */
export type Tls = Readonly<Partial<Record<"ca" | "cert" | "key", string | Uint8Array>>>;

let protos: PackageDefinition | undefined;

/** gRPC calls to one server, with every failure as a RiglineError. */
export class Transport {
  private readonly channel: Client;
  private readonly methods: ServiceDefinition;
  private readonly metadata = new Metadata();
  private readonly calls = new Set<{ cancel(): void }>();
  private server: ListEnvironmentsResponse__Output | undefined;
  private closed = false;

  constructor(
    readonly address: string,
    token: string | undefined,
    tls: Tls | undefined,
  ) {
    protos ??= loadProtos("rigline/v1");
    this.methods = Object.assign({}, ...SERVICES.map((name) => protos?.[`rigline.v1.${name}`]));
    this.metadata.set("rigline-version", VERSION);
    if (token !== undefined) this.metadata.set("authorization", `Bearer ${token}`);
    this.channel = new Client(address, credentialsFor(tls), {
      "grpc.max_receive_message_length": -1,
      "grpc.use_local_subchannel_pool": 1,
      "grpc.max_reconnect_backoff_ms": 1000,
      "grpc.enable_retries": 0,
      "grpc.enable_http_proxy": Number(!LOCAL.test(address)),
    });
  }

  /** Checks that this client and the server can work together. */
  async greet(signal: AbortSignal | undefined): Promise<void> {
    this.server = await this.call("ListEnvironments", {}, signal, Date.now() + CONNECT_MS);
    const { oldestClient, serverVersion } = this.server;
    if (isLater(oldestClient, VERSION)) {
      const problem = `needs a client of ${oldestClient} or later. This one is ${VERSION}`;
      throw this.mismatch(`${problem}: upgrade the client.`);
    }
    if (isLater(OLDEST_SERVER, serverVersion)) {
      const problem = `is older than ${OLDEST_SERVER}. This client is ${VERSION}`;
      throw this.mismatch(`${problem}: upgrade the server.`);
    }
  }

  async call<Name extends Method>(
    name: Name,
    request: Request<Name>,
    signal: AbortSignal | undefined,
    deadline = Infinity,
  ): Promise<Response<Name>> {
    const { path, requestSerialize, responseDeserialize } = this.method(name);
    if (signal?.aborted) throw cancelled(signal);
    const { promise, resolve, reject } = deferred<Response<Name>>();
    const call = this.channel.makeUnaryRequest(
      path,
      requestSerialize,
      responseDeserialize,
      request,
      this.metadata,
      { deadline },
      (error, response) => (error ? reject(this.translate(error, name)) : resolve(response)),
    );
    this.calls.add(call);
    return unlessAborted(promise, signal).finally(() => {
      this.calls.delete(call);
      if (signal?.aborted) call.cancel();
    });
  }

  /** `onEnd` hears why no more responses will come, and may hear it more than once. */
  converse<Name extends Method>(
    name: Name,
    onResponse: (response: Response<Name>) => void,
    onEnd: (why: RiglineError) => void,
  ): ClientDuplexStream<Request<Name>, Response<Name>> {
    const { path, requestSerialize, responseDeserialize } = this.method(name);
    const { channel, metadata, address } = this;
    const call = channel.makeBidiStreamRequest(
      path,
      requestSerialize,
      responseDeserialize,
      metadata,
    );
    this.calls.add(call);
    return call
      .on("data", onResponse)
      .on("error", (error: ServiceError) => onEnd(this.translate(error, name)))
      .on("status", () => this.calls.delete(call))
      .on("end", () =>
        onEnd(new RiglineError("unavailable", `The server at ${address} ended the stream.`)),
      );
  }

  close(): void {
    this.closed = true;
    for (const call of this.calls) call.cancel();
    this.channel.close();
  }

  private method(name: string) {
    const method = this.methods[name];
    if (method && !this.closed) return method;
    throw new RiglineError("unavailable", `The connection to ${this.address} is closed.`);
  }

  private translate(error: ServiceError, method: string): RiglineError {
    const [given] = error.metadata?.get("rigline-code") ?? [];
    if (given) return new RiglineError(String(given) as ErrorCode, error.details);
    if (error.code === status.UNIMPLEMENTED && this.server) return this.lacks(method);
    const code = CODES[error.code] ?? (this.server ? "internal" : "unavailable");
    const what = code === "unavailable" ? "Cannot reach the server at" : "A call failed, to";
    return new RiglineError(code, `${what} ${this.address}: ${error.details}`, { cause: error });
  }

  private lacks(what: string): RiglineError {
    const older = isLater(this.server?.serverVersion ?? "", VERSION) ? "client" : "server";
    return this.mismatch(`does not know ${what}. This client is ${VERSION}: upgrade the ${older}.`);
  }

  private mismatch(problem: string): RiglineError {
    const server = `The server at ${this.address} is Rigline ${this.server?.serverVersion}`;
    return new RiglineError("version_mismatch", `${server}, which ${problem}`);
  }
}

function credentialsFor(tls: Tls | undefined) {
  if (!tls) return credentials.createInsecure();
  try {
    const [ca, key, cert] = [tls.ca, tls.key, tls.cert].map((pem) =>
      pem ? Buffer.from(pem) : null,
    );
    for (const pem of [ca, cert]) if (pem) new X509Certificate(pem);
    return credentials.createSsl(ca, key, cert);
  } catch (error) {
    const wanted = "tls takes the contents of PEM files, with cert and key together";
    throw new RiglineError("invalid_argument", `${wanted}: ${messageOf(error)}`);
  }
}

function isLater(version: string, than: string): boolean {
  return version.localeCompare(than, "en", { numeric: true }) > 0;
}

export function inBandError({ code, message }: { code: string; message: string }): RiglineError {
  return new RiglineError(code as ErrorCode, message);
}

export function cancelled({ reason }: AbortSignal): RiglineError {
  return new RiglineError("cancelled", "The call was cancelled.", { cause: reason });
}

export function unlessAborted<T>(work: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  if (!signal) return work;
  return new Promise((resolve, reject) => {
    const abort = () => reject(cancelled(signal));
    if (signal.aborted) abort();
    signal.addEventListener("abort", abort);
    void work.then(resolve, reject).finally(() => signal.removeEventListener("abort", abort));
  });
}

/** Promise.withResolvers, which Node 20 lacks. */
export function deferred<T>() {
  let resolve!: (value: T) => void;
  let reject!: (error: unknown) => void;
  const promise = new Promise<T>((...settlers) => {
    [resolve, reject] = settlers;
  });
  return { promise, resolve, reject };
}
