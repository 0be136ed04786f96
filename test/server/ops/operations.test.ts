import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import Database from "libsql";
import { pino } from "pino";
import { expect, test, vi } from "vitest";
import { Store } from "../../../src/store/store.js";
import { folderWith } from "../../support/commands.js";
import { connect, failure, http, pushes, serve, tokenOf, wrappersOf } from "../support.js";

const environment = { id: "cartpole" };
const metrics = "127.0.0.1:0";
const until = (check) => vi.waitFor(check, { timeout: 120_000, interval: 20 });

test("metrics count what happened, in Prometheus's format", async () => {
  const { as, address, metricsUrl } = await serve({ metrics });
  const client = as("trainer");
  const name = 'a "b" \\';
  const wrappers = wrappersOf({ contract: { use: "max_steps", steps: 2 } });
  await client.call("/OpenCurriculum", { name, environment, wrappers });
  const { ask } = await client.lanes({ curriculum: name, lanes: 3 });
  await ask({ reset: {} });
  for (let step = 0; step < 2; step++) await ask({ step: { actions: pushes(3) } });
  await failure(ask({ step: {} }));
  await failure(connect(address, "wrong").call("/ListPolicies"));
  const { text } = await http(metricsUrl, tokenOf("viewer"));
  expect(text.split("\n")).toEqual(
    expect.arrayContaining([
      "rigline_steps_total 6",
      "rigline_lanes 3",
      "rigline_streams 1",
      'rigline_step_seconds_bucket{le="+Inf"} 2',
      String.raw`rigline_episodes_total{curriculum="a \"b\" \\",outcome="failure"} 3`,
      String.raw`rigline_epochs_total{curriculum="a \"b\" \\",origin="created"} 1`,
      'rigline_calls_total{call="CurriculumService/OpenCurriculum",status="OK"} 1',
      'rigline_open_calls{call="EnvironmentService/Lanes"} 1',
      'rigline_refusals_total{code="unauthenticated"} 1',
      'rigline_errors_total{code="invalid_action"} 1',
      'rigline_problem{problem="store_unwritable"} 0',
    ]),
  );
  const page = readFileSync(new URL("../../../docs/operations.md", import.meta.url), "utf8");
  for (const [, name] of text.matchAll(/^# TYPE (\w+)/gm)) expect(page).toContain(`\`${name}\``);
});

test("logs are JSON that names the caller, never a token, and a flood of refusals is cut short", async () => {
  const lines = [];
  const auditLog = pino({ level: "debug" }, { write: (line) => lines.push(JSON.parse(line)) });
  const { as, address } = await serve({ auditLog });
  await as("trainer").call("/OpenCurriculum", { name: "c", environment });
  await failure(as("viewer").call("/Rollback"));
  const stranger = connect(address, "secret-of-nobody");
  await Promise.all(Array.from({ length: 100 }, () => failure(stranger.call("/ListPolicies"))));
  const peer = expect.stringMatching(/^127\.0\.0\.1:\d+$/);
  for (const line of [
    { msg: "epoch", curriculum: "c", number: 0, origin: "created" },
    {
      msg: "call",
      call: "CurriculumService/OpenCurriculum",
      caller: "trainer-name",
      status: "OK",
      peer,
    },
    {
      msg: "refused",
      call: "CurriculumService/Rollback",
      role: "viewer",
      code: "not_allowed",
      peer,
    },
  ]) {
    expect(lines).toContainEqual(expect.objectContaining(line));
  }
  expect(lines.length).toBeLessThan(80);
  expect(JSON.stringify(lines)).not.toContain("secret-of");
});

/** The whole server's status and two services', and then the same over HTTP. */
async function healthOf({ address, metricsUrl }) {
  const { call } = connect(address);
  const services = ["", "rigline.v1.CurriculumService", "rigline.v1.EnvironmentService"];
  const statuses = await Promise.all(services.map((service) => call("Health/Check", { service })));
  const { status, text } = await http(metricsUrl.replace(/metrics$/, "health"));
  return [...statuses.map((each) => each.status === "SERVING"), status, JSON.parse(text).problems];
}

const WELL = [true, true, true, 200, undefined];

test("health follows the lead, the data folder and a stop", async () => {
  const data = join(folderWith({}), "data");
  const lead = await serve({ metrics, data });
  const follower = await serve({ metrics, follow: lead.address });
  expect([await healthOf(lead), await healthOf(follower)]).toEqual([WELL, WELL]);
  const watch = connect(lead.address).open("Health/Watch");
  await watch.ask({ service: "rigline.v1.EnvironmentService" });
  rmSync(data, { recursive: true });
  await until(async () =>
    expect(await healthOf(lead)).toEqual([false, false, true, 503, ["store_unwritable"]]),
  );
  await lead.drain(0);
  while ((await watch.next()).status !== "NOT_SERVING");
  expect((await http(lead.metricsUrl.replace(/metrics$/, "health"))).text).toContain("stopping");
  await lead.close();
  await until(async () =>
    expect(await healthOf(follower)).toEqual([false, false, true, 503, ["lead_unreachable"]]),
  );
});

test("a store whose write failed counts as unwritable until one works again", () => {
  const folder = folderWith({});
  const store = Store.open(folder);
  store.database.exec("PRAGMA busy_timeout = 0");
  const other = new Database(join(folder, "rigline.db"));
  other.exec("BEGIN IMMEDIATE");
  expect(() => store.transaction(() => store.putWrapperSet([]))).toThrow(/could not be written/);
  expect(store.isWritable()).toBe(false);
  other.exec("ROLLBACK");
  expect(store.isWritable()).toBe(true);
  other.close();
  store.close();
});
