// An experiment's charts, for its own report and for the dashboard.

import { groupBy } from "../../util/arrays.js";
import { counted } from "../../util/text.js";
import { IntervalChart, type Line, LineChart } from "../figures/charts.js";
import { Section } from "../figures/layout.js";
import type { Axis } from "../figures/scale.js";
import type { Gain } from "../views/experiment.js";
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

type Sample = { readonly runs?: number; readonly tasks: number; readonly faults: number };

/** "3 runs, 100 tasks, 2 faults". */
export function sampleInWords({ runs = 1, tasks, faults }: Sample): string {
  const played = `${counted(tasks, "task")}, ${counted(faults, "fault")}`;
  return runs > 1 ? `${runs} runs, ${played}` : played;
}

function byView<T extends { name: string }>(items: readonly OnView<T>[]): [string, T[]][] {
  const named = items.map((item) => ({ ...item, name: plain(item.name) }));
  return [...groupBy(named, ({ view }) => plain(view))];
}

/** The gains of each run or arm. */
type GainsProps = { hint: string; groups: readonly { name: string; gains: readonly Gain[] }[] };

export function Gains({ hint, groups }: GainsProps) {
  const estimates = groups.flatMap(({ name, gains }, look) =>
    gains.flatMap(({ view, difference: value, interval, runs, tasks, faults }) => {
      const sample = sampleInWords({
        runs: runs.after,
        tasks,
        faults: faults.before + faults.after,
      });
      return value !== null && interval ? [{ view, look, name, value, interval, sample }] : [];
    }),
  );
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

type CurvesProps = { hint: string; y?: Axis; lines: readonly OnView<Line>[] };

export function Curves({ hint, y = SCORE, lines }: CurvesProps) {
  const drawn = lines.filter(({ points }) => points.length > 0);
  if (drawn.length === 0) return null;
  return (
    <Section
      title="Curves"
      hint={`${hint} Bands may overlap where the paired comparison is clear.`}
    >
      <div class="cards">
        {byView(drawn).map(([view, own]) => (
          <LineChart key={view} title={view} x={SEEN} y={y} lines={own} />
        ))}
      </div>
    </Section>
  );
}
