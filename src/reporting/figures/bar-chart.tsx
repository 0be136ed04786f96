import { type ChartProps, Plot } from "./plot.js";
import { roundScale, tightScale } from "./scale.js";
import { type ChartSeries, classOf } from "./series.js";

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
