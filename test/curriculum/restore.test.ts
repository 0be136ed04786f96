import { expect, test } from "vitest";
import { randomPolicy } from "../../src/policies/random.js";
import { endEpoch } from "../../src/rigger/rigger.js";
import { openCurricula } from "../support/rig.js";

test("restoring an epoch brings back its memory, drops later episodes and keeps every epoch", async () => {
  const curriculum = await openCurricula().open({ name: "c", ref: { id: "cartpole" } });
  const round = () => endEpoch(curriculum, { policy: randomPolicy, maxSteps: 600 });
  await round();
  const early = curriculum.stored(1).memory;
  curriculum.journal.restore([JSON.stringify([["1", null, curriculum.base.hash, 0, 20]])]);
  await round();
  const late = curriculum.stored(2).memory;
  expect(late).not.toEqual(early);

  curriculum.journal.restore([JSON.stringify([["2", null, curriculum.base.hash, 0, 90]])]);
  expect([await curriculum.restore(1, "k"), await curriculum.restore(1, "k")]).toEqual([3, 3]);
  expect(curriculum.memory).toEqual({ ...early, restoredFrom: 1 });
  expect(curriculum.journal.read()).toMatchObject({ entries: [], steps: 0 });
  await round();
  await curriculum.rollback(0);
  expect(curriculum.lineage()).toEqual([0, 1, 3, 4, 5]);

  await curriculum.restore(2);
  expect(curriculum.memory).toEqual({ ...late, restoredFrom: 2 });
  expect(curriculum.lineage()).toEqual([0, 1, 2, 6]);
});
