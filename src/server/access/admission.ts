// Admits or refuses each gRPC call by its headers, before any of its messages is read.

import {
  type Metadata,
  type ServerInterceptingCall,
  type ServerInterceptingCallInterface,
  type ServerInterceptor,
  type StatusObject,
  status,
  type UntypedServiceImplementation,
} from "@grpc/grpc-js";
import { ROLE_HEADER } from "../../cluster/channel.js";
import { invalid } from "../../core/errors.js";
import { type Limits, overLimit } from "../../core/input/limits.js";
import type { Context } from "../context.js";
import { errorStatus } from "../grpc/calls.js";
import type { Connection, OwnUserCheck } from "./own-user.js";
import { includes, isRole, ROLES, type Role, requireRole, ruleFor } from "./roles.js";
import type { Caller, TokenTable } from "./tokens.js";

type Ending = Parameters<ServerInterceptingCallInterface["sendStatus"]>[0];

/** The role of each call that was let in, by the headers that its handler is given too. */
const admitted = new WeakMap<Metadata, Role>();

/**
 * It changes two methods of gRPC's own call, and does not wrap it. A wrapper would stand in the way
 * of every step, and would not see gRPC refuse a message for its size.
 */
export function admission(
  { limits, quotas, audit }: Context,
  tokens: TokenTable,
  ownUser: OwnUserCheck | undefined,
): ServerInterceptor {
  return ({ path, requestStream, responseStream }, call) => {
    const [start, sendStatus] = [call.start.bind(call), call.sendStatus.bind(call)];
    const attempt = { call: path.replace(/^\/(rigline\.v1\.)?/, ""), peer: call.getPeer() };
    let outcome: status | undefined;
    let isOver = false;
    let onEnd = () => {};

    const admit = async (metadata: Metadata): Promise<boolean> => {
      let caller: Caller | undefined;
      try {
        const rule = ruleFor(path);
        if (rule === "anyone") return true;
        await ownUser?.requireOwnUser(connectionOf(call), call.getConnectionInfo());
        if (isOver) return false;
        caller = identify(tokens, metadata);
        requireRole(caller.role, rule, attempt.call);
        quotas.spendCall(caller.name);
        const release = quotas.hold("streams", Number(requestStream || responseStream));
        const ended = audit.began({ ...attempt, caller });
        onEnd = () => {
          release();
          ended(status[outcome ?? status.CANCELLED]);
        };
        admitted.set(metadata, caller.role);
        return true;
      } catch (error) {
        if (isOver) return false;
        audit.refused({ ...attempt, caller }, error);
        sendStatus(errorStatus(error));
        return false;
      }
    };
    call.start = (listener) =>
      start({
        // gRPC reads no message until the listener asks for one, so this can wait.
        async onReceiveMetadata(metadata) {
          if (await admit(metadata)) listener.onReceiveMetadata(metadata);
        },
        onReceiveMessage: listener.onReceiveMessage.bind(listener),
        onReceiveHalfClose: listener.onReceiveHalfClose.bind(listener),
        // gRPC says this once whenever a call is over, however it ended.
        onCancel() {
          isOver = true;
          onEnd();
          listener.onCancel();
        },
      });
    call.sendStatus = (given) => {
      const ending = explained(given, limits) ?? given;
      outcome ??= ending.code;
      sendStatus(ending);
    };
    return call as ServerInterceptingCall;
  };
}

/** A service that answers each call with the handlers made for its caller's role. */
export function byRole(
  implement: (role: Role) => UntypedServiceImplementation,
): UntypedServiceImplementation {
  const services = new Map(ROLES.map((role) => [role, implement(role)]));
  const dispatch = (name: string) => (call: { metadata: Metadata }, respond?: unknown) => {
    const service = services.get(admitted.get(call.metadata) ?? "viewer");
    return Reflect.apply(service?.[name] as () => void, service, [call, respond]);
  };
  const names = Object.keys(services.get("viewer") ?? {});
  return Object.fromEntries(names.map((name) => [name, dispatch(name)]));
}

/** gRPC keeps a call's HTTP/2 session in a private field. Without it, each call is looked up anew. */
function connectionOf(call: object): Connection {
  return (call as { stream?: { session?: Connection } }).stream?.session ?? call;
}

function identify(tokens: TokenTable, metadata: Metadata): Caller {
  const [given] = metadata.get("authorization");
  const readings = given ? (/^Bearer (.*)$/.exec(String(given))?.slice(1) ?? []) : undefined;
  const caller = tokens.identify(readings, "Pass token=.");
  // A follower passes a call on under its own token, and says what role its client has.
  const [role] = metadata.get(ROLE_HEADER);
  return isRole(role) && includes(caller.role, role) ? { ...caller, role } : caller;
}

/** Rewrites gRPC's own errors for a malformed or oversized message, so that they name the cause. */
function explained({ code, details, metadata }: Ending, limits: Limits): StatusObject | undefined {
  if (metadata?.get("rigline-code").length) return undefined;
  const refusal = (problem: string) => errorStatus(invalid(problem));
  if (code === status.INTERNAL && details.startsWith("Error deserializing request")) {
    return refusal("The request is not a valid message of this call.");
  }
  if (code !== status.RESOURCE_EXHAUSTED) return undefined;
  const what = details.startsWith("Sent") ? "The answer" : "The request";
  const [, bytes] = /\((\d+) vs/.exec(details) ?? [];
  const size = bytes ? `${Number(bytes).toLocaleString("en-US")} bytes` : "too large";
  return { ...refusal(overLimit(limits, "message_mb", `${what} is ${size}`)), code };
}
