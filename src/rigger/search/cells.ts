import { Fingerprint } from "../../core/row-hash.js";
import { at } from "../../util/arrays.js";
import type { FeatureReader, Features } from "./features.js";
import { FeatureStatistics } from "./statistics.js";

/** About how many steps it takes to cross a cell, at each resolution from coarse to fine. */
const CELL_STEPS = [64, 16, 4];
/** The shades of grey that an image has at each resolution. */
const SHADES = [4, 8, 16];

const RECENT_STEPS = 512;

export const RESOLUTIONS = CELL_STEPS.length;

/** How one feature is rounded. A width of 0 keeps it exact. */
interface Bin {
  readonly index: number;
  readonly centre: number;
  readonly width: number;
}

const float = new Float32Array(1);
const floatBits = new Int32Array(float.buffer);

/**
 * Decides which observations count as the same place, at several resolutions. Each feature is
 * rounded to a multiple of its mean change in a step, so coarse cells keep only what changes slowly:
 * a position or an inventory, but not a velocity. Clocks and noise are left out.
 */
export class Cells {
  private readonly statistics: FeatureStatistics[] = [];
  /** The features that are neither clocks nor noise. */
  private state: readonly Bin[] = [];
  private grids: readonly (readonly Bin[])[] = [];
  /** Each feature's mean if it is continuous. */
  private thresholds: readonly (number | undefined)[] = [];
  private readonly recent: Float32Array[] = [];
  steps = 0;

  constructor(readonly reader: FeatureReader) {
    this.fit();
  }

  /** Learns from one step. `atSameTime` is from another episode of the task, also after `time` steps. */
  observe(
    before: Features,
    after: Features,
    actionGroup: number,
    time: number,
    atSameTime?: Features,
  ): void {
    this.recent[this.steps++ % RECENT_STEPS] = after.values;
    for (let index = 0; index < before.values.length; index++) {
      this.statisticsOf(index).add(
        before.values[index] as number,
        after.values[index] as number,
        actionGroup,
        time,
        atSameTime?.values[index],
      );
    }
  }

  /** Chooses the cells again, from all the steps so far. Every key may change. */
  fit(): void {
    const { kinds, cell } = this.reader;
    const all = kinds.map((kind, index) => ({ ...kind, index, seen: this.statisticsOf(index) }));
    const changing = all.filter(({ seen }) => !seen.isClock);
    const noisy = changing.filter(({ seen }) => seen.isNoise);
    // Each part of a one-hot position looks like noise, but together they do not multiply the cells.
    const rare = noisy.filter(({ seen }) => seen.changesSeldom);
    const kept = this.patternsOf(rare) <= rare.length + 1 ? rare : [];
    const steady = changing.filter((each) => !noisy.includes(each) || kept.includes(each));
    // Where every wrong move ends the episode, progress itself looks like a clock.
    const state = steady.some(({ seen }) => seen.speed > 0) ? steady : all;
    const chosen = cell.length > 0 ? all.filter(({ isInCell }) => isInCell) : state;
    const goal = cell.length > 0 ? [] : chosen.filter(({ isGoal }) => isGoal);
    this.state = state.map(({ index }) => ({ index, centre: 0, width: 0 }));
    this.thresholds = all.map(({ seen }) => (seen.isContinuous ? seen.mean : undefined));
    this.grids = CELL_STEPS.map((steps, resolution) => {
      const isFinest = resolution === RESOLUTIONS - 1;
      return (goal.length > 0 && !isFinest ? goal : chosen).map(
        ({ index, seen, brightnessRange }) => {
          if (brightnessRange) {
            const width = brightnessRange / at(SHADES, resolution);
            return { index, centre: width / 2, width };
          }
          const width = isFinest && !seen.isContinuous ? 0 : steps * seen.speed;
          return { index, centre: seen.mean, width };
        },
      );
    });
  }

  /** The observation's cell at each resolution, from coarse to fine. */
  keysOf({ values, cellText }: Features): number[] {
    return this.grids.map((grid) => hashOf(values, grid, cellText));
  }

  /** Equal for observations that differ only in their clocks and noise. */
  stateOf({ values, text }: Features): number {
    return hashOf(values, this.state, text);
  }

  /** A number for each feature and its value. A continuous one is only above or below its mean. */
  symbolsOf({ values }: Features): Int32Array {
    const symbols = new Int32Array(values.length);
    for (let index = 0; index < values.length; index++) {
      const [value, threshold] = [values[index] as number, this.thresholds[index]];
      const word = bitsOf(threshold === undefined ? value : Number(value > threshold));
      symbols[index] = Math.imul(word ^ (word >>> 16), 0x21f0aaad) + Math.imul(index, 0x735a2d97);
    }
    return symbols;
  }

  /** How many combinations of values these features have had in the latest steps. */
  private patternsOf(features: readonly { readonly index: number }[]): number {
    const bins = features.map(({ index }) => ({ index, centre: 0, width: 0 }));
    return new Set(this.recent.map((values) => hashOf(values, bins, 0))).size;
  }

  private statisticsOf(index: number): FeatureStatistics {
    this.statistics[index] ??= new FeatureStatistics();
    return this.statistics[index];
  }
}

function hashOf(values: Float32Array, bins: readonly Bin[], text: number): number {
  const hash = new Fingerprint().add(text % 2 ** 32).add(Math.floor(text / 2 ** 32));
  for (const { index, centre, width } of bins) {
    const value = values[index] ?? 0;
    const word = bitsOf(width > 0 ? Math.round((value - centre) / width) : value);
    // A round number's low bits are all zero, and the hash mixes those best.
    hash.add(word ^ (word >>> 16));
  }
  return hash.value;
}

function bitsOf(value: number): number {
  // Adding 0 turns -0 into 0.
  float[0] = value + 0;
  return floatBits[0] as number;
}
