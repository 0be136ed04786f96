import type {
  Description,
  Environment,
  EnvironmentRef,
  EnvironmentSource,
} from "../core/environment.js";
import { invalid, notAllowed, RiglineError } from "../core/errors.js";
import { show } from "../core/json.js";
import { summarizeWarnings } from "../core/warnings.js";
import type { LanguageModels } from "../llm/model.js";
import { openLanguageModels } from "../llm/models.js";
import { loadOnce, lruCache } from "../util/cache.js";
import { lazy } from "../util/lazy.js";
import { suggest } from "../util/text.js";
import { type AllowedKwargs, AllowList, checkColumns, checkKwargs } from "./allow-list.js";
import { type AllowedMembers, onlyAllowed } from "./allowed-members.js";
import type { Loader } from "./benchmarks/terminal/benchmark.js";
import type { Image } from "./benchmarks/terminal/sandbox.js";
import { BUILT_IN } from "./builtin/index.js";
import type { JavaScriptWorker } from "./js/worker.js";
import { ProcessPool } from "./processes/process-pool.js";
import type { Provider, ServerFacts } from "./provider.js";
import { type PoolOptions, WorkerPool } from "./python/pool.js";
import { withWrittenCalls } from "./python/text-actions.js";
import { callableDigest } from "./python/worker-group.js";

export interface CatalogOptions extends PoolOptions, ServerFacts {
  /** Ids and globs to serve besides the built-in environments. */
  readonly allowed: readonly string[];
  /** Arguments that could name a file, a module or a URL, and are allowed all the same. */
  readonly allowedKwargs?: AllowedKwargs | undefined;
  /** The members of environments that clients may use. A private server's client may use any. */
  readonly allowedMembers?: AllowedMembers | undefined;
  /** Runs pickled Python callables. Only for a server that its one client started. */
  readonly acceptsCallables?: boolean;
  /** Where a judge of answers comes from. By default there is only RIGLINE_MODEL. */
  readonly languageModels?: LanguageModels | undefined;
}

const MAX_IDLE_JAVASCRIPT_WORKERS = 8;
const JUDGE_KEYS = ["judge", "judge_url", "judge_settings"];

/** A server loads the code of only those environments that it is asked for. */
function atFirstUse(load: () => Promise<Provider>): Provider {
  const provider = lazy(load);
  return async (...args) => (await provider())(...args);
}

/** The code is imported at first use, so that other servers start no slower for it. */
function inTerminal<Own extends Image>(
  server: ServerFacts,
  importing: () => Promise<{ loadBenchmark: Loader<Own> }>,
): Provider {
  return async (ref, laneCount) => {
    const { openBenchmark } = await import("./benchmarks/terminal/benchmark.js");
    return openBenchmark((await importing()).loadBenchmark, server, ref, laneCount);
  };
}

/** Turns ids into environments, within what the operator allowed. */
export class Catalog implements EnvironmentSource {
  readonly builtIn = [...BUILT_IN.keys()];
  readonly allowList: AllowList;
  private readonly pool: WorkerPool;
  private readonly javaScriptPool = new ProcessPool<JavaScriptWorker>(MAX_IDLE_JAVASCRIPT_WORKERS);
  private readonly byPrefix: ReadonlyMap<string, Provider>;
  private readonly descriptions = lruCache<Promise<Description>>(256);
  private readonly warned = lruCache<true>(256);

  constructor(private readonly options: CatalogOptions) {
    this.allowList = new AllowList(options.allowed);
    this.pool = new WorkerPool(options);
    const python = atFirstUse(async () =>
      (await import("./python/open.js")).openPython.bind(null, this.pool),
    );
    const javaScript = atFirstUse(async () =>
      (await import("./js/open.js")).openJavaScript.bind(null, this.javaScriptPool, options),
    );
    const models = lazy(() => options.languageModels ?? openLanguageModels({}));
    const browser = atFirstUse(async () =>
      (await import("./benchmarks/browser.js")).browserProvider(python, models()),
    );
    const questions = atFirstUse(async () => {
      const { questionProvider } = await import("./benchmarks/qa/open.js");
      return questionProvider(options, models());
    });
    const generators = atFirstUse(async () =>
      (await import("./benchmarks/reasoning-gym.js")).reasoningGymProvider(python),
    );
    const openEnv = atFirstUse(async () =>
      (await import("./openenv/open.js")).openEnvProvider(options),
    );
    const mcp = atFirstUse(async () => (await import("./mcp/open.js")).mcpProvider(options));
    this.byPrefix = new Map<string, Provider>([
      ["gym:", python],
      ["py:", python],
      ["js:", javaScript],
      ["alfworld:", python],
      ["textworld:", python],
      ["browser:", browser],
      ["qa:", questions],
      ["reasoning_gym:", generators],
      ["openenv:", openEnv],
      ["mcp:", withWrittenCalls(mcp)],
      ["harbor:", inTerminal(options, () => import("./benchmarks/harbor/harbor.js"))],
      ["swebench:", inTerminal(options, () => import("./benchmarks/swebench/swebench.js"))],
      ["callable:", python],
    ]);
  }

