import { readdirSync } from "node:fs";
import { getPriority } from "node:os";
import { expect, test } from "vitest";
import { compileCode } from "../../src/wrappers/sandbox/index.js";
import { ask, isolateRunaways, MOST_THREADS } from "../../src/wrappers/sandbox/threads.js";

async function hook(body) {
  const { settings } = await compileCode(`export function onAction(action) { ${body} }`);
  const inputs = ["[0,0,false,1,1,0,{},1000]"];
  return () => ask({ sources: [settings.source], sourceOf: [0], inputs });
}

test("code that has run away cannot take the threads that other code needs", async () => {
  isolateRunaways();
  const [kind, hostile] = [await hook("return action;"), await hook("for (;;);")];
  expect((await hostile()).runaway).toBeDefined();
  const order = [];
  await Promise.all([
    ...Array.from({ length: MOST_THREADS }, () => hostile().then(() => order.push("hostile"))),
    kind().then(({ answers }) => order.push(answers[0])),
  ]);
  expect(order[0]).toBe("v0\n{}");
  if (process.platform !== "linux" || getPriority() >= 10) return;
  const priorities = readdirSync("/proc/self/task").map((thread) => getPriority(Number(thread)));
  expect(priorities).toContain(10);
});
