import { readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished, test } from "vitest";
import { connect } from "../../dist/client/index.js";
import { ParameterPath, parseWritten } from "../../src/curriculum/parameters.js";
import { ROUTES } from "../../src/reporting/views/api.js";
import { loadRigFile } from "../../src/rig-run/file.js";
import { start } from "../reporting/support.js";
import { serve, tokenOf } from "../server/support.js";
import { folderWith } from "../support/commands.js";

const MAZE = `js:${fileURLToPath(new URL("maze.mjs", import.meta.url))}`;
const PARAMETERS = {
  length: { range: [1, 6], integer: true },
  map: { levels: ["open", "walls"], via: "kwargs" },
};

function pathOf(written) {
  const path = new ParameterPath(parseWritten(written));
  return path.positions.map((position) => [...path.valuesAt(position).options.values()].join());
}

test("the path keeps ratios and types, and coarse parameters take turns unless they are alike", () => {
  expect(pathOf({ a: { range: [2, 40], integer: true } }).join(" ")).toBe(
    "2 3 4 5 6 7 9 11 13 16 19 23 28 33 40",
  );
  const falling = pathOf({ a: { range: [16, 0], integer: false } });
  expect([falling[0], falling[4], falling.at(-1)]).toEqual(["16.0", "12.0", "0.0"]);
  expect(new Set(pathOf({ a: { range: [0.9998, 0.9999] } })).size).toBe(17);
  const levels = { levels: [0, 1, 2] };
  expect(pathOf({ a: levels, b: { levels: [3, 4, 5] } }).join(" ")).toBe("0,3 0,4 1,4 1,5 2,5");
  expect(pathOf({ a: levels, b: levels })).toEqual(["0,0", "1,1", "2,2"]);
});

test("a rig file declares parameters, and must say whether a range of whole numbers has only those", async () => {
  const load = (parameter) => {
    const text = `env: cartpole\npolicy: random\nparameters:\n  high: ${parameter}\n`;
    return loadRigFile(join(folderWith({ "rig.yaml": text }), "rig.yaml"));
  };
  expect((await load("{levels: [0.1, far]}")).parameters).toEqual({
    high: { via: "options", levels: ["0.1", '"far"'] },
  });
  await expect(load("{range: [0.0, 1.0]}")).rejects.toThrow(
    /rig.yaml, line 4.*integer: true or false/,
  );
});

test("the TypeScript client, a follower and the dashboard carry the values", async () => {
  const { rig, get, address } = await start({ allowed: [MAZE] });
  const curriculum = await rig.curriculum("maze", { env: MAZE, parameters: PARAMETERS });
  const follower = await serve({ follow: address, allowed: [MAZE] });
  const remote = await connect(follower.address, { token: tokenOf("trainer") });
  onTestFinished(() => remote.close());
  const env = await (await remote.curriculum("maze")).make();
  expect((await env.reset()).info).toEqual({ length: 6, map: "walls" });

  const parameters = { length: 2, map: "open" };
  const { lessons } = await curriculum.set([{ parameters }]);
  expect(lessons).toMatchObject([{ parameters }]);
  expect(await env.reset()).toMatchObject({ info: parameters, facts: { parameters } });
  const { epochs } = await get(ROUTES.curriculum("maze"));
  expect(epochs).toMatchObject([{ mix: { plain: 1 } }, { mix: { plain: 0, parameters: 1 } }]);
});

test("values for the constructor obey the allow-list, wherever they are given", async () => {
  const allowedKwargs = { [MAZE]: { map: ["maps/*"] } };
  const { rig } = await start({ allowed: [MAZE], allowedKwargs });
  const withLevels = (levels) => ({
    env: MAZE,
    parameters: { ...PARAMETERS, map: { levels, via: "kwargs" } },
  });
  const refusal = { code: "not_allowed", message: expect.stringContaining("other/a.txt") };
  await expect(rig.curriculum("a", withLevels(["other/a.txt", "walls"]))).rejects.toMatchObject(
    refusal,
  );
  await expect(rig.curriculum("a", withLevels(["open", "other/a.txt"]))).rejects.toMatchObject(
    refusal,
  );
  const wrappers = [{ parameters: { kwargs: { map: "other/a.txt" } } }];
  await expect(rig.make(MAZE, { wrappers })).rejects.toMatchObject(refusal);
  await rig.curriculum("a", withLevels(["maps/a.txt", "walls"]));
});

test("the committed file of version 2 comes out of a server as it went in", async () => {
  const fixture = readFileSync("test/curriculum/curriculum-v2.json");
  const client = (await serve()).as("evaluator");
  await client.call("/ImportCurriculum", { file: fixture, fileName: "c.json" });
  const { file } = await client.call("/ExportCurriculum", { curriculum: "tilted" });
  expect(file.toString()).toBe(fixture.toString());
  const { epoch } = await client.call("/GetEpoch", { curriculum: "tilted" });
  expect(epoch.lessons[1].parametersJson).toBe('{"high":0.02,"low":-0.01}');
});
