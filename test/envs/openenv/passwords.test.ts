import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { connect } from "../../../dist/client/index.js";
import { maskPassword } from "../../../src/core/input/passwords.js";
import { Catalog } from "../../../src/envs/catalog.js";
import { failure, serve } from "../../server/support.js";
import { folderWith } from "../../support/commands.js";

const PASSWORD = "open-sesame";

/** Another Rigline is an OpenEnv server that needs a password. */
async function remote() {
  const openenv = { listen: "127.0.0.1:0", env: "game24" };
  const { openEnvUrl } = await serve({ token: PASSWORD, openenv });
  return (login) => `openenv:${openEnvUrl.replace("//", `//${login}@`)}`;
}

function opener() {
  const catalog = new Catalog({ allowed: ["openenv:*"] });
  onTestFinished(() => catalog.close());
  return async (id) => (await catalog.open({ id }, 1)).close();
}

test.each([
  ["openenv:https://ada:p@ss:w@host/a@b", "openenv:https://ada:***@host/a@b"],
  ["openenv:ws://:word@host", "openenv:ws://:***@host"],
  ["openenv:http://token@host", "openenv:http://***@host"],
  ["openenv:http://token:@host", "openenv:http://***@host"],
  ["openenv:http://host:80/a:b@c", "openenv:http://host:80/a:b@c"],
  ["qa:a:b@c.jsonl", "qa:a:b@c.jsonl"],
])("%s is shown as %s", (id, shown) => {
  expect([maskPassword(id), maskPassword(shown)]).toEqual([shown, shown]);
});

test("a masked id opens once its password has worked, and a wrong one does not displace that", async () => {
  const [idOf, open] = [await remote(), opener()];
  await expect(open(idOf("ada:***"))).rejects.toThrow("RIGLINE_OPENENV_LOGINS");
  await open(idOf(`ada:${PASSWORD}`));
  await expect(open(idOf("ada:wrong"))).rejects.toThrow("HTTP 401");
  await open(`${idOf("ada:***")}/`);
  await expect(open(idOf("bob:***"))).rejects.toThrow("never stored");
});

test("a curriculum, its Chain and its traces store no password, and it reopens with one", async () => {
  const [idOf, data] = [await remote(), folderWith({})];
  const env = idOf(`ada:${PASSWORD}`);
  const options = { env, success: "positive_reward", maxEpisodeSteps: 1 };
  const wrappers = [{ chain: { then: [{ env: idOf(`bob:${PASSWORD}`) }] } }];
  const start = async () => {
    const server = await serve({ data, token: undefined, allowed: ["openenv:*"] });
    const rig = await connect(server.address);
    onTestFinished(() => rig.close());
    return { rig, server };
  };
  const first = await start();
  const curriculum = await first.rig.curriculum("c", { ...options, wrappers });
  const lane = await curriculum.make({ record: true });
  await lane.reset();
  await lane.step("combine 1 + 1");
  await first.server.close();
  const stored = readdirSync(data).map((name) => readFileSync(join(data, name), "latin1"));
  expect(stored.join()).toContain("rigline-trace");
  expect(stored.join()).not.toContain(PASSWORD);

  const { rig } = await start();
  expect(await failure(rig.curriculum("c"))).toContain("never stored");
  expect((await rig.curriculum("c", { ...options, wrappers })).name).toBe("c");
});

test("a new process takes passwords from a variable", async () => {
  const idOf = await remote();
  vi.stubEnv("RIGLINE_OPENENV_LOGINS", idOf(`ada:${PASSWORD}`).slice("openenv:".length));
  onTestFinished(() => void vi.unstubAllEnvs());
  await expect(opener()(idOf("ada:***"))).resolves.toBeUndefined();
});
