import { type DataPath, invalidAt, type LocatedError } from "../../../core/input/located.js";
import { show } from "../../../core/json.js";
import { isRoot } from "../terminal/bubblewrap/dockerfile.js";
import type { Backend, StartOptions, Variables } from "../terminal/sandbox.js";
import type { StepConfig, TaskConfig } from "./config.js";

/** What a task is loaded for. */
export interface HarborHost {
  readonly backend: Pick<Backend, "name" | "checkRecipe">;
  /** The host's variables that the operator lets tasks have. */
  readonly passed: Variables;
}

type Phases = Pick<StepConfig, "agent" | "verifier">;

const TEMPLATE = /^\$\{([^}:]+)(?::-(.*))?\}$/s;

function unsupported(path: DataPath, what: string): LocatedError {
  return invalidAt(path, `${what}.`);
}

/** Refuses a task that would not be the same task here. */
export function requireSupported(config: TaskConfig, { backend }: HarborHost): void {
  const { os, gpus, tpu, mcp_servers, network_mode } = config.environment;
  const refuse = (isAsked: unknown, path: DataPath, what: string) => {
    if (isAsked) throw unsupported(path, `Rigline does not support ${what}`);
  };
  refuse(os.toLowerCase() !== "linux", ["environment", "os"], show(os));
  refuse(gpus > 0, ["environment", "gpus"], "GPUs");
  refuse(tpu, ["environment", "tpu"], "TPUs");
  refuse(mcp_servers.length > 0, ["environment", "mcp_servers"], "MCP servers");
  refuse(network_mode === "allowlist", ["environment", "network_mode"], "allow-lists");
  const parts = config.steps.map((step, index): [Phases, DataPath] => [step, ["steps", index]]);
  for (const [part, path] of [[config, []] as [Phases, DataPath], ...parts]) {
    const { agent, verifier } = part;
    const isSeparate = verifier.environment_mode === "separate" || verifier.environment;
    refuse(isSeparate, [...path, "verifier", "environment_mode"], "separate verifier images");
    for (const [name, { user, network_mode: mode }] of Object.entries({ agent, verifier })) {
      refuse(mode === "allowlist", [...path, name, "network_mode"], "allow-lists");
      if (backend.name === "bubblewrap" && !isRoot(user ?? "root"))
        throw unsupported([...path, name, "user"], "any user but root needs Docker");
    }
    for (const key of ["user", "network_mode"] as const) {
      const differs = agent[key] !== undefined && agent[key] !== config.agent[key];
      refuse(differs, [...path, "agent", key], "a change of this between steps");
    }
  }
}

export function agentOptions(config: TaskConfig, site: HarborHost): StartOptions {
  const { cpus, memory, memory_mb, storage, storage_mb, workdir, env } = config.environment;
  return {
    network: hasNetwork(config, config.agent.network_mode),
    user: config.agent.user,
    variables: filledIn(env, ["environment", "env"], site),
    workdir,
    cpus,
    memoryMb: memory_mb ?? memory,
    storageMb: storage_mb ?? storage,
  };
}

/** For the whole task, or with an index for one of its steps. */
export function verifierOptions(
  config: TaskConfig,
  site: HarborHost,
  index?: number,
): StartOptions {
  const base = agentOptions(config, site);
  const own = index === undefined ? undefined : config.steps[index]?.verifier;
  return {
    ...base,
    network: hasNetwork(config, own?.network_mode ?? config.verifier.network_mode),
    user: own?.user ?? config.verifier.user,
    variables: {
      ...base.variables,
      ...filledIn(config.verifier.env, ["verifier", "env"], site),
      ...filledIn(own?.env ?? {}, ["steps", index ?? 0, "verifier", "env"], site),
    },
  };
}

function hasNetwork({ environment }: TaskConfig, phaseMode: string | undefined): boolean {
  const mode = phaseMode ?? environment.network_mode;
  return mode === undefined ? environment.allow_internet : mode === "public";
}

/** Harbor takes ${NAME} from the host. Here the operator must have named it first. */
export function filledIn(variables: Variables, path: DataPath, { passed }: HarborHost): Variables {
  return Object.fromEntries(
    Object.entries(variables).map(([key, written]) => {
      const [, name, fallback] = TEMPLATE.exec(written) ?? [];
      if (name === undefined) return [key, written];
      const value = Object.hasOwn(passed, name) ? passed[name] : fallback;
      if (value !== undefined) return [key, value];
      const fix = "Set it, and list it in RIGLINE_TERMINAL_VARIABLES";
      throw unsupported([...path, key], `this asks for the host's ${name}. ${fix}`);
    }),
  );
}
