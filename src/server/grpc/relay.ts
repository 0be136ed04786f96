import type { ServerDuplexStream, ServerWritableStream, ServiceError } from "@grpc/grpc-js";
import type { Channel } from "../../cluster/channel.js";
import type { Link } from "../../cluster/link.js";
import type { Role } from "../access/roles.js";
import { errorMessage } from "./calls.js";

/** Where a call goes, and the role that it is to have there. */
interface Upstream {
  readonly link: Link;
  readonly role: Role;
}

type Downstream<Request, Response> =
  ServerWritableStream<Request, Response> | ServerDuplexStream<Request, Response>;

/** Forwards a server-streaming call to the lead. A failure is sent as an error message within the stream. */
export async function relayResponses<Request, Response>(
  { link, role }: Upstream,
  method: string,
  call: ServerWritableStream<Request, Response>,
): Promise<void> {
  try {
    const channel = await link.channel();
    passBack(channel, channel.read(method, call.request, role), call);
  } catch (error) {
    fail(call, error);
  }
}

/** The same where requests stream too. `prepare` may change each on its way. */
export async function relayConversation<Request, Response>(
  { link, role }: Upstream,
  method: string,
  call: ServerDuplexStream<Request, Response>,
  prepare: (request: Request, channel: Channel) => Promise<Request>,
): Promise<void> {
  let upstream: ReturnType<Channel["converse"]> | undefined;
  try {
    const channel = await link.channel();
    upstream = channel.converse(method, role);
    passBack(channel, upstream, call);
    for await (const request of call.iterator({ destroyOnReturn: false }))
      upstream.write(await prepare(request, channel));
    upstream.end();
  } catch (error) {
    fail(call, error);
    upstream?.cancel();
  }
}

function passBack<Request, Response>(
  channel: Channel,
  upstream: ReturnType<Channel["read"]>,
  call: Downstream<Request, Response>,
): void {
  const cancel = () => upstream.cancel();
  upstream.on("data", (response) => isOpen(call) && !call.write(response) && upstream.pause());
  upstream.on("error", (error: ServiceError) => fail(call, channel.explain(error)));
  // A failed call ends too, and its error must be written first.
  upstream.on("end", () => setImmediate(() => isOpen(call) && call.end()));
  call.on("drain", () => upstream.resume());
  call.on("cancelled", cancel);
  call.on("error", cancel);
  if (call.cancelled) cancel();
}

function isOpen<Request, Response>(call: Downstream<Request, Response>): boolean {
  return !call.cancelled && !call.destroyed && !call.writableEnded;
}

function fail<Request, Response>(call: Downstream<Request, Response>, error: unknown): void {
  if (!isOpen(call)) return;
  call.write({ error: errorMessage(error) } as Response);
  call.end();
}
