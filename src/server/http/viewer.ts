import { resolve } from "node:path";
import type { EnvironmentSource } from "../../core/environment.js";
import { notFound } from "../../core/errors.js";
import { DEFAULT_LIMITS } from "../../core/input/limits.js";
import { WatchedFolder } from "../../reporting/views/watched-folder.js";
import { Audit } from "../access/audit.js";
import { Quotas } from "../access/quotas.js";
import { siteOf, startPrivateDashboard } from "./dashboard.js";
import type { HttpServer } from "./server.js";

/** The dashboard of a folder, for this user alone. It takes no lock. */
export async function startViewer(
  folder: string,
  listen: string,
  environments: EnvironmentSource,
): Promise<HttpServer> {
  const watched = new WatchedFolder(folder, environments);
  watched.current();
  const site = siteOf({
    current: () => watched.current(),
    serverView() {
      throw notFound("This dashboard reads a folder, so it has no server to show.");
    },
  });
  const guards = {
    limits: DEFAULT_LIMITS,
    quotas: new Quotas(DEFAULT_LIMITS),
    audit: new Audit(undefined, undefined),
    health: { problems: [] },
    isPrivate: true,
  };
  const server = await startPrivateDashboard(site, guards, listen, `viewer ${resolve(folder)}`);
  return {
    url: server.url,
    close() {
      server.close();
      watched.close();
    },
  };
}
