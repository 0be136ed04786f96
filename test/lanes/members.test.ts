import { expect, onTestFinished, test } from "vitest";
import { batchOf } from "../../src/core/batch.js";
import { ChangeLog, MAX_CHANGES, type MemberChange } from "../../src/core/members.js";
import { Catalog } from "../../src/envs/catalog.js";
import { Lanes } from "../../src/lanes/lanes.js";
import { fixedPlanner } from "../../src/lanes/planner.js";
import { TrainerLanes } from "../../src/lanes/trainer-lanes.js";
import { range } from "../../src/util/arrays.js";
import { compileWrappers, targetOf } from "../../src/wrappers/config/compile.js";

function change(name: string, value: number, isCall = false): MemberChange {
  return { name, value: String(value), isCall, afterReset: false, raised: false };
}

const logOf = (...changes: MemberChange[]) =>
  changes.reduce((log, each) => log.with(each), ChangeLog.EMPTY);

test("an assignment replaces an earlier one, unless a call came between them", () => {
  const [first, other, call, last] = [
    change("x", 1),
    change("y", 1),
    change("rebuild", 0, true),
    change("x", 2),
  ] as const;
  expect(logOf(first, other, last).changes).toEqual([other, last]);
  expect(logOf(first, other, last).key).toBe(logOf(other, last).key);
  expect(logOf(first, call, last).changes).toEqual([first, call, last]);
  expect(logOf(call).key).not.toBe(logOf({ ...call, effect: 7 }).key);
});

async function openPoles(onWin: (lane: number) => void = () => {}) {
  const catalog = new Catalog({ allowed: ["gym:*"], acceptsCallables: true, workers: 1 });
  onTestFinished(() => catalog.close());
  const target = await targetOf(catalog, { id: "gym:CartPole-v1", success: "terminated" });
  const planner = fixedPlanner(await compileWrappers([], target), target.description);
  return new TrainerLanes(await Lanes.open(catalog, target.ref, 3), planner, "next_step", {
    wantsActions: () => true,
    onWin: ({ lane }) => onWin(lane),
  });
}

test("a win on a changed lane is not offered as a witness", async () => {
  const winners = new Set<number>();
  const trainer = await openPoles((lane) => winners.add(lane));
  const setGravity = (lane: number) =>
    trainer.useMember([lane], { kind: "set", name: "gravity", values: ["20.0"] });
  await setGravity(0);
  await trainer.reset([0, 1, 2]);
  await setGravity(1);
  const right = batchOf(trainer.lanes.description.actionSpace, [1, 1, 1]);
  for (const _ of range(40)) await trainer.step([0, 1, 2], right);
  expect([...winners]).toEqual([2]);
});

test("a lane with more changes than are kept cannot start on a new copy", async () => {
  const full = ChangeLog.of(range(MAX_CHANGES).map((value) => change("grow", value, true)));
  const overflowed = full.with(change("grow", -1, true));
  expect([full.isComplete, overflowed.isComplete]).toEqual([true, false]);
  expect(overflowed.key).not.toBe(full.with(change("grow", -2, true)).key);
  const trainer = await openPoles();
  trainer.lanes.members.restore(0, overflowed);
  await expect(trainer.reset([0])).rejects.toThrow("more calls changed the old one");
});
