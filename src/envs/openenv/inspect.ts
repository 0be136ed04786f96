import { messageOf, RiglineError, unavailable } from "../../core/errors.js";
import { canonicalJson, isList, isObject, type JsonObject, show } from "../../core/json.js";
import type { Tool } from "../../core/spaces.js";
import { type ActionMapping, fieldActions, mayHaveTools, toolActions } from "./actions.js";
import type { Address } from "./address.js";
import { openingFields, readAnswer, readState } from "./answers.js";
import { objectIn, RemoteError, RemoteSession } from "./session.js";

export interface RemoteOptions {
  /** Arguments for every reset. */
  readonly reset: JsonObject;
  /** Fields that no agent or hook sees. */
  readonly ignore: readonly string[];
  readonly rollout_lanes: number;
  readonly check_seed: boolean;
}

/** What is learnt of a server before any lane plays on it. */
export interface ServerProfile {
  readonly actions: ActionMapping;
  readonly whyNoReplay: string | undefined;
}

/** Repeats at uneven gaps, so that tasks which are dealt in turn cannot pass for seeded ones. */
const TRIAL_SEEDS = [0, 0, 1, 2, 1, 0, 2, 2];

export async function inspectServer(
  address: Address,
  options: RemoteOptions,
  signal: AbortSignal,
): Promise<ServerProfile> {
  const { action, observation } = await fetchSchemas(address, signal);
  const session = new RemoteSession(address);
  signal.addEventListener("abort", () => void session.close(), { once: true });
  try {
    const whyNoReplay = options.check_seed ? await findDroppedSeed(session, options) : undefined;
    const tools = mayHaveTools(action) ? await listTools(session, options) : [];
    const actions = tools.length > 0 ? toolActions(tools) : fieldActions(action, observation);
    return { actions: await actions, whyNoReplay };
  } finally {
    await session.close();
  }
}

async function fetchSchemas({ base, headers }: Address, signal: AbortSignal) {
  const url = `${base}/schema`;
  // A redirect could lead to a URL that the operator did not allow.
  const response = await fetch(url, { headers, signal, redirect: "manual" }).catch((error) => {
    const cause = messageOf(error.cause ?? error) || error.cause?.code;
    throw unavailable(`cannot reach ${url}: ${cause}.`);
  });
  const { action, observation } = objectIn(await response.text());
  if (response.ok && isObject(action))
    return { action, observation: isObject(observation) ? observation : {} };
  const { status } = response;
  const isRedirect = status >= 300 && status < 400;
  const got = response.ok ? "no action schema" : `HTTP ${status}`;
  const advice = isRedirect
    ? "Redirects are not followed, so name the server's own URL."
    : "Check that this is an OpenEnv server's base URL.";
  const code = status >= 500 ? "unavailable" : "unknown_environment";
  throw new RiglineError(code, `${url} gave ${got}. ${advice}`);
}

/** A server drops a reset's seed without a word, if its environment's `reset` does not take one. */
async function findDroppedSeed(session: RemoteSession, { reset, ignore }: RemoteOptions) {
  const starts = new Map<number, Record<string, JsonObject>>();
  for (const seed of TRIAL_SEEDS) {
    const observation = openingFields(readAnswer(await session.reset({ ...reset, seed }), ignore));
    const start = { observation, state: readState(await session.state(), ignore) };
    for (const [part, fields] of Object.entries(start)) {
      const name = differingField(starts.get(seed)?.[part] ?? fields, fields);
      if (name === undefined) continue;
      return (
        `the ${part}'s field ${show(name)} differs between two resets with the same seed, so the ` +
        "server drops the seed. If the field is only a time or an id, list it under ignore in env_kwargs"
      );
    }
    starts.set(seed, start);
  }
  return undefined;
}

function differingField(one: JsonObject, other: JsonObject): string | undefined {
  return Object.keys({ ...one, ...other }).find(
    (name) => canonicalJson(one[name] ?? null) !== canonicalJson(other[name] ?? null),
  );
}

async function listTools(session: RemoteSession, { reset }: RemoteOptions): Promise<Tool[]> {
  await session.reset({ ...reset, seed: 0 });
  const data = await session.step({ type: "list_tools" }).catch((error) => {
    if (error instanceof RemoteError && error.data.code === "VALIDATION_ERROR") return undefined;
    throw error;
  });
  if (!data) return [];
  const { fields, metadata } = readAnswer(data, []);
  if (metadata.error_type === "list_tools_failed")
    throw unavailable(`it cannot list its tools: ${show(metadata.error)}.`);
  return (isList(fields.tools) ? fields.tools : []).filter(isObject).map((tool) => ({
    name: String(tool.name),
    description: String(tool.description ?? ""),
    parameters: isObject(tool.input_schema) ? tool.input_schema : { type: "object" },
  }));
}
