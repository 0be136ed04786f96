import { once } from "node:events";
import { copyFileSync, existsSync, readdirSync, statSync, utimesSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { beforeEach, expect, onTestFinished, test, vi } from "vitest";
import { ROUTES } from "../../../src/reporting/views/api.js";
import { startViewer } from "../../../src/server/http/viewer.js";
import { start } from "../../reporting/support.js";
import { folderWith, riglineWithInput } from "../../support/commands.js";
import { http } from "../support.js";

let cache: string;

beforeEach(() => {
  cache = folderWith({});
  vi.stubEnv("RIGLINE_CACHE", cache);
});

async function watch(folder, listen = "127.0.0.1:0") {
  const { url, close } = await startViewer(folder, listen, undefined);
  onTestFinished(close);
  return { url, close, get: async (route) => JSON.parse((await http(url + route)).text) };
}

test("a folder with no store is an error, and stays as it was", async () => {
  const folder = folderWith({ "notes.txt": "" });
  await expect(watch(folder)).rejects.toThrow(/holds no rigline.db and no experiment/);
  await expect(watch(join(folder, "typo"))).rejects.toThrow(/There is no folder/);
  expect(readdirSync(folder)).toEqual(["notes.txt"]);
});

test("a server with a dashboard makes no store in an experiment's folder", () => {
  const folder = folderWith({ "journal.db": "" });
  const words = ["serve", "--listen", "127.0.0.1:0", "--dashboard", "127.0.0.1:0"];
  const { stderr } = riglineWithInput([...words, "--data", folder]);
  expect(stderr).toContain("To watch it, run: rigline dashboard");
  expect(existsSync(join(folder, "rigline.db"))).toBe(false);
});

test("it follows an older store that a server migrates and writes to meanwhile", async () => {
  const data = folderWith({});
  copyFileSync("test/store/released-0.2.0.db", join(data, "rigline.db"));
  const { get } = await watch(data);
  const names = async () => (await get(ROUTES.index())).curricula.map(({ name }) => name);
  const before = await names();
  const { rig } = await start({ data });
  await rig.curriculum("zz", { env: "cartpole" });
  expect(await names()).toEqual([...before, "zz"]);
});

test("its URL lasts, unless the port was taken or a day has passed", async () => {
  const folder = folderWith({ "journal.db": "" });
  const visit = async () => {
    const { url, close } = await watch(folder);
    close();
    return new URL(url);
  };
  const first = await visit();
  expect((await visit()).href).toBe(first.href);
  const [file] = readdirSync(join(cache, "dashboards")).map((n) => join(cache, "dashboards", n));
  expect(statSync(file).mode & 0o077).toBe(0);

  const other = createServer().listen(Number(first.port), "127.0.0.1");
  await once(other, "listening");
  const second = await visit().finally(() => other.close());
  expect(second.pathname).not.toBe(first.pathname);

  utimesSync(file, 0, 0);
  expect((await visit()).pathname).not.toBe(second.pathname);
  await expect(watch(folder, "0.0.0.0:0")).rejects.toThrow(/loopback only/);
});
