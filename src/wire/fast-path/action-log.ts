import {
  type Batch,
  type Column,
  copyRows,
  emptyLike,
  isTensorColumn,
  readValue,
} from "../../core/batch.js";
import { wordsIn } from "../../core/dtypes.js";
import type { Json } from "../../core/json.js";
import type { Space } from "../../core/spaces.js";
import { at, range } from "../../util/arrays.js";

/** The limit for all lanes together. An episode that outgrows its lane's share is not recorded. */
const MAX_BYTES = 16 * 2 ** 20;
/** Avoids powers of two, with which every lane's next row would map to the same CPU cache set. */
const nextCapacity = (capacity: number) => Math.max(72, 2 * capacity + 8);
/** What a text costs besides its characters. */
const BYTES_PER_TEXT = 32;
const NOT_RECORDED = -1;

/** The actions of some lanes' running episodes. A step costs one copy for the whole batch. */
export class ActionLog {
  /** Lane i has `capacity` rows, from row `i * capacity`. */
  private rows: Batch = [];
  private capacity = 0;
  private readonly lengths: Int32Array;
  private readonly characters: Uint32Array;
  private recording = 0;

  constructor(
    private readonly space: Space,
    private readonly laneCount: number,
    private readonly maxBytes = MAX_BYTES,
  ) {
    this.lengths = new Int32Array(laneCount).fill(NOT_RECORDED);
    this.characters = new Uint32Array(laneCount);
  }

  has(lane: number): boolean {
    return this.lengths[lane] !== NOT_RECORDED;
  }

  start(lane: number): void {
    this.stop(lane);
    this.lengths[lane] = this.characters[lane] = 0;
    this.recording++;
  }

  stop(lane: number): void {
    if (!this.has(lane)) return;
    const first = lane * this.capacity;
    for (const column of this.rows) {
      if (!isTensorColumn(column)) column.texts.fill("", first, first + at(this.lengths, lane));
    }
    this.lengths[lane] = NOT_RECORDED;
    this.recording--;
  }

  /** `actions` is indexed by lane. */
  append(lanes: readonly number[], actions: Batch): void {
    if (this.recording === 0) return;
    const { lengths } = this;
    this.countText(lanes, actions);
    for (let row = 0; row < lanes.length; row++) {
      const lane = lanes[row] as number;
      if (lengths[lane] === this.capacity && !this.grow(actions)) this.stop(lane);
    }
    if (this.recording === 0) return;
    for (const [index, column] of actions.entries())
      this.appendColumn(lanes, at(this.rows, index), column);
    for (let row = 0; row < lanes.length; row++) {
      const lane = lanes[row] as number;
      if (lengths[lane] !== NOT_RECORDED) (lengths[lane] as number)++;
    }
  }

  read(lane: number): Json[] {
    const first = lane * this.capacity;
    return range(at(this.lengths, lane)).map((step) =>
      readValue(this.space, this.rows, first + step),
    );
  }

  /** `copyRows` would do, but on the step path its lists and its search for runs cost several times more. */
  private appendColumn(lanes: readonly number[], target: Column, source: Column): void {
    const { lengths, capacity } = this;
    if (
      !isTensorColumn(source) ||
      !isTensorColumn(target) ||
      target.dtype !== source.dtype ||
      source.data.BYTES_PER_ELEMENT < 4
    ) {
      const from = lanes.filter((lane) => this.has(lane));
      copyRows(
        [target],
        from.map((lane) => lane * capacity + at(lengths, lane)),
        [source],
        from,
      );
      return;
    }
    const [output, input] = [wordsIn(target.data), wordsIn(source.data)];
    const width = (source.width * source.data.BYTES_PER_ELEMENT) / 4;
    for (let row = 0; row < lanes.length; row++) {
      const lane = lanes[row] as number;
      const length = lengths[lane] as number;
      if (length === NOT_RECORDED) continue;
      const first = (lane * capacity + length) * width;
      for (let word = 0; word < width; word++)
        output[first + word] = input[lane * width + word] as number;
    }
  }

  private countText(lanes: readonly number[], actions: Batch): void {
    for (const column of actions) {
      if (isTensorColumn(column)) continue;
      for (const lane of lanes) {
        const characters = at(this.characters, lane) + at(column.texts, lane).length;
        this.characters[lane] = characters;
        if (characters * this.laneCount > this.maxBytes) this.stop(lane);
      }
    }
  }

  /** Returns false if the log is as large as it may be. */
  private grow(actions: Batch): boolean {
    let rowBytes = 0;
    for (const column of actions)
      rowBytes += isTensorColumn(column)
        ? column.width * column.data.BYTES_PER_ELEMENT
        : BYTES_PER_TEXT;
    const largest = Math.floor(this.maxBytes / (Math.max(1, rowBytes) * this.laneCount));
    const capacity = Math.min(largest, nextCapacity(this.capacity));
    if (capacity <= this.capacity) return false;
    const rows = emptyLike(actions, capacity * this.laneCount);
    for (const [lane, length] of this.lengths.entries()) {
      if (length <= 0) continue;
      const rowsOf = (size: number) => range(length).map((step) => lane * size + step);
      copyRows(rows, rowsOf(capacity), this.rows, rowsOf(this.capacity));
    }
    [this.rows, this.capacity] = [rows, capacity];
    return true;
  }
}
