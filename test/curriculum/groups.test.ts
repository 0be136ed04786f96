import { expect, onTestFinished, test } from "vitest";
import { MAX_PINS } from "../../src/curriculum/groups.js";
import { Lanes } from "../../src/lanes/lanes.js";
import { TrainerLanes } from "../../src/lanes/trainer-lanes.js";
import { range } from "../../src/util/arrays.js";
import { folderWith } from "../support/commands.js";
import { catalog } from "../support/drive.js";
import { openCurricula } from "../support/rig.js";

const request = { name: "groups", ref: { id: "cartpole" } };

async function planOf(curriculum, group) {
  const [planner] = await curriculum.planner.pinned([group]);
  const { seed, epoch } = planner({ laneSeed: 0n, count: 0, group });
  return { seed, epoch };
}

test("the key that was used longest ago loses its pin, and then sees the current epoch", async () => {
  const curriculum = await openCurricula().open(request);
  await curriculum.pins.pin(["kept", "dropped", "kept"]);
  await curriculum.rollback(0);
  await curriculum.pins.pin(range(MAX_PINS - 1).map(String));
  expect((await planOf(curriculum, "kept")).epoch).toBe(0);
  expect((await planOf(curriculum, "dropped")).epoch).toBe(1);
});

test("after a restart, a key of the current epoch gives the same episode", async () => {
  const folder = folderWith({});
  const before = await openCurricula({ folder }).open(request);
  await before.rollback(0);
  const plan = await planOf(before, "a");
  expect(await planOf(await openCurricula({ folder }).get("groups"), "a")).toEqual(plan);
});

test("curricula of different seeds draw differently for one key", async () => {
  const curricula = openCurricula();
  const other = await curricula.open({ ...request, name: "other", seed: 1n });
  expect(await planOf(other, "a")).not.toEqual(await planOf(await curricula.open(request), "a"));
});

test("a reset takes a key for every lane, or for none", async () => {
  const { planner } = await openCurricula().open(request);
  const lanes = await Lanes.open(catalog, request.ref, 2);
  onTestFinished(() => lanes.close());
  const reset = new TrainerLanes(lanes, planner, "disabled").reset([0, 1], [], undefined, ["a"]);
  await expect(reset).rejects.toThrow(
    "Resetting 2 lanes needs one group key for each lane, but got 1.",
  );
});
