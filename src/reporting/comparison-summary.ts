// A comparison for the command line.

import { counted, percent } from "../util/text.js";
import { costToLevel, finalScore, sampleBehind } from "./learning-curves.js";
import type { ComparisonView } from "./views/comparison.js";

/** A row for programs and a line for people, for each method. */
export function summariseComparison({ methods }: ComparisonView, level: number) {
  const rows = [];
  const lines = [];
  for (const { name, environment, isControl, runs } of methods) {
    const score = finalScore(runs);
    const { rate, interval, episodes, faults } = score;
    const { median, costs } = costToLevel(runs, level, "steps");
    rows.push({
      method: name,
      env: environment,
      control: isControl,
      runs: runs.map((run) => run.name),
      success_rate: rate,
      interval,
      episodes,
      faults,
      level,
      runs_at_level: costs.length,
      steps_to_level: median,
    });
    const cost = median === null ? "" : ` after ${counted(Math.round(median), "step")}`;
    const reach =
      runs.length === 1
        ? `It ${median === null ? "did not reach" : "reached"} ${percent(level)}${cost}`
        : `${costs.length} of ${runs.length} runs reached ${percent(level)}${cost && `, the median${cost}`}`;
    const bounds = interval.map(percent).join(" to ");
    lines.push(`${name}: ${percent(rate)} held out (${bounds}, ${sampleBehind(score)}). ${reach}.`);
  }
  if (new Set(methods.map(({ task }) => task)).size > 1)
    lines.push("These were not all scored on the same held-out tasks under the same rules.");
  return { rows, lines };
}
