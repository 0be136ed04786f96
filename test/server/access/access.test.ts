import { readFileSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { credentials, status } from "@grpc/grpc-js";
import { describe, expect, test } from "vitest";
import { connect as connectClient } from "../../../dist/client/index.js";
import { requireGuard } from "../../../src/server/access/address.js";
import { ROLES, ruleFor } from "../../../src/server/access/roles.js";
import { accessSettings, readTokens } from "../../../src/server/access/settings.js";
import { loadConfig } from "../../../src/server/config.js";
import { METRICS_ROUTES } from "../../../src/server/http/server.js";
import { OPENENV_ROUTES } from "../../../src/server/openenv/endpoint.js";
import { folderWith } from "../../support/commands.js";
import {
  connect,
  failure,
  http,
  METHODS,
  makeCertificates,
  serve,
  tokenOf,
  websocket,
} from "../support.js";

const HTTP = { openenv: { listen: "127.0.0.1:0", env: "cartpole" }, metrics: "127.0.0.1:0" };
const CALLERS = [undefined, "wrong", ...ROLES.map(tokenOf)];

/** The docs' table is the specification, so that the server's own table is not checked against itself. */
const PAGE = readFileSync(new URL("../../../docs/access.md", import.meta.url), "utf8");
function expectedOf(name) {
  const rows = [...PAGE.matchAll(/^\| (anyone|`\w+`) \|[^|]*\|([^|]*)\|$/gm)];
  const least = rows.find(([, , calls]) => calls.includes(`\`${name}\``))?.[1].replaceAll("`", "");
  expect(least, `${name} has no role in docs/access.md`).toBeDefined();
  if (least === "anyone") return CALLERS.map(() => "in");
  const byRole = ROLES.map((_, rank) => (rank >= ROLES.indexOf(least) ? "in" : "not_allowed"));
  return ["unauthenticated", "unauthenticated", ...byRole];
}

describe("with no token, a wrong one and each role", () => {
  test("every RPC in the protos lets in only those that it should", async () => {
    const { address } = await serve();
    const clients = CALLERS.map((token) => connect(address, token));
    expect(METHODS.length).toBeGreaterThanOrEqual(28);
    for (const { path } of METHODS) {
      const name = path.startsWith("/grpc.health") ? "Health" : path.split("/").at(-1);
      const outcomes = await Promise.all(
        clients.map(async ({ call }) => {
          const [code] = (await failure(call(path))).split(":");
          expect(code).toMatch(/^(?!internal)[a-z_]+$/);
          return code === "unauthenticated" || code === "not_allowed" ? code : "in";
        }),
      );
      expect([path, ...outcomes]).toEqual([path, ...expectedOf(name)]);
    }
  });

  test("so does every HTTP route, under each kind of base URL", async () => {
    const { openEnvUrl, metricsUrl, as } = await serve(HTTP);
    await as("trainer").call("/OpenCurriculum", { name: "c", environment: { id: "cartpole" } });
    const bases = ["", "/envs/cartpole", "/curricula/c"].map((path) => openEnvUrl + path);
    const sites = [
      ...bases.map((base) => [base, OPENENV_ROUTES]),
      [metricsUrl.replace("/metrics", ""), METRICS_ROUTES],
    ];
    // GET /mcp answers 405 where it holds no stream.
    const names = { 101: "in", 200: "in", 405: "in", 401: "unauthenticated", 403: "not_allowed" };
    for (const [base, routes] of sites) {
      for (const route of [...Object.keys(routes), "GET health"]) {
        const [method, last] = route.split(" ");
        const body = method === "POST" ? "{}" : undefined;
        const url = `${base}/${last}${last === "mcp" && !body ? "?episode=e" : ""}`;
        const send = (token) =>
          last === "ws" ? websocket(url, token) : http(url, token, { body, method });
        const outcomes = (await Promise.all(CALLERS.map(send))).map(({ status }) => names[status]);
        expect([route, ...outcomes]).toEqual([route, ...expectedOf(`/${last}`)]);
      }
      expect((await http(`${base}/other`)).status).toBe(401);
      expect((await http(`${base}/other`, tokenOf("follower"))).status).toBe(404);
    }
  });
});

test("an RPC that has no rule is refused to everyone", () => {
  for (const path of ["/rigline.v1.TraceService/DeleteTrace", "/rigline.v1.NewService/Watch"]) {
    expect(() => ruleFor(path)).toThrow(/has no access rule/);
  }
});

test("a bare token has every role, and a header can lower a role but never raise it", async () => {
  const { address } = await serve({ token: "bare" });
  const snapshot = (client) => failure(client.call("/GetSnapshot", { curriculum: "none" }));
  expect(await snapshot(connect(address, "bare"))).toMatch(/^not_found/);
  const lowered = connect(address, "bare", { "rigline-role": "viewer" });
  expect(await snapshot(lowered)).toMatch(/^not_allowed.*has the role viewer/);
  const raised = (await serve()).as("trainer", { "rigline-role": "follower" });
  expect(await snapshot(raised)).toMatch(/^not_allowed.*has the role trainer/);
});

test("a viewer opens a curriculum by its name, and changes nothing", async () => {
  const { as } = await serve();
  const open = (role, request) => as(role).call("/OpenCurriculum", { name: "c", ...request });
  const create = { environment: { id: "cartpole" } };
  expect(await failure(open("viewer", create))).toMatch(/^not_allowed/);
  await open("trainer", create);
  expect((await open("viewer", {})).epoch.number).toBe(0);
  for (const settings of [{ tasksPerRound: 1 }, { search: {} }]) {
    expect(await failure(open("viewer", { settings }))).toMatch(/^not_allowed/);
  }
});

test("an OpenEnv session is its own token's alone", async () => {
  const { openEnvUrl } = await serve(HTTP);
  const rpc = async (role, method, params) => {
    const body = JSON.stringify({ method: `openenv/session/${method}`, params });
    return JSON.parse((await http(`${openEnvUrl}/mcp`, tokenOf(role), { body })).text);
  };
  const { result } = await rpc("evaluator", "create");
  expect((await rpc("trainer", "close", result)).error.message).toMatch(/No session/);
  expect((await rpc("evaluator", "close", result)).result).toEqual({ closed: true });
});

test("an address beyond loopback needs a token, or the flag that says otherwise", () => {
  expect(() => requireGuard("0.0.0.0:0", {})).toThrow(/--token-file.*--without-token/);
  for (const access of [{ token: "t" }, { withoutToken: true }]) requireGuard("0.0.0.0:0", access);
  expect(() => accessSettings({ withoutToken: true }, { token_file: "t" })).toThrow(/not both/);
});

test("only its owner can open a private server's socket", async () => {
  const socket = join(folderWith({}), "s");
  await serve({ listen: `unix:${socket}`, token: undefined, acceptsCallables: true });
  expect(statSync(socket).mode & 0o077).toBe(0);
});

test("a config's paths may start in the home folder", async () => {
  const folder = folderWith({ "serve.yaml": "data: ~/runs\ntoken_file: ~tokens" });
  expect(await loadConfig(join(folder, "serve.yaml"))).toMatchObject({
    data: join(homedir(), "runs"),
    token_file: join(folder, "~tokens"),
  });
});

describe("a token file", () => {
  const read = (text) => readTokens(join(folderWith({ tokens: text }), "tokens"));

  test("holds one bare token, or a role for each", () => {
    expect(read("\ufeff  a#b=\r\n\r\n")).toBe("a#b=");
    // As Windows PowerShell's `>` writes it.
    expect(read(Buffer.from("\ufeffabc\r\n", "utf16le"))).toBe("abc");
    expect(read(Buffer.from("abc", "utf16le"))).toBe("abc");
    expect(read(Buffer.from("# Büro\nviewer abc ada\n", "latin1"))).toEqual([
      { role: "viewer", token: "abc", name: "ada" },
    ]);
    expect(read("\ufeff# Ours\r\nTrainer:\tabc ada # note\r\n\r\nviewer d#f\r\n")).toEqual([
      { role: "trainer", token: "abc", name: "ada" },
      { role: "viewer", token: "d#f", name: "viewer-4" },
    ]);
  });

  test.each([
    ["# nothing\n", /is empty/],
    ["sesame sesame", /line 1: it does not start with a role/],
    ["viewer a\nsesame trainer", /line 2: it does not start with a role/],
    ["trainer", /line 1: expected ROLE TOKEN/],
    ...[...":=,;"].map((joiner) => [`Viewer${joiner}sesame`, /line 1: .*with spaces between/]),
    ["trainer sesame\nviewer sesame", /line 2: an earlier line has the same token/],
    ["trainer sesameé", /not ASCII/],
  ])("of %j is refused, and never quoted", (text, problem) => {
    expect(() => read(text)).toThrow(problem);
    expect(() => read(text)).not.toThrow(/sesame/);
  });
});

test("TLS and mutual TLS cover gRPC, HTTP, the TypeScript client and followers", async () => {
  const [ours, theirs] = [makeCertificates(), makeCertificates()];
  const ca = ours.read("ca.pem");
  const own = ({ read }) => ({ ca, cert: read("client.pem"), key: read("client.key") });
  const files = { tlsCert: ours.path("server.pem"), tlsKey: ours.path("server.key") };
  const token = tokenOf("trainer");
  for (const tlsClientCa of [undefined, ours.path("ca.pem")]) {
    const { tls } = accessSettings({ ...files, tlsClientCa }, {});
    const server = await serve({ ...HTTP, tls });
    const address = server.address.replace("127.0.0.1", "localhost");
    const works = (attempt) => attempt.then(Boolean, () => false);
    const reaches = (tls) =>
      Promise.all([
        works(connectClient(address, { token, tls }).then((client) => client.close() ?? true)),
        works(http(server.metricsUrl, token, tls)),
        works(websocket(`${server.openEnvUrl}/ws`, token, tls)),
      ]);
    const all = (value) => [value, value, value];
    expect(await reaches(own(ours))).toEqual(all(true));
    expect(await reaches({ ca })).toEqual(all(!tlsClientCa));
    expect(await reaches(own(theirs))).toEqual(all(!tlsClientCa));
    expect(await reaches({ ...own(ours), ca: theirs.read("ca.pem") })).toEqual(all(false));
    const list = (client) => failure(client.call("/ListEnvironments"));
    expect(await list(connect(address, token))).toMatch(`${status.UNAVAILABLE}:`);
    const { key, cert } = own(ours);
    const tokenless = connect(address, undefined, {}, credentials.createSsl(ca, key, cert));
    expect(await list(tokenless)).toMatch(/^unauthenticated/);

    const follower = await serve({ follow: address, followTls: own(ours) });
    expect((await follower.as("viewer").call("/ListFollowers")).followers).toHaveLength(1);
  }
  const mismatched = { ...files, tlsKey: ours.path("client.key") };
  expect(() => accessSettings(mismatched, {})).toThrow(/Cannot use the files of tls/);
  expect(() => accessSettings({ tlsCert: files.tlsCert }, {})).toThrow(/give both/);
  expect(() => accessSettings({ tlsClientCa: files.tlsCert }, {})).toThrow(/--tls-cert/);
});
