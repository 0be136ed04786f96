import { type Batch, type Column, isTensorColumn } from "../../core/batch.js";
import { invalid, RiglineError } from "../../core/errors.js";
import type { TrainerLanes } from "../../lanes/trainer-lanes.js";
import { decodeBatch } from "../../wire/batch.js";
import type { Resume__Output } from "../../wire/generated/rigline/v1/Resume.js";

/** Gives a new stream's lanes what their client last saw of the old ones. */
export function resumeLanes(trainer: TrainerLanes, { cause, seen }: Resume__Output): void {
  if (cause === "") throw invalid("`resume` needs the cause that its faults will carry.");
  for (const { lanes: named, terminated, truncated, ...rest } of seen) {
    const lanes = trainer.choose(named);
    if (terminated.length !== lanes.length || truncated.length !== lanes.length) {
      throw invalid("`resume` needs both flags for each lane that it names.");
    }
    const observations = decodeBatch(rest.observations);
    if (!fits(observations, lanes.length, trainer.lanes.observations)) {
      const problem = `The observations to resume from do not fit ${trainer.lanes.ref.id}`;
      throw new RiglineError("conflict", `${problem}. Its spaces may have changed.`);
    }
    trainer.resume(cause, { lanes, observations, terminated, truncated });
  }
}

function fits(batch: Batch, rows: number, like: Batch): boolean {
  const layoutOf = (columns: Batch) =>
    columns.map((column) => (isTensorColumn(column) ? [column.dtype, column.shape] : "text"));
  const isWhole = (column: Column) =>
    isTensorColumn(column)
      ? column.data.length === rows * column.width
      : column.texts.length === rows;
  return JSON.stringify(layoutOf(batch)) === JSON.stringify(layoutOf(like)) && batch.every(isWhole);
}
