import { once } from "node:events";
import { readFileSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ROUTES } from "../../../src/reporting/views/api.js";
import { ROLES } from "../../../src/server/access/roles.js";
import { DASHBOARD_ROUTES } from "../../../src/server/http/dashboard.js";
import { CORRIDOR, play, soon, start } from "../../reporting/support.js";
import { folderWith } from "../../support/commands.js";
import { http, serve, tokenOf } from "../support.js";

const DASHBOARD = { dashboard: "127.0.0.1:0" };

async function send(url, options) {
  const [response] = await once(request(url, { agent: false, ...options }).end(), "response");
  response.resume();
  return response;
}

test("every route lets in only those that docs/access.md says", async () => {
  const { dashboardUrl } = await start();
  const rows = [
    ...readFileSync("docs/access.md", "utf8").matchAll(/^\| `(\w+)` \|[^|]*\|([^|]*)\|$/gm),
  ];
  const views = Object.keys(ROUTES).map((view) => `api/${view}`);
  expect(Object.keys(DASHBOARD_ROUTES)).toEqual(["page", ...views].map((path) => `GET ${path}`));
  for (const path of ["", "page.js", "page.css", "icon.svg", ...views]) {
    const named = path.startsWith("api/") ? `\`/${path}\`` : "the dashboard's page";
    const least = ROLES.indexOf(rows.find(([, , routes]) => routes.includes(named))?.[1]);
    expect(least, `${named} has no role in docs/access.md`).not.toBe(-1);
    const answers = [undefined, "wrong", ...ROLES.map(tokenOf)].map((token) =>
      http(dashboardUrl + path, token),
    );
    // 400 is for a query that is missing.
    const statuses = (await Promise.all(answers)).map(({ status }) =>
      status === 400 ? 200 : status,
    );
    expect([path, ...statuses]).toEqual([
      path,
      401,
      401,
      ...ROLES.map((_, rank) => (rank < least ? 403 : 200)),
    ]);
  }
});

test("a browser is asked for the token as a password, and gets a page that can run no other script", async () => {
  const { dashboardUrl } = await start();
  expect((await send(dashboardUrl)).headers["www-authenticate"]).toMatch(/^Basic/);
  const { statusCode, headers } = await send(dashboardUrl, { auth: `:${tokenOf("viewer")}` });
  expect([statusCode, headers["content-type"]]).toEqual([200, "text/html; charset=utf-8"]);
  expect(headers["content-security-policy"]).toMatch(
    /^default-src 'none'; script-src 'self';.*frame-ancestors 'none'/,
  );
  expect(headers["content-security-policy"]).not.toMatch(/unsafe|\*/);
});

test("with no token it answers only loopback names and its own page, and only reads", async () => {
  const { dashboardUrl } = await serve({ ...DASHBOARD, token: undefined });
  const status = async (path, options = {}) =>
    (await send(dashboardUrl, { path, ...options })).statusCode;
  expect(await status("/api/index")).toBe(200);
  expect(await status("/api/index", { headers: { host: "rebound.example" } })).toBe(403);
  expect(await status("/api/index", { headers: { origin: "https://other.example" } })).toBe(403);
  expect(await status("/page.js", { headers: { "sec-fetch-site": "cross-site" } })).toBe(403);
  expect(await status("/api/index", { method: "POST" })).toBe(404);
  for (const path of ["/page", "/../views.js", "/api/constructor"])
    expect(await status(path)).toBe(404);
  await expect(serve({ dashboard: "0.0.0.0:0", token: undefined })).rejects.toThrow(/--token-file/);
});

test("a private server's is closed to whoever lacks its URL, which no log holds", async () => {
  const logged = [];
  const write = (facts) => logged.push(JSON.stringify(facts));
  const options = () => ({
    listen: `unix:${join(folderWith({}), "s")}`,
    acceptsCallables: true,
    token: undefined,
    auditLog: { debug: write, info: write, warn: write },
  });
  const { dashboardUrl } = await serve({ ...DASHBOARD, ...options() });
  const [, origin, key] = /^(.*)\/([0-9a-f]{48})\/$/.exec(dashboardUrl);
  const paths = ["/", "/api/index", "//api/index", `/${key}`, `/${"0".repeat(48)}/api/index`];
  for (const path of paths) expect([path, (await http(origin + path)).status]).toEqual([path, 401]);
  for (const path of ["", "page.js", "api/index"])
    expect((await http(dashboardUrl + path)).status).toBe(200);
  expect((await http(`${dashboardUrl}nothing`)).status).toBe(404);
  expect(logged.length).toBeGreaterThan(5);
  expect(logged.join()).not.toContain(key);
  await expect(serve({ dashboard: "0.0.0.0:0", ...options() })).rejects.toThrow(/loopback only/);
});

test("only an evaluator sees a held-out episode, its frames or what its fault said", async () => {
  const { rig, ask, get } = await start();
  const curriculum = await rig.curriculum("c", {
    env: CORRIDOR,
    envKwargs: { harmless: true },
    heldOut: { seeds: [7] },
    tasksPerRound: 1,
  });
  await curriculum.endEpoch("random", { maxSteps: 400 });
  const env = await rig.make(CORRIDOR, { record: true });
  for (const seed of [1, 7, 1_000_000]) await play(env, [1, 1, 1, 1], { seed });
  await play(env, [2], { seed: 1_000_001 });
  await soon(async () => (await get(ROUTES.episodes({ source: "held_out" }))).total).toBe(1);

  const { episodes } = await get(ROUTES.episodes());
  for (const { id, source, task } of episodes) {
    const isHeldOut = source === "held_out" || /^seed (7|100000\d)$/.test(task);
    for (const route of [ROUTES.episode(id), ROUTES.frames(id)]) {
      const answers = await Promise.all(
        ["viewer", "trainer", "evaluator"].map((role) => ask(route, role)),
      );
      const lesser = isHeldOut ? 403 : 200;
      expect([task, ...answers.map(({ status }) => status)]).toEqual([task, lesser, lesser, 200]);
    }
  }
  expect((await get(ROUTES.episodes({ source: "held_out" }), "trainer")).total).toBe(0);
  expect((await get(ROUTES.server(), "trainer")).recentFaults).toMatchObject([
    { cause: null, count: 1 },
  ]);
  expect((await get(ROUTES.server())).recentFaults[0].cause).toContain("the wall fell");
});
