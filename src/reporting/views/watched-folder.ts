// Follows a folder that other processes write to, delete and make again. It takes no lock.

import { existsSync, statSync } from "node:fs";
import { join } from "node:path";
import type { EnvironmentSource } from "../../core/environment.js";
import { notFound } from "../../core/errors.js";
import { JOURNAL_FILE, STORE_FILE } from "../../store/data-folder.js";
import { Store } from "../../store/store.js";
import { Experiments } from "./experiments.js";
import { Live } from "./live.js";
import { ViewReader } from "./reader.js";

export class WatchedFolder {
  private opened: (ReturnType<WatchedFolder["open"]> & { identity: string }) | undefined;

  constructor(
    private readonly folder: string,
    private readonly environments: EnvironmentSource,
  ) {}

  /** The views of what is in the folder now. It throws if that is no run. */
  current(): { readonly reader: ViewReader; readonly live: Live } {
    const identity = this.identity(this.opened?.store.isCopy === true);
    if (this.opened?.identity !== identity) {
      this.close();
      const [plain, ofCopy] = [this.identity(false), this.identity(true)];
      const opened = this.open(plain !== "");
      this.opened = { ...opened, identity: opened.store.isCopy ? ofCopy : plain };
    }
    return this.opened;
  }

  close(): void {
    this.opened?.store.close();
    this.opened = undefined;
  }

  /** Tells one store from the next at its path. The copy of an older store lasts only until that changes. */
  private identity(isCopy: boolean): string {
    const file = statSync(join(this.folder, STORE_FILE), { throwIfNoEntry: false });
    return file ? `${file.ino} ${file.birthtimeMs} ${isCopy ? this.version() : ""}` : "";
  }

  /** It changes with each write to the store. */
  private version(): string {
    const files = [STORE_FILE, `${STORE_FILE}-wal`].map((name) =>
      statSync(join(this.folder, name), { throwIfNoEntry: false }),
    );
    return files.map((file) => (file?.size ? `${file.size} ${file.mtimeMs}` : "")).join();
  }

  private open(hasStore: boolean) {
    const { folder, environments } = this;
    const isExperiment = () =>
      existsSync(join(folder, JOURNAL_FILE)) || new Experiments(folder).list().length > 0;
    if (!hasStore && !isExperiment()) {
      const problem = existsSync(folder)
        ? `${folder} holds no ${STORE_FILE} and no experiment.`
        : `There is no folder ${folder}.`;
      throw notFound(`${problem} A dashboard needs a data folder, or an experiment's.`);
    }
    const store = hasStore ? Store.read(folder) : Store.open();
    const frameSourceFor = () => ({ environments });
    const reader = new ViewReader({ store, folder, isLive: true, frameSourceFor });
    const live = new Live(store, reader.experiments, { versionOf: () => this.version() });
    return { store, reader, live };
  }
}
