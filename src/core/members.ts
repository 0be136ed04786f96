// An environment's own attributes and methods, and the changes that a client makes through them.

import { sum } from "../util/arrays.js";
import { type ErrorCode, invalid } from "./errors.js";
import type { Frame } from "./frame.js";
import { contentHash, show } from "./json.js";

export interface MemberRequest {
  /** `call` calls a method or reads any other attribute, `get` calls nothing, and `has` only looks for the name. */
  readonly kind: "call" | "get" | "set" | "has";
  readonly name: string;
  /** Typed JSON for each lane: the value to set, or a call's `{"args", "kwargs"}`. */
  readonly values: readonly string[];
  /** Only for the client of a private server. Its values may hold pickles. */
  readonly isTrusted?: boolean | undefined;
}

export interface MemberResult {
  /** Typed JSON. */
  readonly value?: string | undefined;
  readonly error?: { readonly code: ErrorCode; readonly message: string } | undefined;
  readonly change?: MemberChange | undefined;
}

/** An assignment, or a call that changed a lane's copy of the environment. */
export interface MemberChange {
  readonly name: string;
  readonly isCall: boolean;
  readonly value: string;
  /** The copy had been reset by then, so a new copy is reset before the change is repeated. */
  readonly afterReset: boolean;
  /** The call raised an exception after it had changed something. */
  readonly raised: boolean;
  /** Tells apart equal calls that left different states, as those that draw random numbers do. */
  readonly effect?: number | undefined;
  readonly isTrusted?: boolean | undefined;
}

/** Every copy that is built for a lane repeats the lane's changes before its first episode. */
export interface Members {
  /** A change may alter the lane's action mask, which is then written to `frame`. */
  use(lanes: readonly number[], request: MemberRequest, frame: Frame): Promise<MemberResult[]>;
  changesOf(lane: number): ChangeLog | undefined;
  /** Gives a lane the changes of another stream or of a trace. Call it before the lane is used. */
  restore(lane: number, changes: ChangeLog): void;
}

export const MAX_CHANGES = 10_000;
const MAX_CHARACTERS = 64 << 20;

/** A lane's changes, oldest first. It is immutable. */
export class ChangeLog {
  static readonly EMPTY = new ChangeLog([], 0, "");
  /** Stands for changes that are not known. */
  static readonly LOST = new ChangeLog([], 0, "lost");
  private static readonly hashes = new WeakMap<MemberChange, string>();
  private knownKey: string | undefined;

  private constructor(
    readonly changes: readonly MemberChange[],
    /** The length of all their values. */
    readonly size: number,
    /** The key of the earlier changes that were dropped to bound memory, or "". */
    private readonly droppedKey: string,
    /** The key of other lanes' changes to state that this lane shares with them, or "". */
    private readonly sharedKey = "",
  ) {}

  /** A log of these changes as they are. */
  static of(changes: readonly MemberChange[]): ChangeLog {
    if (changes.length > MAX_CHANGES) return ChangeLog.LOST;
    return new ChangeLog(changes, sum(changes.map(({ value }) => value.length)), "");
  }

  /** Whether a new copy can be given the same state. */
  get isComplete(): boolean {
    return this.droppedKey === "";
  }

  /** Equal for lanes whose copies were changed in the same way, which can share snapshots. */
  get key(): string {
    const { droppedKey, sharedKey, changes } = this;
    this.knownKey ??= contentHash([droppedKey, sharedKey, ...changes.map(ChangeLog.hashOf)]);
    return this.knownKey;
  }

  get names(): string[] {
    return [...new Set(this.changes.map(({ name }) => name))];
  }

  /** An assignment replaces an earlier one, unless a call in between may have read that. */
  with(change: MemberChange): ChangeLog {
    const { changes } = this;
    const last = changes.findLastIndex(({ isCall, name }) => isCall || name === change.name);
    const replaced = change.isCall || changes[last]?.isCall ? undefined : changes[last];
    const kept = replaced ? changes.toSpliced(last, 1) : changes;
    const size = this.size + change.value.length - (replaced?.value.length ?? 0);
    const next = new ChangeLog([...kept, change], size, this.droppedKey, this.sharedKey);
    const fits = kept.length < MAX_CHANGES && size <= MAX_CHARACTERS;
    return fits ? next : new ChangeLog([], 0, next.key);
  }

  /** Another lane's change reached this one. It alters the key, and a new copy does not repeat it. */
  affectedBy(change: MemberChange): ChangeLog {
    const sharedKey = contentHash([this.sharedKey, ChangeLog.hashOf(change)]);
    return new ChangeLog(this.changes, this.size, this.droppedKey, sharedKey);
  }

  private static hashOf(change: MemberChange): string {
    const { name, isCall, value, effect = 0 } = change;
    const hash = ChangeLog.hashes.get(change) ?? contentHash([name, isCall, value, effect]);
    ChangeLog.hashes.set(change, hash);
    return hash;
  }
}

/** Stands in for the members of an environment that is not written in Python. */
export function withoutMembers(id: string): Members {
  const reason = `Only a Python environment's members can be used, and ${id} is not one.`;
  return {
    use: async (lanes, { kind, name }) =>
      lanes.map(() =>
        kind === "has"
          ? { value: "false" }
          : {
              error: { code: "not_found", message: `There is no member ${show(name)}. ${reason}` },
            },
      ),
    changesOf: () => undefined,
    restore() {
      throw invalid(reason);
    },
  };
}
