import { once } from "node:events";
import { lstat, rm } from "node:fs/promises";
import { connect } from "node:net";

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
