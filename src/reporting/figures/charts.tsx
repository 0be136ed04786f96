import type { Interval } from "../../stats/intervals.js";
import {
  type ChartProps,
  type ChartSeries,
  classOf,
  dashesOf,
  Mark,
  Plot,
  TicksBelow,
} from "./plot.js";
import { type Axis, roundScale, tightScale } from "./scale.js";

export interface Point {
  readonly x: number;
  readonly y: number;
  readonly interval?: Interval | null | undefined;
  /** What it was measured on, such as "100 tasks, 2 faults". */
  readonly sample?: string | undefined;
}

export interface Line extends ChartSeries {
  readonly points: readonly Point[];
}

/** More marks than this would hide their line. */
const MAX_MARKS = 40;

export function withBounds({ show }: Axis, value: number, interval?: Interval | null): string {
  return interval ? `${show(value)} (${show(interval[0])} to ${show(interval[1])})` : show(value);
}

/** Lines with their intervals as bands. A lone point has a whisker. */
export function LineChart({ lines, ...chart }: ChartProps & { lines: readonly Line[] }) {
  const drawn = lines.filter(({ points }) => points.length > 0);
  const all = drawn.flatMap(({ points }) => points);
  const isScatter = drawn.every(({ points }) => points.length === 1);
  const xs = all.map((point) => point.x);
  const ys = all.flatMap((point) => [point.y, ...(point.interval ?? [])]);
  const [x, y] = [(isScatter ? roundScale : tightScale)(chart.x, xs), roundScale(chart.y, ys)];
  const path = (points: readonly Point[], of: (point: Point) => number) =>
    points.map((point) => `${x.place(point.x)},${100 - y.place(of(point))}`);
  const band = (points: readonly Point[]) => [
    ...path(points, (point) => point.interval?.[0] ?? point.y),
    ...path(points, (point) => point.interval?.[1] ?? point.y).reverse(),
  ];
  const readings = drawn.map((line) => ({
    ...line,
    texts: new Map(
      line.points.map(({ x, y, interval, sample }) => [
        x,
        `${withBounds(chart.y, y, interval)}${sample ? `, ${sample}` : ""}`,
      ]),
    ),
  }));
  return (
    <Plot {...chart} scales={{ x, y }} readings={readings}>
      {drawn.map(({ look, points }) => (
        <g class={classOf(look)}>
          <svg viewBox="0 0 100 100" preserveAspectRatio="none" aria-hidden="true">
            <polygon class={points.length > 1 ? "band" : "line"} points={band(points).join(" ")} />
            <polyline
              class="line"
              points={path(points, (point) => point.y).join(" ")}
              stroke-dasharray={dashesOf(look)}
            />
          </svg>
          {points.length <= MAX_MARKS &&
            points.map((point) => <Mark look={look} x={x.place(point.x)} y={y.place(point.y)} />)}
        </g>
      ))}
    </Plot>
  );
}

export interface BarLayer extends ChartSeries {
  /** Each x is a whole number, and no y is negative. */
  readonly points: readonly { readonly x: number; readonly y: number }[];
}

/** Bars stacked in the layers' order, the first at the bottom. Layers of nothing are left out. */
export function BarChart({ layers, ...chart }: ChartProps & { layers: readonly BarLayer[] }) {
  const drawn = layers.filter(({ points }) => points.some((point) => point.y > 0));
  const tops = new Map<number, number>();
  const bars = drawn.flatMap(({ look, points }) =>
    points.map((point) => {
      const from = tops.get(point.x) ?? 0;
      tops.set(point.x, from + point.y);
      return { look, at: point.x, from, to: from + point.y };
    }),
  );
  const x = tightScale(chart.x, [...tops.keys()], 0.6);
  const y = roundScale(chart.y, [...tops.values()]);
  const width = Math.min(12, 0.78 * (x.place(1) - x.place(0)));
  const readings = drawn.map((layer) => ({
    ...layer,
    texts: new Map(layer.points.map((point) => [point.x, chart.y.show(point.y)])),
  }));
  return (
    <Plot {...chart} scales={{ x, y }} readings={readings} isBar>
      {bars
        .filter(({ from, to }) => to > from)
        .map(({ look, at, from, to }) => (
          <rect
            class={`bar ${classOf(look)}`}
            x={`${x.place(at) - width / 2}%`}
            y={`${100 - y.place(to)}%`}
            width={`${width}%`}
            height={`${y.place(to) - y.place(from)}%`}
          />
        ))}
    </Plot>
  );
}

export interface ChartEstimate extends ChartSeries {
  readonly value: number;
  readonly interval: Interval;
  /** What it was measured on, such as "100 tasks, 2 faults". */
  readonly sample: string;
}

interface IntervalChartProps {
  readonly title: string;
  readonly x: Axis;
  readonly estimates: readonly ChartEstimate[];
}

/** One interval a row, with its figures, beside a line at 0. */
export function IntervalChart({ title, x, estimates }: IntervalChartProps) {
  const ends = estimates.flatMap(({ interval }) => interval);
  const scale = roundScale(x, ends);
  const place = (value: number) => `${scale.place(value)}%`;
  return (
    <figure class="intervals">
      <figcaption>
        <h3>{title}</h3>
      </figcaption>
      {estimates.map(({ name, look, value, interval, sample }) => (
        <>
          <p>
            <bdi>{name}</bdi>{" "}
            <span class="hint">
              {withBounds(x, value, interval)}, {sample}
            </span>
          </p>
          <svg class={classOf(look)} height="18" aria-hidden="true">
            {scale.ticks.map(({ value: tick }) => (
              <line
                class={tick === 0 ? "zero" : "grid"}
                x1={place(tick)}
                x2={place(tick)}
                y2="100%"
              />
            ))}
            <line class="line" x1={place(interval[0])} x2={place(interval[1])} y1="50%" y2="50%" />
            <Mark look={look} x={scale.place(value)} y={50} />
          </svg>
        </>
      ))}
      <svg height="1" aria-hidden="true">
        <TicksBelow scale={scale} />
      </svg>
      <span class="axis-x">{x.name}</span>
    </figure>
  );
}
