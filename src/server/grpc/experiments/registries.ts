import { z } from "zod";
import { invalid } from "../../../core/errors.js";
import { show } from "../../../core/json.js";
import {
  type Adapter,
  defineAdapter,
  type RolloutAdapter,
  type Updater,
} from "../../../experiments/adapters.js";
import { AGENTS } from "../../../experiments/agents/index.js";
import type { Registries } from "../../../experiments/config/choices.js";
import { UPDATERS } from "../../../experiments/updaters/index.js";
import type * as pb from "../../../wire/generated/messages.js";
import type { Context } from "../../context.js";
import { clientRunner, clientUpdater } from "./client-adapters.js";
import { ClientAgents } from "./client-agent.js";
import { type Ask, decodeFingerprint, decodeState } from "./messages.js";

/** The built-in adapters that read no path and start no program. A new one is refused until it is listed. */
const SHARED = ["llm", "onnx", "random", "none", "ace", "tf_grpo", "ahe", "skill_bank"];

const noOptions = z.strictObject({});
const remoteOptions = z.strictObject({
  name: z.string().min(1),
  /** Seconds for its client to come. */
  wait: z.number().min(0).max(3600).default(60),
});

/** What one call's config may name. `signal` stands for the call, when it borrows an updater. */
export function registriesFor(
  { isPrivate, lentUpdaters, limits }: Context,
  start: pb.RunExperimentStart__Output,
  ask: Ask,
  signal: AbortSignal,
): Registries {
  const allowed = <T>(registry: Readonly<Record<string, Adapter<T>>>) => {
    const entries = Object.entries(registry).filter(([name]) => isPrivate || SHARED.includes(name));
    // With no prototype, any name that a client gives is an ordinary key.
    return Object.setPrototypeOf(Object.fromEntries(entries), null) as Record<string, Adapter<T>>;
  };
  const [agents, updaters] = [allowed<RolloutAdapter>(AGENTS), allowed<Updater>(UPDATERS)];
  updaters.remote = defineAdapter(remoteOptions, ({ name, wait }) =>
    lentUpdaters.borrow(name, signal, wait),
  );
  const players = new ClientAgents(ask);
  for (const adapter of start.adapters) {
    const { name, kind } = adapter;
    const fingerprint = decodeFingerprint(adapter);
    if (kind === "agent")
      agents[name] = defineAdapter(noOptions, () => ({ ...players.agent(name), fingerprint }));
    else if (kind === "runner")
      agents[name] = defineAdapter(noOptions, () => ({ ...clientRunner(name, ask), fingerprint }));
    else if (kind === "updater")
      updaters[name] = defineAdapter(noOptions, () => clientUpdater(adapter, ask, limits));
    else throw invalid(`An adapter is an agent, a runner or an updater, not ${show(kind)}.`);
  }
  const first = decodeState(start.state);
  const startingThere =
    (adapter: Adapter<RolloutAdapter>): Adapter<RolloutAdapter> =>
    (options) => {
      const create = adapter(options);
      return async (setting) => {
        const made = await create(setting);
        const own = await made.initial?.();
        return Object.assign(made, { initial: () => new Map([...(own ?? []), ...first]) });
      };
    };
  for (const [name, adapter] of Object.entries(agents)) agents[name] = startingThere(adapter);
  return { agents, updaters };
}
