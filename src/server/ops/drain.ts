import type { EventEmitter } from "node:events";
import { status, type UntypedServiceImplementation } from "@grpc/grpc-js";

/** It carries no Rigline error code, so clients treat it as a lost connection and retry. */
export const STOPPING = { code: status.UNAVAILABLE, details: "The server is stopping." };

/** These run until their client leaves, so nothing is gained by waiting for them. */
const ENDLESS = ["Watch", "Follow", "ServeUpdates"];
/** These may wait long for an environment to load, and a client can ask the next server instead. */
const LOOKUPS = ["DescribeEnvironment", "ListTasks"];

/** Knows the calls under way, so that a server that is told to stop can let them finish. */
export class Drain {
  private readonly calls = new Set<object>();
  private readonly listeners = new Set<() => void>();
  private onIdle: (() => void) | undefined;

  /** The same handlers, counted from the start of each call to its end. They refuse calls once draining. */
  counting(handlers: UntypedServiceImplementation): UntypedServiceImplementation {
    const counted = Object.entries(handlers).map(([name, handle]) => {
      const isAwaited = !ENDLESS.includes(name) && !LOOKUPS.includes(name);
      const handleCounted = (call: EventEmitter, respond?: (error: typeof STOPPING) => void) => {
        if (this.onIdle) return respond ? respond(STOPPING) : call.emit("error", STOPPING);
        if (isAwaited) this.calls.add(call);
        // gRPC says "cancelled" whenever a call is over, however it ended.
        call.once("cancelled", () => {
          if (this.calls.delete(call) && this.calls.size === 0) this.onIdle?.();
        });
        return Reflect.apply(handle, handlers, [call, respond]);
      };
      return [name, handleCounted];
    });
    return Object.fromEntries(counted);
  }

  /** Calls the listener when draining begins. Returns a function that removes the listener. */
  onBegin(listener: () => void): () => void {
    if (this.onIdle) queueMicrotask(listener);
    else this.listeners.add(listener);
    return () => void this.listeners.delete(listener);
  }

  /** Resolves once no call is under way. */
  begin(): Promise<void> {
    return new Promise((resolve) => {
      this.onIdle = resolve;
      for (const listener of this.listeners) listener();
      if (this.calls.size === 0) resolve();
    });
  }
}
