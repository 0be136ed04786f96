import { at, range } from "../../core/arrays.js";
import { shorten } from "../../core/text.js";
import type { Interval } from "../records/interval.js";
import { escapeHtml, show } from "./cells.js";

export type Mark = { readonly value: number; readonly interval: Interval };
/** `arm` is the arm's place in the report, which picks its colour. */
export type Line = {
  readonly arm: number;
  readonly name: string;
  readonly marks: readonly (Mark & { readonly x: number })[];
};
export type Bar = Mark & { readonly arm: number; readonly name: string };

/** Okabe and Ito's, which stay apart under colour blindness. */
const COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#777777"];
const DASHES = ["none", "6 3", "2 3"];
const WIDTH = 520;
const RIGHT = WIDTH - 20;

const colourOf = (arm: number) => at(COLOURS, arm % COLOURS.length);
const strokeOf = (arm: number) =>
  `stroke="${colourOf(arm)}" stroke-width="2" stroke-dasharray="${at(DASHES, Math.floor(arm / COLOURS.length) % DASHES.length)}"`;

/** Round ticks that cover 0 and the values, and the place of a value between two pixels. */
function axis(values: readonly number[], from: number, to: number, leastStep = 0) {
  const least = values.reduce((a, b) => Math.min(a, b), 0);
  const most = values.reduce((a, b) => Math.max(a, b), 0);
  const rough = Math.max((most - least) / 5, leastStep) || 0.2;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
  const first = Math.floor(least / step);
  const count = Math.max(1, Math.ceil(most / step) - first);
  const place = (value: number) =>
    (from + ((value / step - first) / count) * (to - from)).toFixed(1);
  return { place, ticks: range(count + 1).map((index) => (first + index) * step) };
}

const label = (x: string | number, y: string | number, anchor: string, text: string) =>
  `<text x="${x}" y="${y}" text-anchor="${anchor}" dominant-baseline="middle">${escapeHtml(text)}</text>`;

function dot(x: string, y: string | number, { arm, name, value, interval }: Bar): string {
  const [low, high] = interval.map((bound) => show(bound, "score"));
  const tip = escapeHtml(`${name}: ${show(value, "score")} (${low} to ${high})`);
  return `<circle cx="${x}" cy="${y}" r="3.5" fill="${colourOf(arm)}"><title>${tip}</title></circle>`;
}

function figure(title: string, height: number, parts: readonly string[]): string {
  const text = escapeHtml(title);
  return `<figure><figcaption>${text}</figcaption><svg viewBox="0 0 ${WIDTH} ${height}" role="img" aria-label="${text}">${parts.join("")}</svg></figure>`;
}

export function swatch(arm: number): string {
  return `<svg width="24" height="8" aria-hidden="true"><path d="M0 4H24" ${strokeOf(arm)}/></svg>`;
}

/** Lines with their intervals as bands. */
export function curveChart(title: string, xName: string, lines: readonly Line[]): string {
  const [left, top, bottom] = [48, 10, 220];
  const marks = lines.flatMap((line) => line.marks);
  const x = axis(
    marks.map((mark) => mark.x),
    left,
    RIGHT,
    1,
  );
  const y = axis(
    marks.flatMap((mark) => mark.interval),
    bottom,
    top,
  );
  const path = (line: Line, of: (mark: Mark) => number) =>
    line.marks.map((mark) => `${x.place(mark.x)},${y.place(of(mark))}`);
  const band = (line: Line) => [
    ...path(line, ({ interval }) => interval[0]),
    ...path(line, ({ interval }) => interval[1]).reverse(),
  ];
  return figure(title, bottom + 44, [
    ...y.ticks.map((tick) => `<path class="grid" d="M${left} ${y.place(tick)}H${RIGHT}"/>`),
    ...y.ticks.map((tick) => label(left - 8, y.place(tick), "end", show(tick, "number"))),
    ...x.ticks.map((tick) => label(x.place(tick), bottom + 14, "middle", show(tick, "count"))),
    label((left + RIGHT) / 2, bottom + 34, "middle", xName),
    ...lines.map(
      (line) =>
        `<polygon points="${band(line).join(" ")}" fill="${colourOf(line.arm)}" opacity="0.12"/>`,
    ),
    ...lines.flatMap((line) => [
      `<polyline points="${path(line, ({ value }) => value).join(" ")}" fill="none" ${strokeOf(line.arm)}/>`,
      ...line.marks.map((mark) => dot(x.place(mark.x), y.place(mark.value), { ...line, ...mark })),
    ]),
  ]);
}

/** One interval a row, beside a line at 0. */
export function intervalChart(title: string, bars: readonly Bar[]): string {
  const [left, rowHeight] = [170, 24];
  const bottom = bars.length * rowHeight + 4;
  const x = axis(
    bars.flatMap(({ interval }) => interval),
    left,
    RIGHT,
  );
  return figure(title, bottom + 26, [
    ...x.ticks.flatMap((tick) => [
      `<path class="${tick === 0 ? "zero" : "grid"}" d="M${x.place(tick)} 0V${bottom}"/>`,
      label(x.place(tick), bottom + 14, "middle", show(tick, "number")),
    ]),
    ...bars.flatMap((bar, row) => {
      const y = (row + 0.6) * rowHeight;
      return [
        label(left - 10, y, "end", shorten(bar.name, 24)),
        `<path d="M${x.place(bar.interval[0])} ${y}H${x.place(bar.interval[1])}" ${strokeOf(bar.arm)}/>`,
        dot(x.place(bar.value), y, bar),
      ];
    }),
  ]);
}
