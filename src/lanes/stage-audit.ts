import { contentHash } from "../core/json.js";
import { BUILT_IN } from "../envs/built-in.js";
import { callableDigest } from "../envs/python/crew.js";
import { Recent } from "../util/cache.js";
import type { Target } from "../wrappers/compile.js";
import type { WrapperSet } from "../wrappers/wrapper-set.js";
import { hasUncheckedStage, type Rehearsal, rehearse } from "./rehearsal.js";

const DOES_NOT_REPLAY =
  'It does not replay from its seed, so a Stage may not start where it should. Run "rigline check" on it.';

/** Rehearses the first Stage that users put on each environment. */
export class StageAudit {
  private readonly running = new Map<string, Promise<Rehearsal | undefined>>();
  private readonly replays = new Recent<boolean>(1024);

  constructor(private readonly log: { warn(message: string): void }) {}

  /** A warning, which is also logged, unless the environment replays. */
  async check(target: Target, sets: readonly WrapperSet[]): Promise<string[]> {
    const { ref } = target;
    const set = sets.find(hasUncheckedStage);
    if (!set || BUILT_IN.has(ref.id)) return [];
    const key = contentHash([ref.id, ref.kwargs ?? "", callableDigest(ref) ?? ""]);
    await this.running.get(key);
    const replays = this.replays.get(key);
    // What differed may be a held-out task's, so only the caller who played it is told.
    if (replays !== undefined) return replays ? [] : [DOES_NOT_REPLAY];
    const running = rehearse(target, set).finally(() => this.running.delete(key));
    this.running.set(key, running);
    const rehearsal = await running;
    if (rehearsal) this.replays.set(key, rehearsal.difference === undefined);
    if (rehearsal?.difference === undefined) return [];
    const warning = `${DOES_NOT_REPLAY} ${rehearsal.difference}`;
    this.log.warn(`${ref.id}: ${warning}`);
    return [warning];
  }
}
