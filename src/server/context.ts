import type { Logger } from "pino";
import { Subject } from "rxjs";
import type { ClientTls } from "../cluster/channel.js";
import { Follower } from "../cluster/follower.js";
import { Lead } from "../cluster/lead.js";
import { DEFAULT_BEAT_MS } from "../cluster/timing.js";
import { invalid } from "../core/errors.js";
import { DEFAULT_LIMITS, type Limits } from "../core/input/limits.js";
import { parseJson } from "../core/json.js";
import { Curricula } from "../curriculum/curricula.js";
import { type Definition, definitionSchema } from "../curriculum/definition.js";
import type { RigEvent } from "../curriculum/events.js";
import { HeldOutTasks } from "../curriculum/held-out-tasks.js";
import { Catalog, type CatalogOptions } from "../envs/catalog.js";
import { StageAudit } from "../envs/check/stages.js";
import { type LanguageModelOptions, openLanguageModels } from "../llm/models.js";
import { Models } from "../policies/onnx/registry.js";
import { lockFolder } from "../store/lock.js";
import { Store } from "../store/store.js";
import type { Retention } from "../store/traces.js";
import { Audit } from "./access/audit.js";
import { Quotas } from "./access/quotas.js";
import { EVERY_ROLE } from "./access/roles.js";
import { type AccessOptions, grantsOf } from "./access/tokens.js";
import { LentUpdaters } from "./grpc/experiments/lent-updaters.js";
import { Drain } from "./ops/drain.js";
import { Health } from "./ops/health.js";
import { log } from "./ops/log.js";

export interface ContextOptions extends CatalogOptions, LanguageModelOptions, AccessOptions {
  /** The folder for the store. Without one, nothing outlasts the process. */
  readonly data?: string | undefined;
  readonly keepTraces?: Retention | undefined;
  /** Paths of ONNX models, by the names that clients use. */
  readonly policies?: Readonly<Record<string, string>> | undefined;
  readonly limits?: Partial<Limits> | undefined;
  /** HOST:PORT for Prometheus. Without it or a dashboard, nothing is counted. */
  readonly metrics?: string | undefined;
  /** HOST:PORT for the dashboard. */
  readonly dashboard?: string | undefined;
  /** Logs calls, refusals, epochs and changes of health. */
  readonly auditLog?: Logger | undefined;
  /** The address of a lead, whose curricula this server serves in place of its own. */
  readonly follow?: string | undefined;
  readonly followTls?: ClientTls | undefined;
  /** The heartbeat interval of a lead and its followers, which must all use the same one. */
  readonly beatMs?: number | undefined;
}

/** The parts that the services translate to and from. */
export type Context = Readonly<Awaited<ReturnType<typeof openContext>>>;

export async function openContext(options: ContextOptions) {
  const { follow: lead, followTls: tls, beatMs = DEFAULT_BEAT_MS, auditLog } = options;
  const token = lead === undefined ? undefined : tokenForLead(options);
  const models = await Models.fromFiles(options.policies ?? {});
  // Loaded only when needed, since the Prometheus client would slow every start.
  const isMonitored = (options.metrics ?? options.dashboard) !== undefined;
  const monitoring = isMonitored ? await import("./ops/metrics.js") : undefined;
  const { store, unlock } = openStore(options);
  const languageModels = openLanguageModels(options);
  const catalog = new Catalog({ ...options, log, languageModels });
  const events = new Subject<RigEvent>();
  const follower =
    lead === undefined
      ? undefined
      : new Follower({ environments: catalog, store, events }, { lead, token, tls, beatMs, log });
  const curricula: Pick<Curricula, "get" | "open"> =
    follower ??
    new Curricula(catalog, store, events, (options.data ?? options.dashboard) !== undefined);
  const cluster = follower ?? new Lead(curricula, store, events, { beatMs, log });
  const limits = { ...DEFAULT_LIMITS, ...options.limits };
  const health = new Health({ store, cluster }, options.data, auditLog);
  const metrics = monitoring && new monitoring.Metrics(options.metrics !== undefined);
  events.subscribe((event) => {
    metrics?.noteEvent(event);
    if (event.type === "epoch") auditLog?.info({ ...event, type: undefined }, "epoch");
  });
  return {
    catalog,
    store,
    models,
    languageModels,
    events,
    curricula,
    cluster,
    drain: new Drain(),
    limits,
    quotas: new Quotas(limits),
    heldOut: new HeldOutTasks(
      follower ? mirroredDefinitions(follower) : ownDefinitions(store, events),
    ),
    stages: new StageAudit(log),
    health,
    audit: new Audit(auditLog, metrics?.counts),
    metrics,
    /** Where an uploaded model may keep weights in other files. */
    uploadsFolder: options.acceptsCallables ? "." : undefined,
    /** The server was started by its only client, which may name any path. */
    isPrivate: options.acceptsCallables === true,
    dataFolder: options.data,
    lentUpdaters: new LentUpdaters(),
    /** The caller's role. A server has one context for each role, and they share everything else. */
    role: EVERY_ROLE,
    async close() {
      health.stop();
      metrics?.close();
      await cluster.close();
      events.complete();
      await catalog.close();
      store.close();
      unlock?.();
    },
  };
}

function openStore({ data, keepTraces }: ContextOptions) {
  const unlock = data === undefined ? undefined : lockFolder(data);
  try {
    const store = Store.open(data, keepTraces);
    if (store.backup)
      log.warn(`The store was migrated to this release. Its backup is ${store.backup}.`);
    return { store, unlock };
  } catch (error) {
    unlock?.();
    throw error;
  }
}

function tokenForLead({ token }: AccessOptions): string | undefined {
  const grants = grantsOf(token);
  const grant = grants?.find(({ role }) => role === "follower");
  if (grant || !grants) return grant?.token;
  const problem =
    "A follower authenticates to its lead with a token of the role follower. Add one to the token file.";
  throw invalid(problem);
}

function ownDefinitions(store: Store, events: Subject<RigEvent>): () => readonly Definition[] {
  let known: Definition[] | undefined;
  events.subscribe((event) => {
    if (event.type === "epoch" && event.origin === "created") known = undefined;
  });
  return () => {
    known ??= store.curricula().map(({ name }) => definitionSchema.parse(store.curriculum(name)));
    return known;
  };
}

function mirroredDefinitions(follower: Follower): () => readonly Definition[] {
  let known: Definition[] = [];
  return () => {
    const { snapshots } = follower;
    if (snapshots.length !== known.length) {
      known = snapshots.map(({ definitionJson }) =>
        definitionSchema.parse(parseJson(definitionJson)),
      );
    }
    return known;
  };
}
