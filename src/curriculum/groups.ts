import { contentHash } from "../core/json.js";
import { getOrSet, loadOnce, lruCache } from "../util/cache.js";
import type { Epoch } from "./lesson.js";

/**
 * Which epoch each group draws from. That is all there is to agree on: a group's episode follows
 * from its key and its epoch, on any server.
 */
export interface GroupPins {
  /** Whether any trainer has played in groups since this server started. */
  readonly wereUsed?: boolean;
  /** For each key, the epoch that was current when it was first used. */
  pin(keys: readonly string[]): Promise<readonly Epoch[]>;
}

/** As many as a stream can have lanes. */
export const MAX_PINS = 65_536;

const MAX_OLD_EPOCHS = 4;

/** Pins for the keys that were used most recently. Each is a hash and a number, however long its key. */
export class RecentPins implements GroupPins {
  wereUsed = false;
  private readonly numbers = lruCache<number>(MAX_PINS);
  private readonly oldEpochs = lruCache<Promise<Epoch>>(MAX_OLD_EPOCHS);

  constructor(
    private readonly current: () => Epoch,
    private readonly load: (number: number) => Promise<Epoch>,
  ) {}

  pin(keys: readonly string[]): Promise<Epoch[]> {
    this.wereUsed = true;
    const current = this.current();
    const numbers = keys.map((key) => {
      const hash = contentHash(key);
      const number = this.numbers.get(hash) ?? current.number;
      this.numbers.set(hash, number);
      return number;
    });
    const epochs = new Map([[current.number, Promise.resolve(current)]]);
    const load = (number: number) => loadOnce(this.oldEpochs, `${number}`, () => this.load(number));
    return Promise.all(numbers.map((number) => getOrSet(epochs, number, load)));
  }
}
