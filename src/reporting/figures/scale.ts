import { range } from "../../util/arrays.js";

export interface Axis {
  /** With its unit. */
  readonly name: string;
  readonly show: (value: number) => string;
  /** Shorter than `show`, where that is too long for a tick. */
  readonly tick?: (value: number) => string;
  /** Values that the axis covers whatever the data: 0 by default. */
  readonly covers?: readonly number[];
  /** Its values are whole numbers. */
  readonly isWhole?: boolean;
}

export interface Scale {
  /** From 0 at the axis's start to 100 at its end. */
  readonly place: (value: number) => number;
  readonly ticks: readonly { readonly value: number; readonly label: string }[];
}

const TICKS = 5;

function extentOf(axis: Axis, values: readonly number[]): [number, number] {
  const all = [...(axis.covers ?? [0]), ...values].filter(Number.isFinite);
  if (all.length === 0) return [0, 0];
  return [all.reduce((a, b) => Math.min(a, b)), all.reduce((a, b) => Math.max(a, b))];
}

function roundStep(axis: Axis, span: number): number {
  const rough = Math.max(span / TICKS, axis.isWhole ? 1 : 0) || 0.2;
  const power = 10 ** Math.floor(Math.log10(rough));
  return power * ([1, 2, 5].find((factor) => factor * power >= rough - 1e-12) ?? 10);
}

function scaleBetween(axis: Axis, from: number, to: number, step: number): Scale {
  const first = Math.ceil(from / step - 1e-9);
  const values = range(Math.floor(to / step + 1e-9) - first + 1).map((n) => (first + n) * step + 0);
  return {
    place: (value) => Number((((value - from) / (to - from)) * 100).toFixed(2)),
    ticks: values.map((value) => ({ value, label: (axis.tick ?? axis.show)(value) })),
  };
}

/** Starts and ends on a tick. */
export function roundScale(axis: Axis, values: readonly number[]): Scale {
  const [min, max] = extentOf(axis, values);
  const step = roundStep(axis, max - min);
  const from = Math.floor(min / step + 1e-9) * step;
  const to = Math.max(from + step, Math.ceil(max / step - 1e-9) * step);
  return scaleBetween(axis, from, to, step);
}

/** Ends `margin` beyond the data. */
export function tightScale(axis: Axis, values: readonly number[], margin = 0): Scale {
  const [min, max] = extentOf(axis, values);
  const step = roundStep(axis, max - min);
  const to = max > min || margin > 0 ? max : min + step;
  return scaleBetween(axis, min - margin, to + margin, step);
}
