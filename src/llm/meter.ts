import { invalid, RiglineError, throwIfCancelled } from "../core/errors.js";
import { sum } from "../util/arrays.js";
import { counted } from "../util/text.js";

export interface Caps {
  /** Input and output together. */
  readonly tokens?: number | undefined;
  /** In the currency of the prices. */
  readonly cost?: number | undefined;
}

/** For a million tokens. */
export interface Prices {
  readonly input: number;
  readonly output: number;
  /** For input that the provider had cached. The same as `input` by default. */
  readonly cached_input?: number | undefined;
}

export interface TokenCounts {
  /** Includes `cachedInput`. */
  readonly input: number;
  readonly cachedInput: number;
  /** The part of `input` that the provider wrote to its cache, where it charges for that. */
  readonly cacheWrite?: number;
  readonly output: number;
}

/** The fields of the protocol's ModelUsage. */
export type Usage = {
  readonly calls: number;
  readonly cacheHits: number;
  readonly inputTokens: number;
  readonly cachedInputTokens: number;
  readonly outputTokens: number;
  /** Undefined once a model without prices has been called. */
  readonly cost?: number | undefined;
};

/** Ends a reservation with what the call really used, or with nothing if the provider did no work. */
export type Settle = (used?: TokenCounts) => void;

/** Anthropic charges this share of the input's price on top. */
const CACHE_WRITE_SURCHARGE = 0.25;

function costOf(counts: TokenCounts, prices: Prices): number {
  const { input, cachedInput, cacheWrite = 0, output } = counts;
  const fresh = (input - cachedInput + CACHE_WRITE_SURCHARGE * cacheWrite) * prices.input;
  const cached = cachedInput * (prices.cached_input ?? prices.input);
  return (fresh + cached + output * prices.output) / 1e6;
}

function claimOf(most: TokenCounts, prices: Prices | undefined) {
  return { tokens: most.input + most.output, cost: prices ? costOf(most, prices) : 0 };
}

/** Counts what some models use. Each call's worst case is set aside first, so no cap is overdrawn. */
export class Meter {
  private readonly counts = {
    calls: 0,
    cacheHits: 0,
    inputTokens: 0,
    cachedInputTokens: 0,
    outputTokens: 0,
  };
  private cost: number | undefined = 0;
  private readonly reserved = new Set<{ tokens: number; cost: number }>();
  private readonly waiting: (() => void)[] = [];
  /** Why a call was refused, once one has been. No later call is made. */
  spent: string | undefined;

  constructor(readonly caps: Caps = {}) {
    if (caps.cost === undefined || caps.cost > 0) return;
    throw invalid(`A cost cap must be above 0, not ${caps.cost}.`);
  }

  get usage(): Usage {
    return { ...this.counts, cost: this.cost };
  }

  get tokens(): number {
    return this.counts.inputTokens + this.counts.outputTokens;
  }

  noteCacheHit(): void {
    this.counts.cacheHits++;
  }

  /** Whether the caps, with nothing spent, cover this many output tokens. */
  covers(output: number, prices: Prices | undefined): boolean {
    const { tokens = Infinity, cost = Infinity } = this.caps;
    return (
      output <= tokens && (!prices || costOf({ input: 0, cachedInput: 0, output }, prices) <= cost)
    );
  }

  /** Whether what is left of the caps covers such a call. */
  hasRoomFor(most: TokenCounts, prices: Prices | undefined): boolean {
    return this.shortfall([claimOf(most, prices)]) === undefined;
  }

  /** Waits while calls under way may yet leave room, and throws CapSpent when none can. */
  async reserve(
    most: TokenCounts,
    prices: Prices | undefined,
    signal?: AbortSignal,
  ): Promise<Settle> {
    const claim = claimOf(most, prices);
    for (;;) {
      throwIfCancelled(signal);
      this.spent ??= this.shortfall([claim]);
      if (this.spent) throw new CapSpent(this.spent);
      if (!this.shortfall([claim, ...this.reserved])) break;
      await new Promise<void>((wake) => this.waiting.push(wake));
    }
    this.reserved.add(claim);
    return (used) => {
      this.reserved.delete(claim);
      if (used) this.add(used, prices);
      for (const wake of this.waiting.splice(0)) wake();
    };
  }

  private shortfall(claims: readonly { tokens: number; cost: number }[]): string | undefined {
    const { tokens = Infinity, cost = Infinity } = this.caps;
    const wanted = sum(claims.map((claim) => claim.tokens));
    if (this.tokens + wanted > tokens) {
      return `The cap of ${counted(tokens, "token")} is spent: ${counted(this.tokens, "token")} used, and the next call could take ${wanted.toLocaleString("en-US")}.`;
    }
    const worstCost = claims.reduce((total, claim) => total + claim.cost, this.cost ?? 0);
    return worstCost > cost
      ? `The cost cap of ${cost} does not cover the next call. Raise the cap to go on.`
      : undefined;
  }

  private add(used: TokenCounts, prices: Prices | undefined): void {
    this.counts.calls++;
    this.counts.inputTokens += used.input;
    this.counts.cachedInputTokens += used.cachedInput;
    this.counts.outputTokens += used.output;
    this.cost = prices && this.cost !== undefined ? this.cost + costOf(used, prices) : undefined;
  }
}

/** The meter's cap does not cover the call, which was not made. */
export class CapSpent extends RiglineError {
  constructor(message: string) {
    super("unavailable", message);
  }
}
