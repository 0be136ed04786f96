import { RiglineError } from "../core/errors.js";
import { isLoopback } from "./access.js";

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

/** The same for HTTP, whose clients have no use for a Unix socket. */
export function httpHostOf(listen: string): string {
  const host = /:\d+$/.test(listen) ? hostOf(listen) : undefined;
  if (host !== undefined) return host;
  throw new RiglineError("invalid_argument", `Cannot serve HTTP on "${listen}": give HOST:PORT.`);
}

/** Refuses an address that other machines could reach, unless a token guards it. */
export function requireGuard(listen: string, token: string | undefined): void {
  const host = hostOf(listen);
  if (host === undefined || isLoopback(host) || token !== undefined) return;
  const fix = "Give it a token with --token-file, or listen on 127.0.0.1.";
  throw new RiglineError(
    "not_allowed",
    `Other machines could reach ${listen} and run its environments. ${fix}`,
  );
}
