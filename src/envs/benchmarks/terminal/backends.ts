import { delimiter } from "node:path";
import { invalid, messageOf, RiglineError } from "../../../core/errors.js";
import { show } from "../../../core/json.js";
import { loadOnce, lruCache } from "../../../util/cache.js";
import { Bubblewrap, findBubblewrap } from "./bubblewrap/bubblewrap.js";
import { Docker, requireDockerEngine } from "./docker.js";
import type { Backend, Variables } from "./sandbox.js";

// These settings are the operator's, so they are variables of the server and never env_kwargs.

const makers = lruCache<Promise<() => Backend>>(4);

/** Uses Docker if an engine answers, and otherwise bubblewrap. It never runs a task without a sandbox. */
export async function openBackend(): Promise<Backend> {
  const chosen = setting("RIGLINE_TERMINAL", ["docker", "bubblewrap"]);
  const key = JSON.stringify([chosen, process.env.PATH]);
  return (await loadOnce(makers, key, () => findBackend(chosen)))();
}

/** The host's variables that a task may ask for by name. */
export function passedVariables(): Variables {
  const names = (process.env.RIGLINE_TERMINAL_VARIABLES ?? "").split(/[\s,]+/);
  return Object.fromEntries(
    Object.entries(process.env).flatMap(([name, value = ""]) =>
      names.includes(name) ? [[name, value]] : [],
    ),
  );
}

async function findBackend(chosen: string | undefined): Promise<() => Backend> {
  const refusals: string[] = [];
  const refuse = (name: string) => (error: unknown) =>
    void refusals.push(`${name}: ${messageOf(error)}`);
  if (chosen !== "bubblewrap") {
    const answers = await requireDockerEngine().then(() => true, refuse("Docker"));
    if (answers) return () => new Docker(setting("RIGLINE_TERMINAL_NETWORK", ["off"]) !== "off");
  }
  const tools =
    chosen === "docker" ? undefined : await findBubblewrap().catch(refuse("Bubblewrap"));
  const shared = () => (process.env.RIGLINE_TERMINAL_SHARE ?? "").split(delimiter).filter(Boolean);
  if (tools) return () => new Bubblewrap(tools, shared());
  const fix =
    chosen === "docker"
      ? "RIGLINE_TERMINAL asks for Docker, so start its engine."
      : 'Start a Docker engine, or on Linux install bubblewrap: "sudo apt-get install bubblewrap".';
  throw new RiglineError(
    "unknown_environment",
    `A terminal needs a sandbox, and none works here. ${fix}\n${refusals.join("\n")}`,
  );
}

function setting(name: string, values: readonly string[]): string | undefined {
  const value = process.env[name] || undefined;
  if (value === undefined || values.includes(value)) return value;
  const choices = values.map(show).join(" or ");
  throw invalid(`${name} must be ${choices} if it is set, not ${show(value)}.`);
}
