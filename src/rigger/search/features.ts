import { type Batch, isTensorColumn, type TensorColumn } from "../../core/batch.js";
import { numberAt } from "../../core/dtypes.js";
import { invalid } from "../../core/errors.js";
import { canonicalJson, isObject, type Json, parseObject, show } from "../../core/json.js";
import { Fingerprint, fingerprintOf } from "../../core/row-hash.js";
import {
  isTensorSpace,
  joinPath,
  type Leaf,
  leavesOf,
  type Space,
  sizeOf,
  type TensorSpace,
} from "../../core/spaces.js";
import { at, range } from "../../util/arrays.js";
import { suggest } from "../../util/text.js";

/** One step's observation, as search reads it. */
export interface Features {
  /** A hash of the whole observation. */
  readonly exact: number;
  /** A hash of its text, and another of the text that cells are made of. */
  readonly text: number;
  readonly cellText: number;
  /** Its numbers, with images downscaled, and then those of the info that `cell=` names. */
  readonly values: Float32Array;
}

/** What is known of one of the values before any step. */
export interface FeatureKind {
  /** False if `cell=` leaves it out. */
  readonly isInCell: boolean;
  /** It is part of a goal environment's `achieved_goal`. */
  readonly isGoal: boolean;
  /** Set for a block of an image: the difference between black and white. */
  readonly brightnessRange?: number | undefined;
}

/** An array is an image if two neighbouring axes are this long. Shorter ones are grids of symbols. */
const MIN_IMAGE_SIDE = 32;
/** Go-Explore's size for a downscaled frame. */
const IMAGE_ROWS = 8;
const IMAGE_COLUMNS = 11;

interface Image {
  readonly height: number;
  readonly width: number;
  /** The number of elements in one pixel. */
  readonly depth: number;
}

/** Turns observations into numbers and hashes. `cell` holds the user's paths, if there are any. */
export class FeatureReader {
  readonly kinds: FeatureKind[] = [];
  private readonly leaves: readonly Leaf[];
  private readonly images: readonly (Image | undefined)[];
  private readonly infoPaths: readonly string[];
  private readonly infoPathsSeen = new Set<string>();
  /** Where each number of the info is among the values. */
  private readonly infoSlots = new Map<string, number>();

  constructor(
    space: Space,
    readonly cell: readonly string[] = [],
  ) {
    this.leaves = leavesOf(space);
    this.images = this.leaves.map(({ space }) =>
      isTensorSpace(space) ? imageOf(space) : undefined,
    );
    const paths = this.leaves.map(({ path }) => path);
    for (const [index, { path, space }] of this.leaves.entries()) {
      if (!isTensorSpace(space)) continue;
      const isGoal = isWithin(path, "achieved_goal");
      const brightnessRange = this.images[index] && brightnessRangeOf(space);
      const parts = brightnessRange
        ? range(IMAGE_ROWS * IMAGE_COLUMNS).map(() => path)
        : range(sizeOf(space.shape)).map((element) => elementPath(path, space.shape, element));
      for (const part of parts) {
        paths.push(part);
        this.kinds.push({ isInCell: this.isInCell(part), isGoal, brightnessRange });
      }
    }
    this.infoPaths = cell.filter((part) => !paths.some((path) => isWithin(path, part)));
  }

  read(observations: Batch, lane: number, info: string): Features {
    const [text, cellText] = [new Fingerprint(), new Fingerprint()];
    const fromInfo = this.infoPaths.length > 0 ? this.readInfo(info, cellText) : [];
    const values = new Float32Array(this.kinds.length);
    let offset = 0;
    for (const [index, column] of observations.entries()) {
      const image = this.images[index];
      if (!isTensorColumn(column)) {
        text.addRow([column], lane);
        if (this.isInCell(at(this.leaves, index).path)) cellText.addRow([column], lane);
      } else if (image) {
        values.set(downscale(column, lane, image), offset);
        offset += IMAGE_ROWS * IMAGE_COLUMNS;
      } else {
        for (let i = 0; i < column.width; i++)
          values[offset++] = numberAt(column, lane * column.width + i);
      }
    }
    for (const [slot, value] of fromInfo) values[slot] = value;
    for (let i = 0; i < values.length; i++) if (!Number.isFinite(values[i])) values[i] = 0;
    const exact = fingerprintOf(observations, lane);
    return { exact, text: text.value, cellText: cellText.value, values };
  }

