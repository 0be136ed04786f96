import { z } from "zod";
import { DEFAULT_START_TIMEOUT, type DeadlineOptions } from "../../core/deadlines.js";
import { messageOf, RiglineError } from "../../core/errors.js";
import { canonicalJson, isObject, type JsonObject } from "../../core/json.js";
import { loadOnce, lruCache } from "../../util/cache.js";
import { type Provider, parseKwargs } from "../provider.js";
import { lift } from "../single/lift.js";
import { PREFIX, parseAddress } from "./address.js";
import { inspectServer, type ServerProfile } from "./inspect.js";
import { Passwords } from "./passwords.js";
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
