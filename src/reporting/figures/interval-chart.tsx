import { type ChartBounds, withBounds } from "./line-chart.js";
import { TicksBelow } from "./plot.js";
import { type Axis, roundScale } from "./scale.js";
import { type ChartSeries, classOf, Mark } from "./series.js";

export interface ChartEstimate extends ChartSeries {
  readonly value: number;
  readonly interval: ChartBounds;
  /** What it was measured on, such as "100 tasks, 2 faults". */
  readonly sample: string;
}

interface Props {
  readonly title: string;
  readonly x: Axis;
  readonly estimates: readonly ChartEstimate[];
}

/** One interval a row, with its figures, beside a line at 0. */
export function IntervalChart({ title, x, estimates }: Props) {
  const scale = roundScale(
    x,
    estimates.flatMap(({ interval }) => interval),
  );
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
