import { type RiglineError, unavailable } from "../../core/errors.js";
import { type Limits, overLimit } from "../../core/input/limits.js";
import { counted } from "../../util/text.js";

/** The limits that count what all of a server's clients use. */
export class Quotas {
  readonly held = { streams: 0, total_lanes: 0 };
  private readonly allowances = new Map<string, { calls: number; at: number }>();

  constructor(private readonly limits: Limits) {}

  /** Counts one call against a token's rate. Up to a second's worth may come at once. */
  spendCall(name: string): void {
    const { calls_per_second: rate } = this.limits;
    const now = performance.now();
    const { calls, at } = this.allowances.get(name) ?? { calls: rate, at: now };
    const allowance = Math.min(rate, calls + ((now - at) / 1000) * rate);
    if (allowance < 1) throw this.refusal("calls_per_second", "Calls are coming too fast");
    this.allowances.set(name, { calls: allowance - 1, at: now });
  }

  /** Returns the function that gives them back, which may be called more than once. */
  hold(setting: keyof Quotas["held"], amount: number): () => void {
    const total = this.held[setting] + amount;
    if (total > this.limits[setting]) {
      const what = counted(total, setting === "streams" ? "open stream" : "lane");
      throw this.refusal(setting, `The server would have ${what}`);
    }
    this.held[setting] = total;
    let kept = amount;
    return () => {
      this.held[setting] -= kept;
      kept = 0;
    };
  }

  private refusal(setting: keyof Limits, fact: string): RiglineError {
    return unavailable(overLimit(this.limits, setting, fact));
  }
}
