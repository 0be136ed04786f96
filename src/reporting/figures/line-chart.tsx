import { type ChartProps, Plot } from "./plot.js";
import { type Axis, roundScale, tightScale } from "./scale.js";
import { type ChartSeries, classOf, dashesOf, Mark } from "./series.js";

export type ChartBounds = readonly [low: number, high: number];

export interface Point {
  readonly x: number;
  readonly y: number;
  readonly interval?: ChartBounds | null | undefined;
  /** What it was measured on, such as "100 tasks, 2 faults". */
  readonly sample?: string | undefined;
}

export interface Line extends ChartSeries {
  readonly points: readonly Point[];
}

/** More marks than this would hide their line. */
const MAX_MARKS = 40;

export function withBounds({ show }: Axis, value: number, interval?: ChartBounds | null): string {
  return interval ? `${show(value)} (${show(interval[0])} to ${show(interval[1])})` : show(value);
}

/** Lines with their intervals as bands. A lone point has a whisker. */
export function LineChart({ lines, ...chart }: ChartProps & { lines: readonly Line[] }) {
  const drawn = lines.filter(({ points }) => points.length > 0);
  const all = drawn.flatMap(({ points }) => points);
  const isScatter = drawn.every(({ points }) => points.length === 1);
  const x = (isScatter ? roundScale : tightScale)(
    chart.x,
    all.map((point) => point.x),
  );
  const y = roundScale(
    chart.y,
    all.flatMap((point) => [point.y, ...(point.interval ?? [])]),
  );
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