  get workerCount(): number {
    return this.pool.size + this.javaScriptPool.size;
  }

  describe(ref: EnvironmentRef): Promise<Description> {
    const key = JSON.stringify([ref.id, ref.kwargs, ref.probeOptions, callableDigest(ref)]);
    return loadOnce(this.descriptions, key, async () => {
      const environment = await this.open(ref, 1);
      await environment.close();
      return environment.description;
    });
  }

  async open(ref: EnvironmentRef, laneCount: number, renderMode?: string): Promise<Environment> {
    const environment = await this.providerFor(ref)(ref, laneCount, renderMode);
    this.logWarnings(environment.description);
    const { acceptsCallables, allowedMembers = {} } = this.options;
    if (environment.members && !acceptsCallables)
      Object.assign(environment, {
        members: onlyAllowed(environment.members, ref.id, allowedMembers),
      });
    if (renderMode === undefined || environment.render) return environment;
    await environment.close();
    throw invalid(`${ref.id} does not render, so leave render_mode unset.`);
  }

  /** Refuses an id that no server could serve, without loading anything. */
  checkId(id: string): void {
    if (!BUILT_IN.has(id)) this.prefixed(id);
  }

  async close(): Promise<void> {
    await Promise.all([this.pool.close(), this.javaScriptPool.close()]);
  }

  /** Once, however many streams and rollouts open the environment. */
  private logWarnings(description: Description): void {
    const summary = summarizeWarnings(description);
    if (summary === undefined || this.warned.get(summary)) return;
    this.warned.set(summary, true);
    this.options.log?.warn(summary);
  }

  private providerFor(ref: EnvironmentRef): Provider {
    const { id, pythonCallable } = ref;
    const isCallable = id.startsWith("callable:");
    if (pythonCallable && !this.options.acceptsCallables) {
      const fix = 'Put it in a module, and have the operator allow "py:module:factory".';
      throw notAllowed(`Only a server from rigline.serve() runs a callable. ${fix}`);
    }
    if (isCallable !== Boolean(pythonCallable)) {
      const problem = isCallable
        ? `${id} is a Python callable, which is never stored. Pass it again as env=.`
        : `A Python callable was sent with the id ${show(id)}. Give it an id that starts with "callable:".`;
      throw new RiglineError("unknown_environment", problem);
    }
    const builtIn = BUILT_IN.get(id);
    if (builtIn) return builtIn;
    const provider = this.prefixed(id);
    // A client that may load any module can already run any code, so its arguments need no check.
    if (isCallable || this.allowList.patterns.includes("*")) return provider;
    if (this.allowList.allows(id)) {
      // The judge that a benchmark's arguments name is decided on by the list of models.
      const { allowedKwargs = {} } = this.options;
      if (id.startsWith("qa:")) checkColumns(ref, allowedKwargs);
      else checkKwargs(ref, allowedKwargs, id.startsWith("browser:") ? JUDGE_KEYS : []);
      return provider;
    }
    const served = [...this.builtIn, ...this.allowList.patterns].join(", ");
    throw notAllowed(
      `This server does not serve ${show(id)}, only: ${served}. Its operator can allow it with --env.`,
    );
  }

  private prefixed(id: string): Provider {
    const provider = this.byPrefix.get(id.slice(0, id.indexOf(":") + 1));
    if (!provider) throw this.unknown(id);
    return provider;
  }

  private unknown(id: string): RiglineError {
    const prefixes = [...this.byPrefix.keys()]
      .filter((prefix) => prefix !== "callable:")
      .join(", ");
    const hint =
      /-v\d+$/.test(id) && !id.includes(":")
        ? ` Did you mean "gym:${id}"?`
        : suggest(id, this.builtIn);
    return new RiglineError(
      "unknown_environment",
      `Unknown environment ${show(id)}.${hint} An id is built in, or starts with one of: ${prefixes}`,
    );
  }
}
