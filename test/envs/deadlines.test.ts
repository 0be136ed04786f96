import { once } from "node:events";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { Catalog } from "../../src/envs/catalog.js";
import { folderWith } from "../support/commands.js";
import { drive } from "../support/drive.js";

const idOf = (code) => `js:${join(folderWith({ "env.mjs": code }), "env.mjs")}`;

describe("a js: environment", () => {
  const OBEDIENT = `export default class {
    timeoutSeconds = 900;
    reset() { return { observation: "" }; }
    step(action) {
      if (action === "wait") return new Promise(() => {});
      for (const until = Date.now() + Number(action); Date.now() < until; );
      return { observation: action };
    }
  }`;

  test.each(["Infinity", "wait"])(
    "that takes for ever (%s) faults that lane alone",
    async (how) => {
      const env = await drive({ id: idOf(OBEDIENT), stepTimeout: 0.2 }, { lanes: 3 });
      await env.reset([0, 0, 0]);
      const late = expect.stringContaining("step() did not answer within 0.2 s (step_timeout)");
      const rows = await env.step(["0", how, "0"]);
      expect(rows.map(({ fault }) => fault)).toEqual([undefined, late, undefined]);
      await env.reset([0], { only: [1] });
      const observations = (await env.step(["0", "0", "0"])).map((row) => row.observation.text);
      expect(observations).toEqual(["0", "0", "0"]);
    },
  );

  test("that loops in close() is closed all the same", async () => {
    const code = OBEDIENT.replace("reset()", "close() { for (;;); } reset()");
    const catalog = new Catalog({ allowed: ["*"] });
    const warned = once(process, "warning");
    await (await catalog.open({ id: idOf(code), stepTimeout: 0.05 }, 1)).close();
    expect((await warned)[0].message).toContain("close() did not return");
  });

  test("has the whole deadline for each lane", async () => {
    const env = await drive({ id: idOf(OBEDIENT), stepTimeout: 0.5 }, { lanes: 7 });
    await env.reset([]);
    expect((await env.step(Array(7).fill("100"))).filter(({ fault }) => fault)).toEqual([]);
  });

  test.each([
    "export default class { constructor() { for (;;); } }",
    "export default () => new Promise(() => {});",
  ])("must start in time: %s", async (code) => {
    const catalog = new Catalog({ allowed: ["*"], startTimeout: 0.2 });
    await expect(catalog.describe({ id: idOf(code) })).rejects.toThrow(/0.2 s \(start_timeout\)/);
  });
});
