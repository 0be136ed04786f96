import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { at } from "../../util/arrays.js";
import { Table, type TableColumn } from "./layout.js";
import type { Axis, Scale } from "./scale.js";

export interface ChartProps {
  readonly title: string;
  readonly caption?: string;
  readonly x: Axis;
  readonly y: Axis;
  /** For series that share no places on the x axis: the read-out gives each one's latest value so far. */
  readonly readsLatest?: boolean;
  /** Called when the reader clicks a place on the x axis, or presses Enter there. */
  readonly onPick?: (x: number) => void;
}

/** A series, with what it says at each place on the x axis. */
export interface PlotReading extends ChartSeries {
  readonly texts: ReadonlyMap<number, string>;
}

interface Props extends ChartProps {
  readonly scales: { readonly x: Scale; readonly y: Scale };
  readonly readings: readonly PlotReading[];
  readonly isBar?: boolean;
  readonly children: ComponentChildren;
}

/** Axes, legend, read-out and table around a chart's marks. All is in percentages, so it fits any width with no script. */
export function Plot(props: Props) {
  const { title, caption, x, y, scales, readings, readsLatest, isBar, onPick, children } = props;
  const places = [...new Set(readings.flatMap(({ texts }) => [...texts.keys()]))].sort(
    (a, b) => a - b,
  );
  const [pointed, point] = useState<number | undefined>(undefined);
  const chosen = pointed !== undefined && places.includes(pointed) ? pointed : undefined;

  function nearest(event: MouseEvent): number | undefined {
    const { left, width } = (event.currentTarget as Element).getBoundingClientRect();
    const away = (place: number) =>
      Math.abs(scales.x.place(place) - ((event.clientX - left) / width) * 100);
    return places.toSorted((a, b) => away(a) - away(b))[0];
  }

  function onKeyDown(event: KeyboardEvent): void {
    const index = chosen === undefined ? places.length - 1 : places.indexOf(chosen);
    const moves = { ArrowLeft: index - 1, ArrowRight: index + 1, Home: 0, End: places.length - 1 };
    if (event.key === "Enter" && chosen !== undefined) onPick?.(chosen);
    if (event.key === "Escape") point(undefined);
    if (!Object.hasOwn(moves, event.key) || event.altKey || event.metaKey) return;
    event.preventDefault();
    point(places[moves[event.key as keyof typeof moves]] ?? chosen);
  }

  const columns: TableColumn<number>[] = [
    { name: x.name, cell: x.show },
    ...readings.map(({ name, texts }) => ({
      name,
      kind: "number" as const,
      cell: (place: number) => texts.get(place),
    })),
  ];
  const readOut = (place: number) =>
    readings.flatMap((one) => {
      const read = readsLatest ? [...one.texts.keys()].findLast((each) => each <= place) : place;
      const text = read === undefined ? undefined : one.texts.get(read);
      return text === undefined ? [] : [{ ...one, text }];
    });
  const current = chosen ?? places.at(-1) ?? 0;
  return (
    <figure>
      <figcaption>
        <h3>{title}</h3>
        {caption && <p class="hint">{caption}</p>}
      </figcaption>
      <ul class="legend">
        {readings.map(({ name, look }) => (
          <li>
            <Swatch look={look} isBar={isBar} /> {name}
          </li>
        ))}
      </ul>
      <div class="chart">
        <span class="axis-y">{y.name}</span>
        <div
          class={onPick ? "plot picks" : "plot"}
          role="slider"
          tabIndex={0}
          aria-label={`${title}: ${y.name} by ${x.name}`}
          aria-valuemin={places[0]}
          aria-valuemax={places.at(-1)}
          aria-valuenow={current}
          aria-valuetext={[
            `${x.name} ${x.show(current)}`,
            ...readOut(current).map(({ name, text }) => `${name} ${text}`),
          ].join(", ")}
          onPointerMove={(event) => point(nearest(event))}
          onPointerLeave={() => point(undefined)}
          onFocus={() => point(current)}
          onBlur={() => point(undefined)}
          onClick={(event) => onPick?.(nearest(event) ?? current)}
          onKeyDown={onKeyDown}
        >
          <svg width="100%" height="100%" aria-hidden="true">
            <Ticks {...scales} />
            {children}
            {chosen !== undefined && (
              <line
                class="cursor"
                x1={`${scales.x.place(chosen)}%`}
                x2={`${scales.x.place(chosen)}%`}
                y2="100%"
              />
            )}
          </svg>
          {chosen !== undefined && (
            <div class={scales.x.place(chosen) > 50 ? "readout" : "readout right"}>
              <b>
                {x.name} {x.show(chosen)}
              </b>
              {readOut(chosen).map(({ name, look, text }) => (
                <div>
                  <Swatch look={look} isBar={isBar} /> {name} <b>{text}</b>
                </div>
              ))}
            </div>
          )}
        </div>
        <span class="axis-x">{x.name}</span>
      </div>
      <AsTable>
        <Table label={`${title}, as a table`} rows={places} columns={columns} />
      </AsTable>
    </figure>
  );
}

