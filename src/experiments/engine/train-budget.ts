import type { MethodConfig } from "../config/schema.js";
import type { Row } from "../records/rows.js";

/** Measuring is free, so that every method is measured alike. */
const LEARNING_MODES = ["train", "update", "smoke", "gate"];

/** What a method may use to learn. It counts from the records, so a cached episode costs what it did at first. */
export class TrainBudget {
  private readonly used = { episodes: 0, steps: 0, tokens: 0, cost: 0 };
  private counted = 0;

  constructor(
    private readonly limits: MethodConfig["train_budget"],
    private readonly rows: readonly Row[],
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
