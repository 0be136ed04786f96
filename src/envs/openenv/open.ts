import { z } from "zod";
import { DEFAULT_START_TIMEOUT, type DeadlineOptions } from "../../core/deadlines.js";
import { messageOf, RiglineError } from "../../core/errors.js";
import { maskPassword, PASSWORD_MASK } from "../../core/input/passwords.js";
import { canonicalJson, isObject, type JsonObject } from "../../core/json.js";
import { loadOnce, lruCache } from "../../util/cache.js";
import { type Provider, parseKwargs } from "../provider.js";
import { lift } from "../single/lift.js";
import { canonicalUrlId, PREFIX, parseAddress } from "./address.js";
import { inspectServer, type ServerProfile } from "./inspect.js";
import { Remote } from "./remote.js";
import { RemoteSession } from "./session.js";

const KWARGS = z.strictObject({
  reset: z.custom<JsonObject>(isObject, "expected an object").default({}),
  ignore: z.array(z.string()).default([]),
  rollout_lanes: z.int().min(1).default(1),
  check_seed: z.boolean().default(true),
});

/** `openenv:URL`. A server is inspected once, since that takes a session, and most have only one. */
export function openEnvProvider(deadlines: DeadlineOptions): Provider {
  const profiles = lruCache<Promise<ServerProfile>>(64);
  const passwords = new Passwords();
  const seconds = deadlines.startTimeout ?? DEFAULT_START_TIMEOUT;
  return async (ref, laneCount, renderMode) => {
    const id = passwords.unmask(ref.id);
    const address = parseAddress(id);
    const options = parseKwargs(KWARGS, ref);
    const name = PREFIX + address.base;

    const known = await loadOnce(profiles, canonicalJson([id, options]), () => {
      const signal = AbortSignal.timeout(seconds * 1000);
      return inspectServer(address, options, signal).catch((error) => {
        const late = `it did not answer within ${seconds} s (start_timeout).`;
        const code = error instanceof RiglineError ? error.code : "unavailable";
        const why = signal.aborted ? late : messageOf(error);
        throw new RiglineError(code, `Cannot load ${name}: ${why}`);
      });
    });
    passwords.remember(id);
    const build = () => new Remote(new RemoteSession(address), known, options);
    const source = { name, build, stepTimeout: ref.stepTimeout, deadlines };
    const lifted = await lift(source, laneCount, renderMode);
    const description = { ...lifted.description, whyNoReplay: known.whyNoReplay };
    return Object.assign(lifted, { description });
  };
}

const VARIABLE = "RIGLINE_OPENENV_LOGINS";
const MAX_LOGINS = 4096;

/** Keeps passwords in memory, so that an id with a mask in their place can be opened again. */
class Passwords {
  private readonly ids = lruCache<string>(MAX_LOGINS);

  constructor(logins = process.env[VARIABLE] ?? "") {
    for (const url of logins.match(/\S+/g) ?? [])
      this.remember(url.startsWith(PREFIX) ? url : PREFIX + url);
  }

  /** For an id that has worked, so that a mistyped password does not displace the right one. */
  remember(id: string): void {
    if (maskPassword(id) !== id) this.ids.set(keyOf(id), id);
  }

  unmask(id: string): string {
    if (maskPassword(id) !== id || !id.includes(`${PASSWORD_MASK}@`)) return id;
    const known = this.ids.get(keyOf(id));
    if (known) return known;
    throw new RiglineError(
      "unknown_environment",
      `The password of ${id} is never stored. Name the environment again with its password, or put its whole URL in ${VARIABLE}.`,
    );
  }
}

/** The user and the server, however its URL is spelt. */
function keyOf(id: string): string {
  const [user] = /[^/]*@/.exec(maskPassword(id)) ?? [];
  return `${user} ${canonicalUrlId(id)}`;
}
