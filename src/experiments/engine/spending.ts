import {
  CapSpent,
  type Caps,
  Meter,
  type Settle,
  type TokenCounts,
  type Usage,
} from "../../llm/meter.js";
import type { MethodConfig } from "../config/schema.js";
import type { RecordCost, RecordRow } from "../records/rows.js";
import type { ExperimentJournal } from "./journal.js";

type Spent = { readonly tokens: number; readonly cost: number };

type Limit = "steps" | "tokens" | "cost";

/** What is left of each limit in a config's `budget`, or else a sentence that names a spent one. */
export function budgetLeft(
  budget: Readonly<Partial<Record<Limit, number | undefined>>>,
  spent: Readonly<Partial<Record<Limit, number | null>>>,
): Partial<Record<Limit, number>> | string {
  const left: Partial<Record<Limit, number>> = {};
  for (const key of ["steps", "tokens", "cost"] as const) {
    const limit = budget[key];
    if (limit === undefined) continue;
    left[key] = limit - (spent[key] ?? 0);
    if (left[key] <= 0) return `budget.${key} is spent.`;
  }
  return left;
}

/** All that one run has paid, over every resume, work that was cut short included. It holds the run's caps. */
export class Spending {
  private readonly stopper = new AbortController();
  private readonly key: string;
  private spent: Spent;
  private central: Meter | undefined;

  constructor(
    private readonly journal: ExperimentJournal,
    run: string,
    readonly caps: Caps = {},
  ) {
    this.key = `spent ${run}`;
    this.spent = journal.get<Spent>(this.key) ?? { tokens: 0, cost: 0 };
  }

  /** Aborts, with the CapSpent as its reason, once a cap has refused something. Unfinished work is then discarded. */
  get signal(): AbortSignal {
    return this.stopper.signal;
  }

  /** A meter for one piece of work, whose calls count against the caps too. */
  account(): Meter {
    return new Account(this);
  }

  charge(tokens: number, cost: number): void {
    if (tokens === 0 && cost === 0) return;
    const total = { tokens: this.spent.tokens + tokens, cost: this.spent.cost + cost };
    this.spent = this.journal.put(this.key, total);
  }

  /** What is left of each cap. It throws if either is spent. */
  left(): Caps {
    const left = budgetLeft(this.caps, this.spent);
    if (typeof left === "string") throw this.stop(left);
    return left;
  }

  async reserve(...call: Parameters<Meter["reserve"]>): Promise<Settle> {
    this.central ??= new Meter(this.left());
    return this.central.reserve(...call).catch((error) => {
      throw error instanceof CapSpent
        ? this.stop("The budget does not cover another call.")
        : error;
    });
  }

  private stop(why: string): CapSpent {
    this.stopper.abort(new CapSpent(why));
    return this.signal.reason;
  }
}

class Account extends Meter {
  constructor(private readonly spending: Spending) {
    super(spending.caps);
  }

  override async reserve(...[most, prices, signal]: Parameters<Meter["reserve"]>): Promise<Settle> {
    const settleCentrally = await this.spending.reserve(most, prices, signal);
    const settle = await super.reserve(most, prices);
    return (used) => {
      const [tokens, cost = 0] = [this.tokens, this.usage.cost];
      settle(used);
      settleCentrally(used);
      this.spending.charge(this.tokens - tokens, (this.usage.cost ?? cost) - cost);
    };
  }
}

export function costOfTokens({ input, cachedInput, output }: TokenCounts): RecordCost {
  return {
    total_tokens: input + output,
    input_tokens: input,
    cache_tokens: cachedInput,
    output_tokens: output,
  };
}

export function costOfUsage(usage: Usage | undefined): RecordCost {
  if (!usage?.calls) return {};
  const { inputTokens: input, cachedInputTokens: cachedInput, outputTokens: output, cost } = usage;
  return addCosts(costOfTokens({ input, cachedInput, output }), { cost_usd: cost });
}

/** A field that none of them reports stays missing. */
export function addCosts(...costs: readonly Readonly<Record<string, unknown>>[]): RecordCost {
  const total: Record<string, number> = {};
  for (const [field, amount] of costs.flatMap(Object.entries)) {
    if (typeof amount === "number") total[field] = (total[field] ?? 0) + amount;
  }
  return total;
}

/** Measuring is free, so that every method is measured alike. */
const LEARNING_MODES = ["train", "update", "smoke", "gate"];

/** What a method may use to learn. It counts from the records, so a cached episode costs what it did at first. */
export class TrainBudget {
  private readonly used = { episodes: 0, steps: 0, tokens: 0, cost: 0 };
  private counted = 0;

  constructor(
    private readonly limits: MethodConfig["train_budget"],
    private readonly rows: readonly RecordRow[],
  ) {}

  /** Episodes are known in advance, so they never run over. The others may, by one update. */
  refuses(nextEpisodes: number): boolean {
    const { used, limits = {} } = this;
    for (const row of this.rows.slice(this.counted)) {
      if (!LEARNING_MODES.includes(row.mode)) continue;
      const { total_tokens = 0, cost_usd = 0, env_steps = 0 } = row.cost;
      used.episodes +=
        row.mode === "update" ? Number(row.update_summary.episodes) : Number(row.mode === "train");
      used.steps += env_steps + (row.mode === "update" ? 0 : (row.steps ?? 0));
      used.tokens += total_tokens;
      used.cost += cost_usd;
    }
    this.counted = this.rows.length;
    return (
      used.episodes + nextEpisodes > (limits.episodes ?? Infinity) ||
      (["steps", "tokens", "cost"] as const).some((key) => used[key] >= (limits[key] ?? Infinity))
    );
  }
}
