import { afterEach, expect, test, vi } from "vitest";
import { compileCode } from "../../../src/wrappers/sandbox/index.js";
import { Thread } from "../../../src/wrappers/sandbox/thread.js";
import { ask, IDLE_MS, isolateStreams } from "../../../src/wrappers/sandbox/threads.js";

afterEach(() => vi.useRealTimers());

test("idle threads end but for one, which still answers", async () => {
  vi.useFakeTimers({ toFake: ["setTimeout", "performance"], shouldAdvanceTime: true });
  isolateStreams();
  const starts = vi.spyOn(Thread, "start");
  const heavy = "for (let n = 0; n < 200000; n++); return action;";
  const { settings } = await compileCode(`export function onAction(action) { ${heavy} }`);
  const request = { sources: [settings.source], sourceOf: [0], inputs: ["[0,0,false,1,1,0,{},9]"] };
  const streams = [{}, {}, {}];
  for (let turn = 0; turn < 2; turn++) await Promise.all(streams.map((each) => ask(request, each)));
  const threads = await Promise.all(starts.mock.results.map(({ value }) => value));
  const living = () =>
    threads.filter(({ ended }) => !ended).map(({ isLowPriority }) => isLowPriority);
  expect(living()).toContain(true);
  expect(living().filter((isLowPriority) => !isLowPriority).length).toBeGreaterThan(1);

  await vi.advanceTimersByTimeAsync(2 * IDLE_MS);

  expect(living()).toEqual([false]);
  expect((await ask(request, {})).answers).toEqual(["v0\n{}"]);
});
