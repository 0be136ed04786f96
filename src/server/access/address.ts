import { once } from "node:events";
import { lstat, rm } from "node:fs/promises";
import { connect } from "node:net";
import { invalid, notAllowed } from "../../core/errors.js";
import { type AccessOptions, isLoopback } from "./tokens.js";

/** Undefined for a Unix socket. */
export function hostOf(listen: string, verb = "listen on"): string | undefined {
  // A name that starts with NUL is an abstract socket, which has no mode to keep other users out.
  if (/^unix:./.test(listen) && !listen.includes("\0")) return undefined;
  const [, host, port] = /^(\[[\da-f:.]+\]|[\w.-]+):(\d+)$/i.exec(listen) ?? [];
  if (host !== undefined && Number(port) < 65_536) return host;
  throw invalid(`Cannot ${verb} "${listen}": give HOST:PORT or unix:PATH.`);
}

/** The host of an HTTP address, which cannot be a Unix socket. */
export function httpHostOf(listen: string): string {
  const host = /:\d+$/.test(listen) ? hostOf(listen) : undefined;
  if (host !== undefined) return host;
  throw invalid(`Cannot serve HTTP on "${listen}": give HOST:PORT.`);
}

/** Refuses an address that other machines could reach, unless a token guards it or the operator wants none. */
export function requireGuard(listen: string, { token, withoutToken }: AccessOptions): void {
  const host = hostOf(listen);
  if (host === undefined || isLoopback(host) || token !== undefined || withoutToken) return;
  const fix =
    "Give it a token with --token-file, listen on 127.0.0.1, or allow that with --without-token.";
  throw notAllowed(`Other machines could reach ${listen} and run its environments. ${fix}`);
}

/** A server that was killed leaves its socket's file behind, and that would keep the next one out. */
export async function removeStaleSocket(listen: string): Promise<void> {
  if (!listen.startsWith("unix:")) return;
  const path = listen.slice("unix:".length);
  const stats = await lstat(path).catch(() => undefined);
  if (!stats?.isSocket()) return;
  const probe = connect(path);
  const isStale = await once(probe, "connect").then(
    () => false,
    (error: NodeJS.ErrnoException) => error.code === "ECONNREFUSED",
  );
  probe.destroy();
  // If it cannot be removed, listening fails and says so.
  if (isStale) await rm(path).catch(() => {});
}