function Ticks({ x, y }: Props["scales"]) {
  return (
    <>
      {y.ticks.map(({ value, label }) => (
        <svg y={`${100 - y.place(value)}%`} aria-hidden="true">
          <line class={value === 0 ? "zero" : "grid"} x2="100%" />
          <text x="-8" text-anchor="end" dominant-baseline="middle">
            {label}
          </text>
        </svg>
      ))}
      <TicksBelow scale={x} />
    </>
  );
}

export function TicksBelow({ scale }: { scale: Scale }) {
  return scale.ticks.map(({ value, label }) => (
    <text x={`${scale.place(value)}%`} y="100%" dy="18" text-anchor="middle">
      {label}
    </text>
  ));
}

/** A page builds the table once it is opened. One that is written ahead has no script to do that. */
function AsTable({ children }: { children: ComponentChildren }) {
  const [isBuilt, setBuilt] = useState(!("document" in globalThis));
  return (
    <details class="as-table">
      {/* biome-ignore lint/a11y/noStaticElementInteractions: a summary is a button */}
      <summary onClick={() => setBuilt(true)}>As a table</summary>
      {isBuilt && children}
    </details>
  );
}

// A series is told apart by its colour, and also by its dashes and the shape of its marks.

const COLOURS = 7;
const DASHES = ["none", "7 4", "2 4", "10 4 2 4"];
const SHAPES = [
  "M-3.5 0a3.5 3.5 0 1 0 7 0a3.5 3.5 0 1 0-7 0",
  "M-3.2-3.2h6.4v6.4h-6.4z",
  "M0-4.4l4.2 7.6h-8.4z",
  "M0-4.6l4.6 4.6-4.6 4.6-4.6-4.6z",
  "M0 4.4l4.2-7.6h-8.4z",
];

export interface ChartSeries {
  readonly name: string;
  /** Picks its look. Give one thing the same number in every chart. */
  readonly look: number;
}

export const classOf = (look: number) => `series-${look % COLOURS}`;
export const dashesOf = (look: number) => at(DASHES, look % DASHES.length);

/** `x` and `y` are percentages of the plot, from its lower left. */
export function Mark({ look, x, y }: { look: number; x: number; y: number }) {
  return (
    <svg x={`${x}%`} y={`${100 - y}%`} aria-hidden="true">
      <path class="mark" d={at(SHAPES, look % SHAPES.length)} />
    </svg>
  );
}

function Swatch({ look, isBar }: { look: number; isBar?: boolean | undefined }) {
  return (
    <svg class={`swatch ${classOf(look)}`} width={isBar ? 10 : 26} height="10" aria-hidden="true">
      {isBar ? (
        <rect class="bar" width="10" height="10" rx="2" />
      ) : (
        <>
          <path class="line" d="M0 5H26" stroke-dasharray={dashesOf(look)} />
          <Mark look={look} x={50} y={50} />
        </>
      )}
    </svg>
  );
}
