// Finds the images in an observation, whatever their layout and dtype, and turns them into RGB.

import type { Batch, TensorColumn } from "../../../core/batch.js";
import { numberAt } from "../../../core/dtypes.js";
import { isList, nest } from "../../../core/json.js";
import { leavesOf, type Space, sizeOf, type TensorSpace } from "../../../core/spaces.js";
import { at, range } from "../../../util/arrays.js";
import type { Picture } from "../../../wire/png.js";
import { MAX_GRID_SIDE, withGridsDrawn } from "./grids.js";
import { quote } from "./quote.js";

/** A narrower or longer array is more likely a table of features. */
const MIN_SIDE = 16;
const MAX_ASPECT = 16;
const MAX_IMAGES_PER_OBSERVATION = 3;
const MAX_TILES = 9;
const TILE_GAP = 2;
/** Values that span less of their bounds than this would look blank. */
const MIN_CONTRAST = 1 / 16;

export interface NamedPicture {
  /** What it shows, for its caption. */
  readonly name: string;
  readonly picture: Picture;
}

/** Where the pixels are in a flat array, which may hold several frames or channels. */
interface Layout {
  readonly height: number;
  readonly width: number;
  /** The first element of each frame. */
  readonly starts: readonly number[];
  readonly pixelStride: number;
  /** It is 0 for grey. */
  readonly colorStride: number;
}

/** The image's rows and columns are the two neighbouring axes that hold the most. */
function layoutOf(shape: readonly number[]): Layout | undefined {
  const area = (axis: number) => sizeOf(shape.slice(axis, axis + 2));
  const [axis] = range(Math.max(0, shape.length - 1)).sort((a, b) => area(b) - area(a));
  if (axis === undefined || sizeOf(shape) === 0) return undefined;
  const [height, width] = [at(shape, axis), at(shape, axis + 1)];
  if (Math.min(height, width) < Math.max(MIN_SIDE, Math.max(height, width) / MAX_ASPECT))
    return undefined;
  const [before, after] = [sizeOf(shape.slice(0, axis)), sizeOf(shape.slice(axis + 2))];
  const isChannelsLast = axis + 2 < shape.length;
  // Libraries stack RGB frames along the channels. Four channels are more often a grey stack than RGBA.
  const isRgb = (shape[isChannelsLast ? axis + 2 : axis - 1] ?? 1) % 3 === 0;
  const plane = height * width * after;
  const starts = range(before)
    .flatMap((outer) => range(after).map((inner) => outer * plane + inner))
    .filter((_, index) => !isRgb || index % 3 === 0);
  const colorStride = isRgb ? (isChannelsLast ? 1 : plane) : 0;
  return { height, width, starts, pixelStride: after, colorStride };
}

function imageLeavesOf(observations: Space) {
  return leavesOf(observations).flatMap(({ path, space }, column) => {
    if (space.kind !== "box" && space.kind !== "multi_binary") return [];
    const layout = layoutOf(space.shape);
    if (!layout) return [];
    const mayBeGrid = Math.max(...space.shape) <= MAX_GRID_SIDE;
    return [{ path, space, column, layout, mayBeGrid }];
  });
}

/** Whether observations hold an image that is too large to be drawn as text. */
export function hasImages(observations: Space): boolean {
  return imageLeavesOf(observations).some(({ mayBeGrid }) => !mayBeGrid);
}

/** The images in one row, apart from grids that the model reads as text. */
export function picturesIn(observations: Space, batch: Batch, row: number): NamedPicture[] {
  return imageLeavesOf(observations)
    .map((leaf) => ({ ...leaf, values: at(batch, leaf.column) as TensorColumn }))
    .filter(
      ({ mayBeGrid, values }) =>
        !mayBeGrid || isList(withGridsDrawn(nest(values, values.shape, row * values.width))),
    )
    .slice(0, MAX_IMAGES_PER_OBSERVATION)
    .map(({ path, space, layout, values }) => {
      const { bytes, isStretched } = toBytes(space, values, row);
      const tiles = layout.starts.length;
      const which = tiles > MAX_TILES ? `the last ${MAX_TILES} of its` : "its";
      const name = [
        path === "" ? "The observation" : `The observation's ${quote(path, 200)}`,
        ...(tiles > 1 ? [`with ${which} ${tiles} frames or channels in reading order`] : []),
        ...(isStretched ? ["scaled from its least value to its greatest"] : []),
      ].join(", ");
      return { name, picture: tiled(bytes, layout) };
    });
}

/** Scales the space's bounds to 0 and 255, or the values' own range if the bounds are far wider. */
function toBytes(space: TensorSpace, column: TensorColumn, row: number) {
  const values = range(column.width).map((index) => numberAt(column, row * column.width + index));
  const own = extentOf(values.filter(Number.isFinite));
  const bounds = extentOf(
    [space.low, space.high].flatMap((bound) => values.map((_, index) => numberAt(bound, index))),
  );
  const isStretched =
    !Number.isFinite(bounds.span) || (own.span > 0 && own.span < MIN_CONTRAST * bounds.span);
  const { low, span } = isStretched ? own : bounds;
  const bytes = new Uint8ClampedArray(values.map((value) => (255 * (value - low)) / span));
  return { bytes, isStretched };
}

function extentOf(values: readonly number[]) {
  const low = values.reduce((least, value) => Math.min(least, value), Infinity);
  return { low, span: values.reduce((most, value) => Math.max(most, value), -Infinity) - low };
}

/** The last frames in a square, with white lines between them. */
function tiled(bytes: Uint8ClampedArray, layout: Layout): Picture {
  const { pixelStride, colorStride } = layout;
  const starts = layout.starts.slice(-MAX_TILES);
  const across = Math.ceil(Math.sqrt(starts.length));
  const [tileHeight, tileWidth] = [layout.height + TILE_GAP, layout.width + TILE_GAP];
  const height = Math.ceil(starts.length / across) * tileHeight - TILE_GAP;
  const width = across * tileWidth - TILE_GAP;
  const pixels = new Uint8Array(height * width * 3).fill(255);
  for (const [tile, start] of starts.entries()) {
    const corner = Math.floor(tile / across) * tileHeight * width + (tile % across) * tileWidth;
    for (let pixel = 0; pixel < layout.height * layout.width; pixel++) {
      const to = corner + Math.floor(pixel / layout.width) * width + (pixel % layout.width);
      for (let color = 0; color < 3; color++)
        pixels[to * 3 + color] = bytes[start + pixel * pixelStride + color * colorStride] as number;
    }
  }
  return { pixels, height, width, channels: 3 };
}
