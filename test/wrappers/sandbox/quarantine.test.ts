import { readdirSync } from "node:fs";
import { getPriority } from "node:os";
import { expect, test, vi } from "vitest";
import { compileCode } from "../../../src/wrappers/sandbox/index.js";
import { Thread } from "../../../src/wrappers/sandbox/thread.js";
import { ask, isolateStreams, MAX_THREADS } from "../../../src/wrappers/sandbox/threads.js";

/** One stream's call of a hook. */
async function streamWith(body) {
  const { settings } = await compileCode(`export function onAction(action) { ${body} }`);
  const request = { sources: [settings.source], sourceOf: [0], inputs: ["[0,0,false,1,1,0,{},9]"] };
  const stream = {};
  return () => ask(request, stream);
}

const lowlyThreads = () =>
  readdirSync("/proc/self/task").filter((thread) => getPriority(Number(thread)) === 10).length;

test("a stream of heavy calls leaves threads for others, and moves to ones that yield", async () => {
  isolateStreams();
  const light = await streamWith("return action;");
  const heavy = await streamWith("for (let n = 0; n < 200000; n++); return action;");
  const hasPriorities = process.platform === "linux" && getPriority() < 10;
  expect(await light()).toEqual({ answers: ["v0\n{}"], isHeavy: false });
  let waiting = 4 * MAX_THREADS;
  const calls = Array.from({ length: waiting }, () => heavy().finally(() => waiting--));
  await light();
  // In one queue for all, fewer than the threads could be left by now.
  expect(waiting).toBeGreaterThanOrEqual(MAX_THREADS);
  for (const reply of await Promise.all(calls)) expect(reply.answers).toEqual(["v0\n{}"]);
  if (hasPriorities) expect(lowlyThreads()).toBeGreaterThan(0);
  if (hasPriorities) expect(lowlyThreads()).toBeLessThanOrEqual(MAX_THREADS / 2);
});

test("a new stream that is stuck in a built-in costs the others no thread", async () => {
  isolateStreams();
  const stuck = await streamWith("return [].indexOf.call({ length: 2 ** 53 - 1 }, 1);");
  const start = vi.spyOn(Thread, "start");
  const asked = vi.spyOn(Thread.prototype, "ask");
  expect((await stuck()).runaway.cause).toBe("ran out of time");
  expect(asked.mock.contexts.map(({ isLowPriority, ended }) => ({ isLowPriority, ended }))).toEqual(
    [
      { isLowPriority: false, ended: false },
      { isLowPriority: true, ended: true },
    ],
  );
  expect(start).not.toHaveBeenCalledWith(false);
  vi.restoreAllMocks();
});
