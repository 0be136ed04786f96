import type { EpochOrigin } from "../../curriculum/events.js";
import type { Axis } from "../../reporting/figures/scale.js";
import type { EpisodeSource, HeldOutScore, LessonKind, Rate } from "../../reporting/views/api.js";
import type { EpochSpend } from "../../reporting/views/curricula.js";
import type { Interval } from "../../stats/intervals.js";
import { counted, percent } from "../../util/text.js";

/** Stands where nothing was measured. */
export const NOTHING = "–";

const COMPACT = new Intl.NumberFormat("en-US", {
  notation: "compact",
  maximumSignificantDigits: 3,
});
const TIME = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

export const whole = (value: number) => Math.round(value).toLocaleString("en-US");
export const compact = (value: number) => COMPACT.format(value);
export const decimal = (value: number) =>
  value.toLocaleString("en-US", { maximumSignificantDigits: 4 });
export const time = (iso: string) => TIME.format(new Date(iso));
export const between = ([low, high]: Interval) => `${percent(low)} to ${percent(high)}`;

export function duration(seconds: number): string {
  const [size, unit] = seconds >= 7200 ? [3600, "h"] : seconds >= 120 ? [60, "min"] : [1, "s"];
  return `${(seconds / size).toLocaleString("en-US", { maximumSignificantDigits: 3 })} ${unit}`;
}

/** Which measurement a held-out score is. */
export function sourceOf({ source, epoch }: Pick<HeldOutScore, "source" | "epoch">): string {
  return source === "evaluate" ? `Evaluated in epoch ${epoch}` : `From the round of epoch ${epoch}`;
}

/** "100 episodes, 2 faults". */
export function sampleOf({ episodes, faults }: Rate): string {
  return `${counted(episodes, "episode")}${faults ? `, ${counted(faults, "fault")}` : ""}`;
}

/** In the currency of the models' prices, which Rigline is not told. */
export function money(amount: number): string {
  const isTiny = amount > 0 && amount < 0.1;
  const digits = isTiny
    ? { maximumSignificantDigits: 2 }
    : { minimumFractionDigits: 2, maximumFractionDigits: 2 };
  return amount.toLocaleString("en-US", digits);
}

export function costInWords({
  tokens,
  money: amount,
}: Pick<EpochSpend, "tokens" | "money">): string {
  if (tokens === 0) return "No model was called";
  return amount === null ? "A model has no price" : `Costing ${money(amount)}`;
}

export function or<T>(value: T | null | undefined, show: (value: T) => string): string {
  return value === null || value === undefined ? NOTHING : show(value);
}

export const EPOCH: Axis = { name: "Epoch", show: whole, isWhole: true };
export const SUCCESS: Axis = { name: "Success", show: percent, covers: [0, 1] };
export const countAxis = (name: string): Axis => ({
  name,
  show: whole,
  tick: compact,
  isWhole: true,
});

export const KINDS: Record<LessonKind, string> = {
  plain: "Plain",
  parameters: "Other parameters",
  stage: "Stage",
  prefix: "Prefix of a solution",
  contract: "Contract",
  chain: "Chain",
  mixed: "Several wrappers",
};

export const ORIGINS: Record<EpochOrigin, string> = {
  created: "Created",
  rigger: "The rigger",
  set: "Set by hand",
  rollback: "A rollback",
};

export const SOURCES: Record<EpisodeSource, string> = {
  recorded: "Recorded",
  training: "Training",
  observe: "Observed by the rigger",
  validate: "Validation",
  held_out: "Held out",
};
