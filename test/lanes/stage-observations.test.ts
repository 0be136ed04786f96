import { expect, test } from "vitest";
import { start } from "../reporting/support.js";

test("the TypeScript client gets the last observations that a Stage replayed", async () => {
  const { rig } = await start({});
  const plain = await rig.make("cartpole");
  await plain.reset({ seed: 1 });
  const expected = [(await plain.step(1)).observation, (await plain.step(0)).observation];
  const wrappers = [{ stage: { actions: [1, 0, 1] } }];
  const staged = await rig.make("cartpole", { wrappers, stageObservations: 2 });
  const { length, row } = (await staged.reset({ seed: 1 })).facts.stageObservations;
  expect(Array.from({ length }, (_, step) => row(step))).toEqual(expected);
});
