import { Subject } from "rxjs";
import { Follower } from "../cluster/follower.js";
import { Lead } from "../cluster/lead.js";
import { DEFAULT_BEAT_MS } from "../cluster/timing.js";
import { Curricula } from "../curriculum/curricula.js";
import type { RigEvent } from "../curriculum/events.js";
import { Catalog, type CatalogOptions } from "../envs/catalog.js";
import type { LanguageModels } from "../llm/model.js";
import { type LanguageModelOptions, openLanguageModels } from "../llm/models.js";
import { Models } from "../policies/models.js";
import { lockFolder } from "../store/lock.js";
import { type Retention, Store } from "../store/store.js";
import { Drain } from "./drain.js";
import { log } from "./log.js";

export interface ContextOptions extends CatalogOptions, LanguageModelOptions {
  /** The folder for the store. Without one, nothing outlasts the process. */
  readonly data?: string | undefined;
  readonly keepTraces?: Retention | undefined;
  /** Paths of ONNX models, by the names that clients use. */
  readonly policies?: Readonly<Record<string, string>> | undefined;
  /** Needed on any address but loopback. A follower also gives it to its lead. */
  readonly token?: string | undefined;
  /** The address of a lead, whose curricula this server serves in place of its own. */
  readonly follow?: string | undefined;
  /** How often a lead and its followers hear from each other. They must all have the same. */
  readonly beatMs?: number | undefined;
}

/** The parts that the services translate to and from. */
export interface Context {
  readonly catalog: Catalog;
  readonly store: Store;
  readonly curricula: Pick<Curricula, "get" | "open">;
  readonly cluster: Lead | Follower;
  readonly models: Models;
  readonly languageModels: LanguageModels;
  readonly events: Subject<RigEvent>;
  readonly drain: Drain;
  close(): Promise<void>;
}

export async function openContext(options: ContextOptions): Promise<Context> {
  const models = await Models.fromFiles(options.policies ?? {});
  const unlock = options.data === undefined ? undefined : lockFolder(options.data);
  const store = Store.open(options.data, options.keepTraces);
  const catalog = new Catalog({ ...options, log });
  const events = new Subject<RigEvent>();
  const { follow: lead, token, beatMs = DEFAULT_BEAT_MS } = options;
  const follower =
    lead === undefined
      ? undefined
      : new Follower({ environments: catalog, store, events }, { lead, token, beatMs, log });
  const curricula = follower ?? new Curricula(catalog, store, events);
  const cluster = follower ?? new Lead(curricula, store, events, { beatMs, log });
  return {
    catalog,
    store,
    models,
    languageModels: openLanguageModels(options),
    events,
    curricula,
    cluster,
    drain: new Drain(),
    async close() {
      await cluster.close();
      events.complete();
      await catalog.close();
      store.close();
      unlock?.();
    },
  };
}
