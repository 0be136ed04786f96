import {
  Client,
  type ClientReadableStream,
  credentials,
  Metadata,
  type MethodDefinition,
  type ServiceDefinition,
  type ServiceError,
  status,
} from "@grpc/grpc-js";
import { conflict, type ErrorCode, RiglineError } from "../core/errors.js";
import { loadProtos } from "../wire/definitions.js";

/** The lead could not be reached, as opposed to a refusal that it gave. */
export class LeadLost extends RiglineError {
  constructor(address: string, why: string, peer = "lead") {
    super("unavailable", `Cannot reach the ${peer} at ${address}: ${why}`);
  }
}

/** Lowers a call's role from that of its token. */
export const ROLE_HEADER = "rigline-role";

/** In PEM. Without `ca`, the system's authorities vouch for the lead. */
export type ClientTls = Readonly<Partial<Record<"ca" | "cert" | "key", Buffer>>>;

/** `name` is such as "PolicyService.Act". */
function methodOf<Request, Response>(name: string) {
  const [service, method = ""] = name.split(".");
  const definition = loadProtos("rigline/v1")[`rigline.v1.${service}`] as ServiceDefinition;
  const { path, requestSerialize, responseDeserialize } = definition[method] as MethodDefinition<
    Request,
    Response
  >;
  return [path, requestSerialize, responseDeserialize] as const;
}

/** One connection to the lead. Closing it ends its calls, so none waits on a lead that froze. */
export class Channel {
  private readonly client: Client;
  private readonly metadata = new Metadata();
  private readonly calls = new Set<{ cancel(): void }>();
  private whyClosed: string | undefined;

  constructor(
    private readonly address: string,
    token: string | undefined,
    tls?: ClientTls,
    /** What errors call the other end. A command reaches any server this way. */
    private readonly peer: "lead" | "server" = "lead",
  ) {
    if (token !== undefined) this.metadata.set("authorization", `Bearer ${token}`);
    const security = tls
      ? credentials.createSsl(tls.ca, tls.key, tls.cert)
      : credentials.createInsecure();
    this.client = new Client(address, security, {
      "grpc.max_receive_message_length": -1,
      "grpc.enable_http_proxy": 0,
      "grpc.enable_channelz": 0,
      "grpc.enable_retries": 0,
      // Otherwise a new channel would inherit an old one's back-off.
      "grpc.use_local_subchannel_pool": 1,
    });
  }

  /** `role` is that of the client whose call this passes on, if any. */
  unary<Response>(method: string, request: object, role?: string): Promise<Response> {
    return new Promise((resolve, reject) => {
      this.requireOpen();
      this.track(
        this.client.makeUnaryRequest(
          ...methodOf<object, Response>(method),
          request,
          this.headers(role),
          (error, response) =>
            error ? reject(this.explain(error)) : resolve(response as Response),
        ),
      );
    });
  }

  read(method: string, request: unknown, role?: string): ClientReadableStream<unknown> {
    this.requireOpen();
    const parts = methodOf(method);
    return this.track(this.client.makeServerStreamRequest(...parts, request, this.headers(role)));
  }

  converse<Request, Response>(method: string, role?: string) {
    this.requireOpen();
    const parts = methodOf<Request, Response>(method);
    return this.track(this.client.makeBidiStreamRequest(...parts, this.headers(role)));
  }

  explain({ code, details, metadata }: ServiceError): RiglineError {
    const [ours] = metadata?.get("rigline-code") ?? [];
    if (ours) return new RiglineError(String(ours) as ErrorCode, details);
    if (code !== status.UNIMPLEMENTED)
      return new LeadLost(this.address, this.whyClosed ?? details, this.peer);
    if (this.peer === "server")
      return new RiglineError(
        "version_mismatch",
        "The server is too old for this command. Upgrade the server.",
      );
    return conflict("The lead is too old to have followers. Upgrade the lead.");
  }

  close(why: string): void {
    this.whyClosed ??= why;
    for (const call of this.calls) call.cancel();
    this.client.close();
  }

  private headers(role: string | undefined): Metadata {
    const headers = this.metadata.clone();
    if (role !== undefined) headers.set(ROLE_HEADER, role);
    return headers;
  }

  private requireOpen(): void {
    if (this.whyClosed !== undefined) throw new LeadLost(this.address, this.whyClosed);
  }

  private track<Call extends NodeJS.EventEmitter & { cancel(): void }>(call: Call): Call {
    this.calls.add(call);
    return call.on("status", () => this.calls.delete(call));
  }
}
