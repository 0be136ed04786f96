// Recurrent state: inputs whose values at each step are the outputs of the step before.

import { allocate, bytesOf, type Dtype, itemSize } from "../../core/dtypes.js";
import { showShape, sizeOf } from "../../core/spaces.js";
import { at } from "../../util/arrays.js";
import type { PlainTensor } from "./session.js";
import { badPolicy, type Input, isDynamic } from "./signature.js";

/** One episode's recurrent state, as bytes by the input's name. It starts empty, which stands for zeros. */
export type EpisodeState = Map<string, Uint8Array>;

/** Moves one state tensor between a batch and its episodes. The batch is its one dynamic axis. */
export class StateTensor {
  /** It has no dynamic axis, so it holds the state of only one episode. */
  readonly isUnbatched: boolean;
  private readonly dtype: Dtype;
  /** An episode's part of a batch is `runs` runs of `runBytes` each, one for each layer of an LSTM. */
  private readonly runs: number;
  private readonly runBytes: number;

  constructor(
    readonly input: Input,
    readonly outputName: string,
  ) {
    const { name, shape, type } = input;
    if (shape.filter(isDynamic).length > 1) {
      throw badPolicy(
        `The model's recurrent state "${name}" has shape ${showShape(shape)}, so its size is unknown. ` +
          "Export it with only its batch axis dynamic.",
      );
    }
    const axis = shape.findIndex(isDynamic);
    const dims = this.dimsFor(1);
    this.isUnbatched = axis < 0;
    this.dtype = type as Dtype;
    this.runs = sizeOf(dims.slice(0, Math.max(axis, 0)));
    this.runBytes = sizeOf(dims.slice(axis + 1)) * itemSize(this.dtype);
  }

  gather(episodes: readonly EpisodeState[]): PlainTensor {
    const dims = this.dimsFor(episodes.length);
    const data = allocate(this.dtype, sizeOf(dims));
    const { runs, runBytes } = this;
    const batch = bytesOf(data);
    for (const [row, episode] of episodes.entries()) {
      const own = episode.get(this.input.name);
      for (let run = 0; own && run < runs; run++) {
        const part = own.subarray(run * runBytes, (run + 1) * runBytes);
        batch.set(part, (run * episodes.length + row) * runBytes);
      }
    }
    return { type: this.dtype, dims, data };
  }

  scatter({ type, dims, data }: PlainTensor, episodes: readonly EpisodeState[]): void {
    const expected = this.dimsFor(episodes.length);
    if (type !== this.dtype || String(dims) !== String(expected)) {
      throw badPolicy(
        `The model's output "${this.outputName}" is ${type} of shape ${showShape(dims)}, but it must ` +
          `be like the input "${this.input.name}" that it feeds: ${this.dtype} of shape ${showShape(expected)}.`,
      );
    }
    const { runs, runBytes } = this;
    const batch = bytesOf(data);
    for (let row = 0; row < episodes.length; row++) {
      const own = new Uint8Array(runs * runBytes);
      for (let run = 0; run < runs; run++) {
        const start = (run * episodes.length + row) * runBytes;
        own.set(batch.subarray(start, start + runBytes), run * runBytes);
      }
      at(episodes, row).set(this.input.name, own);
    }
  }

  private dimsFor(rows: number): number[] {
    return this.input.shape.map((length) => (isDynamic(length) ? rows : Number(length)));
  }
}
