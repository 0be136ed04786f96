import { existsSync } from "node:fs";
import { join } from "node:path";
import type { EnvironmentSource } from "../../core/environment.js";
import { notFound } from "../../core/errors.js";
import { STORE_FILE } from "../../store/data-folder.js";
import { Store } from "../../store/store.js";
import { type StoredViews, ViewReader } from "./reader.js";

export interface FolderViews {
  /** Takes one of `ROUTES`, and gives what a server would. */
  get<View extends StoredViews[keyof StoredViews]>(route: string): Promise<View>;
  close(): void;
}

/**
 * The dashboard's views with no server: of a data folder, even one in use, or of an experiment's or a
 * run's. `environments` draws the frames, and should allow only what a stored trace may load.
 */
export async function openFolder(
  folder: string,
  { environments }: { readonly environments?: EnvironmentSource | undefined } = {},
): Promise<FolderViews> {
  const hasStore = existsSync(join(folder, STORE_FILE));
  const store = hasStore ? Store.read(folder) : Store.open();
  const frameSourceFor = environments && (() => ({ environments }));
  const reader = new ViewReader({ store, folder, isLive: false, frameSourceFor });
  if (!hasStore && reader.experiments.list().length === 0) {
    store.close();
    const problem = `${folder} holds no ${STORE_FILE} and no experiment's records.`;
    throw notFound(`${problem} Name a data folder, or an experiment's.`);
  }
  return {
    async get<View>(route: string) {
      const [path = "", search] = route.split("?");
      return (await reader.get(path.replace(/^api\//, ""), new URLSearchParams(search))) as View;
    },
    close: () => store.close(),
  };
}
