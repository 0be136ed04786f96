import { execFile, spawnSync } from "node:child_process";
import { once } from "node:events";
import { chmodSync, statSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { createServer, connect as dial } from "node:net";
import { networkInterfaces } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { credentials } from "@grpc/grpc-js";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import {
  clientKey,
  ownersFromLsof,
  ownersFromProc,
} from "../../../src/server/access/socket-owners.js";
import { folderWith } from "../../support/commands.js";
import { connect, failure, http, makeCertificates, serve, websocket } from "../support.js";

vi.mock("node:fs/promises", async (original) => {
  const real = await original();
  return { ...real, readFile: vi.fn(real.readFile) };
});

const NOBODY = 65534;
const isLinux = process.platform === "linux";
const hasIpv6 = Object.values(networkInterfaces())
  .flat()
  .some(({ address }) => address === "::1");
const HOSTS = ["127.0.0.1", "localhost", ...(hasIpv6 ? ["[::1]"] : [])];

const doorsOn = (host) => ({
  token: undefined,
  listen: `${host}:0`,
  dashboard: `${host}:0`,
  metrics: `${host}:0`,
  openenv: { listen: `${host}:0`, env: "cartpole" },
});

/** It needs only Node's own modules, since another user may not be able to read the checkout. */
const VISITOR = `
const { grpc, urls, ca } = JSON.parse(process.argv[1]);
const call = (path) => new Promise((done) => {
  const session = grpc.startsWith("unix:")
    ? require("http2").connect("http://localhost", { createConnection: () => require("net").connect(grpc.slice(5)) })
    : require("http2").connect((ca ? "https://" : "http://") + grpc, { ca });
  session.on("error", ({ code }) => done(code));
  const hear = ({ "grpc-status": code, "grpc-message": text }) => code && done(code + " " + decodeURI(text));
  session.request({ ":method": "POST", ":path": path, "content-type": "application/grpc", te: "trailers" })
    .on("response", hear).on("trailers", hear).on("error", () => {}).resume().end(Buffer.alloc(5));
});
const get = (url) => new Promise((done) => {
  const upgrade = { connection: "upgrade", upgrade: "websocket", "sec-websocket-version": 13, "sec-websocket-key": "A".repeat(22) + "==" };
  require(ca ? "https" : "http").get(url, { ca, headers: url.endsWith("/ws") ? upgrade : {} })
    .on("response", ({ statusCode }) => done(statusCode)).on("upgrade", () => done(101));
});
const calls = ["/rigline.v1.CurriculumService/ListCurricula", "/grpc.health.v1.Health/Check"];
Promise.all([...calls.map(call), ...urls.map(get)]).then((all) => {
  console.log(JSON.stringify(all));
  process.exit();
});`;

/** What a program of this user gets: from a call, from gRPC's health, and from each URL. */
async function visit(uid, grpc, urls = [], ca = undefined) {
  const args = ["-e", VISITOR, JSON.stringify({ grpc, urls, ca })];
  const { stdout } = await promisify(execFile)(process.execPath, args, { uid, gid: uid, cwd: "/" });
  return JSON.parse(stdout);
}

function visitAll(uid, { address, dashboardUrl, metricsUrl, openEnvUrl }, ca = undefined) {
  const urls = [dashboardUrl, `${dashboardUrl}api/index`, metricsUrl];
  const openEnv = ["schema", "ws", "health"].map((path) => `${openEnvUrl}/${path}`);
  return visit(uid, address, [...urls, ...openEnv], ca);
}

const LET_IN = ["0 OK", "0 OK", 200, 200, 200, 200, 101, 200];
const REFUSAL = /^7 .*own OS user.*uid 65534.*--token-file.*--without-token/;
const KEPT_OUT = [expect.stringMatching(REFUSAL), "0 OK", 403, 403, 403, 403, 403, 200];

const canSwitchUser = spawnSync(process.execPath, ["-v"], { uid: NOBODY, cwd: "/" }).status === 0;

describe.skipIf(!canSwitchUser)(
  "a second OS user (needs root, and a node that all can run)",
  () => {
    test.each(HOSTS)("gets only health from a server with no token on %s", async (host) => {
      const server = await serve(doorsOn(host));
      expect(await visitAll(NOBODY, server)).toEqual(KEPT_OUT);
      expect(await visitAll(0, server)).toEqual(LET_IN);
    });

    test("is kept out under TLS too", async () => {
      const { read } = makeCertificates();
      const tls = { cert: read("server.pem"), key: read("server.key") };
      const server = await serve({ ...doorsOn("localhost"), tls });
      expect(await visitAll(NOBODY, server, String(read("ca.pem")))).toEqual(KEPT_OUT);
      const security = credentials.createSsl(read("ca.pem"));
      await connect(server.address, undefined, {}, security).call("/ListCurricula");
    });

    test("is let in by --without-token", async () => {
      const server = await serve({ ...doorsOn("127.0.0.1"), withoutToken: true });
      expect(await visitAll(NOBODY, server)).toEqual(LET_IN);
    });

    test("is let in by a token", async () => {
      const { address, metricsUrl } = await serve({ metrics: "127.0.0.1:0", token: "abc" });
      const url = metricsUrl.replace("//", "//any:abc@");
      expect((await visit(NOBODY, address, [url])).at(-1)).toBe(200);
    });

    test("opens a Unix socket only with --without-token, whatever the umask", async () => {
      const folder = folderWith({});
      chmodSync(folder, 0o755);
      const mask = process.umask();
      onTestFinished(() => void process.umask(mask));
      process.umask(0);
      const closed = await serve({ token: undefined, listen: `unix:${join(folder, "a")}` });
      process.umask(0o022);
      const listen = `unix:${join(folder, "b")}`;
      await serve({ token: undefined, withoutToken: true, listen });
      expect(await visit(NOBODY, closed.address)).toEqual(["EACCES", "EACCES"]);
      expect(await visit(NOBODY, listen)).toEqual(["0 OK", "0 OK"]);
    });

    test("cannot use a private server's dashboard even with its URL", async () => {
      const listen = `unix:${join(folderWith({}), "s")}`;
      const options = { token: undefined, acceptsCallables: true, dashboard: "127.0.0.1:0" };
      const { dashboardUrl } = await serve({ ...options, listen });
      expect((await visit(NOBODY, listen, [dashboardUrl])).at(-1)).toBe(403);
      expect((await http(dashboardUrl)).status).toBe(200);
    });
  },
);

test("a Unix socket with no token is its owner's alone, and is never an abstract one", async () => {
  const path = join(folderWith({}), "s");
  const { address } = await serve({ token: undefined, listen: `unix:${path}` });
  expect(statSync(path).mode & 0o077).toBe(0);
  await connect(address).call("/ListCurricula");
  await expect(serve({ token: undefined, listen: "unix:\0rigline" })).rejects.toThrow("unix:PATH");
});

test("many connections of the server's own user get in at once", async () => {
  const { openEnvUrl } = await serve(doorsOn("127.0.0.1"));
  const sockets = Array.from({ length: 200 }, () => websocket(`${openEnvUrl}/ws`));
  expect(new Set((await Promise.all(sockets)).map(({ status }) => status))).toEqual(new Set([101]));
});

test.runIf(isLinux)(
  "a failed lookup refuses, and a connection is looked up only once",
  async () => {
    const { call } = connect((await serve({ token: undefined })).address);
    vi.mocked(readFile).mockRejectedValueOnce(new Error("too many open files"));
    expect(await failure(call("/ListCurricula"))).toMatch(/^not_allowed: .*too many open files/);
    await call("/ListCurricula");
    vi.mocked(readFile).mockClear();
    for (let count = 0; count < 5; count++) await call("/ListCurricula");
    expect(readFile).not.toHaveBeenCalled();
  },
);

const SOURCES = [
  ...(isLinux ? [["/proc", ownersFromProc]] : []),
  ...(spawnSync("lsof", ["-v"]).error ? [] : [["lsof", ownersFromLsof]]),
];

describe.each(SOURCES)("%s", (_, ownersOf) => {
  const pairs = [
    ["127.0.0.1", "127.0.0.1"],
    ...(hasIpv6
      ? [
          ["::1", "::1"],
          ["127.0.0.1", "::ffff:127.0.0.1"],
        ]
      : []),
  ];
  test.each(pairs)("names the owner of a client of %s at %s, until it closes", async (host, to) => {
    const server = createServer({ allowHalfOpen: true }).listen(0, host);
    onTestFinished(() => void server.close());
    await once(server, "listening");
    const { port } = server.address();
    const client = dial(port, to);
    const [socket] = await once(server, "connection");
    onTestFinished(() => void socket.destroy());
    const key = clientKey(socket);
    expect((await ownersOf(port)).get(key)).toBe(process.geteuid());
    await once(client.destroy(), "close");
    expect((await ownersOf(port)).has(key)).toBe(false);
  });
});
