import { expect, test } from "vitest";
import { ROUTES } from "../../src/reporting/views/api.js";
import { play, start } from "./support.js";

const CAMERA = "js:test/lanes/camera.mjs";

test("a recorded episode of images is shown and drawn", async () => {
  const { rig, get } = await start({ allowed: [CAMERA] });
  await play(await rig.make(CAMERA, { record: true }), [0, 0]);
  const [{ id }] = (await get(ROUTES.episodes({}))).episodes;
  const { moments } = await get(ROUTES.episode(id));
  expect(moments[1].agent.observation).toContain("shape: [14,14,3]");
  expect(moments[1].rewritten).toEqual([]);
  const frames = ["step 0", "step 1", "step 2"].map((text) => ({ text }));
  expect(await get(ROUTES.frames(id))).toEqual({ frames, note: null });
});