  /** Throws if `cell=` has a path that is neither in the observation nor in any info read so far. */
  checkPaths(): void {
    const unknown = this.infoPaths.find((path) => !this.infoPathsSeen.has(path));
    if (unknown === undefined) return;
    const inObservation = this.leaves.flatMap(({ path, space }) => {
      const length = isTensorSpace(space) && path === "" ? (space.shape[0] ?? 0) : 0;
      return length > 0 ? [`0 to ${length - 1}`] : path === "" ? [] : [path];
    });
    const inInfo = [...this.infoPathsSeen];
    const list = (paths: string[]) => paths.join(", ") || "no parts";
    throw invalid(
      `cell= names ${show(unknown)}, which is not in the observation or the info.` +
        `${suggest(unknown, [...inObservation, ...inInfo])} ` +
        `The observation has ${list(inObservation)}. The info has ${list(inInfo)}.`,
    );
  }

  private isInCell(path: string): boolean {
    return this.cell.length === 0 || this.cell.some((part) => isWithin(path, part));
  }

  /** Gives the slot and value of each number that the paths name, and adds the rest to `text`. */
  private readInfo(info: string, text: Fingerprint): [number, number][] {
    const numbers: [number, number][] = [];
    const visit = (value: Json, path: string) => {
      const isNamed = this.infoPaths.some((part) => isWithin(path, part));
      if (typeof value === "object" && value !== null) {
        for (const [key, child] of Object.entries(value)) {
          const childPath = joinPath(path, key);
          if (isObject(value) || this.infoPaths.includes(childPath))
            this.infoPathsSeen.add(childPath);
          visit(child, childPath);
        }
      } else if (isNamed && typeof value === "string") {
        text.addRow([{ texts: [canonicalJson([path, value])] }], 0);
      } else if (isNamed) {
        const slot =
          this.infoSlots.get(path) ?? this.kinds.push({ isInCell: true, isGoal: false }) - 1;
        this.infoSlots.set(path, slot);
        numbers.push([slot, Number(value)]);
      }
    };
    visit(parseObject(info), "");
    return numbers;
  }
}

function isWithin(path: string, part: string): boolean {
  return path === part || path.startsWith(`${part}.`);
}

function elementPath(path: string, shape: readonly number[], element: number): string {
  const indices = shape.map(
    (length, axis) => Math.floor(element / sizeOf(shape.slice(axis + 1))) % length,
  );
  return indices.reduce<string>(joinPath, path);
}

function imageOf({ shape }: TensorSpace): Image | undefined {
  const axis = shape.findLastIndex(
    (length, index) => Math.min(length, shape[index + 1] ?? 0) >= MIN_IMAGE_SIDE,
  );
  if (axis < 0) return undefined;
  const depth = sizeOf(shape.slice(axis + 2));
  return { height: at(shape, axis), width: at(shape, axis + 1), depth };
}

function brightnessRangeOf({ low, high }: TensorSpace): number {
  const declared = numberAt(high, 0) - numberAt(low, 0);
  return declared > 0 && Number.isFinite(declared) ? declared : 1;
}

/** The mean of each block, over all channels and stacked frames. */
function downscale(column: TensorColumn, lane: number, { height, width, depth }: Image) {
  const sums = new Float64Array(IMAGE_ROWS * IMAGE_COLUMNS);
  const counts = new Float64Array(sums.length);
  const { data } = column;
  const lineLength = width * depth;
  for (let line = 0; line < column.width / lineLength; line++) {
    const start = lane * column.width + line * lineLength;
    const row = Math.floor(((line % height) * IMAGE_ROWS) / height);
    for (let block = 0; block < IMAGE_COLUMNS; block++) {
      const from = start + Math.floor((block * width) / IMAGE_COLUMNS) * depth;
      const to = start + Math.floor(((block + 1) * width) / IMAGE_COLUMNS) * depth;
      let total = 0;
      if (data instanceof Uint8Array) for (let i = from; i < to; i++) total += data[i] as number;
      else for (let i = from; i < to; i++) total += numberAt(column, i);
      const place = row * IMAGE_COLUMNS + block;
      sums[place] = at(sums, place) + total;
      counts[place] = at(counts, place) + to - from;
    }
  }
  return sums.map((total, place) => total / at(counts, place));
}
