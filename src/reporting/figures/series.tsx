// A series is told apart by its colour, and also by its dashes and the shape of its marks.
import { at } from "../../util/arrays.js";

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

export function Swatch({ look, isBar }: { look: number; isBar?: boolean | undefined }) {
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
