// An experiment's charts, for its own report and for the dashboard.

import { groupBy } from "../../util/arrays.js";
import { counted } from "../../util/text.js";
import { type ChartEstimate, IntervalChart } from "../figures/interval-chart.js";
import { type Line, LineChart } from "../figures/line-chart.js";
import type { Axis } from "../figures/scale.js";
import { Section } from "../figures/section.js";
import { plain, show } from "./cells.js";

type OnView<T> = T & { readonly view: string };

const tick = (value: number) => show(value, "number");
const SEEN: Axis = {
  name: "Train tasks seen",
  show: (value) => show(value, "count"),
  isWhole: true,
};
const SCORE: Axis = { name: "Mean score", show: (value) => show(value, "score"), tick };
export const GAIN: Axis = {
  name: "Gain in mean score",
  show: (value) => show(value, "change"),
  tick,
};

/** "3 runs, 100 tasks, 2 faults". */
export function sampleInWords({
  runs = 1,
  tasks,
  faults,
}: {
  runs?: number;
  tasks: number;
  faults: number;
}): string {
  const played = `${counted(tasks, "task")}, ${counted(faults, "fault")}`;
  return runs > 1 ? `${runs} runs, ${played}` : played;
}

function byView<T extends { name: string }>(items: readonly OnView<T>[]): [string, T[]][] {
  const named = items.map((item) => ({ ...item, name: plain(item.name) }));
  return [...groupBy(named, ({ view }) => plain(view))];
}

export function Gains({
  hint,
  estimates,
}: {
  hint: string;
  estimates: readonly OnView<ChartEstimate>[];
}) {
  if (estimates.length === 0) return null;
  return (
    <Section title="Gains" hint={hint}>
      <div class="cards">
        {byView(estimates).map(([view, own]) => (
          <IntervalChart key={view} title={view} x={GAIN} estimates={own} />
        ))}
      </div>
    </Section>
  );
}

export function Curves({
  hint,
  y = SCORE,
  lines,
}: {
  hint: string;
  y?: Axis;
  lines: readonly OnView<Line>[];
}) {
  if (lines.length === 0) return null;
  return (
    <Section
      title="Curves"
      hint={`${hint} Bands may overlap where the paired comparison is clear.`}
    >
      <div class="cards">
        {byView(lines).map(([view, own]) => (
          <LineChart key={view} title={view} x={SEEN} y={y} lines={own} />
        ))}
      </div>
    </Section>
  );
}
