import { type Batch, copyRows, isTensorColumn, takeBriefly, takeRows } from "../core/batch.js";

/** From this size on, new memory costs more in page faults than the copy that fills it. */
const LARGE_BYTES = 1 << 16;
const MOST_SPARES = 4;

/** Large batches that have been sent, kept to hold the next answers. */
export class Spares {
  private readonly spares: { readonly rows: number; readonly batch: Batch }[] = [];

  /** As `takeRows`. Every `batch` must have the same columns. */
  take(batch: Batch, rows: readonly number[]): Batch {
    if (!isLarge(batch, rows.length)) return takeBriefly(batch, rows);
    const place = this.spares.findLastIndex((spare) => spare.rows === rows.length);
    const [spare] = place < 0 ? [] : this.spares.splice(place, 1);
    if (!spare) return takeRows(batch, rows);
    copyRows(spare.batch, undefined, batch, rows);
    return spare.batch;
  }

  /** What to call once nothing reads this batch any more, if it is worth keeping. */
  recycler(batch: Batch, rows: number): (() => void) | undefined {
    if (!isLarge(batch, rows)) return undefined;
    return () => {
      if (this.spares.push({ rows, batch }) > MOST_SPARES) this.spares.shift();
    };
  }
}

function isLarge(batch: Batch, rows: number): boolean {
  return batch.some(
    (each) =>
      isTensorColumn(each) && rows * each.width * each.data.BYTES_PER_ELEMENT >= LARGE_BYTES,
  );
}
