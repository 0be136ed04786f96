import { once } from "node:events";
import { copyFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { MAX_HELD, Outbox } from "../../src/cluster/follower.js";
import { Curriculum } from "../../src/curriculum/curriculum.js";
import { Store } from "../../src/store/store.js";
import { folderWith } from "../support/commands.js";
import { limit, SLOPE, serve, talk, until } from "./support.js";

async function pair(leadOptions = {}, followerOptions = {}) {
  const lead = await serve(leadOptions);
  const follower = await serve({ follow: lead.address, ...followerOptions });
  await lead.open();
  return { lead, follower };
}

const refusal = (code, text) => ({ code, message: expect.stringContaining(text) });

test("one call on any server swaps the epoch on all, and running episodes keep their lesson", async () => {
  const { lead, follower } = await pair();
  const other = await serve({ follow: lead.address });
  const lanes = await Promise.all([lead, follower, other].map((server) => server.lane()));
  const epochs = () => Promise.all(lanes.map(async (lane) => (await lane.reset()).epoch));
  const lengths = () => Promise.all(lanes.map((lane) => lane.finish()));

  await lead.set(limit(3));
  expect(await epochs()).toEqual([1, 1, 1]);
  await follower.set(limit(5));
  expect(await lengths()).toEqual([3, 3, 3]);
  expect(await epochs()).toEqual([2, 2, 2]);
  expect(await lengths()).toEqual([5, 5, 5]);
  await other.call("CurriculumService.Rollback", { number: 1 });
  expect(await epochs()).toEqual([3, 3, 3]);
  expect(await lengths()).toEqual([3, 3, 3]);
  expect((await follower.endEpoch({ maxSteps: 2000 })).epoch).toBe(4);
  expect(await epochs()).toEqual([4, 4, 4]);
});

test("a draw from a follower is observed on the lead", async () => {
  const { lead, follower } = await pair();
  const { draws } = await follower.call("CurriculumService.Draw", { curriculum: "c", count: 1 });
  const groups = [{ draw: draws[0].id, rewards: [0, 1] }];
  for (const server of [follower, lead])
    await server.call("CurriculumService.Observe", { curriculum: "c", groups });
  expect((await lead.endEpoch({ maxSteps: 2000 })).mix.trainingEpisodes).toBe(4);
});

test("a follower's episode on a task that a lesson named is not counted as plain", async () => {
  const data = folderWith({});
  const { lead, follower } = await pair({ data });
  const lessons = [{ tasks: { seeds: [{ first: 1, last: 3 }] } }];
  await lead.call("CurriculumService.SetLessons", { lessons });
  const lane = await follower.lane();
  await lane.reset();
  await lane.finish();
  await follower.close();
  const totals = () => Store.read(data).tallies.totals("c");
  await until(() => expect(totals()).toMatchObject([{ episodes: 1, isWrapped: true }]));
});

test("the lead publishes a follower's episodes as the follower did, old epochs included", async () => {
  const { lead, follower } = await pair();
  const [there, here, lane] = [await lead.watch(), await follower.watch(), await follower.lane()];
  await lead.set(limit(2));
  await lane.reset();
  await lead.set();
  for (const group of "abcdef") {
    await lane.finish();
    await lane.reset(group);
  }
  await follower.close();
  await until(() => expect(there).toEqual(here));
  expect(there[0]).toMatchObject({ epoch: 1, steps: 2, outcome: "OUTCOME_FAILURE" });
  expect(there).toContainEqual(expect.objectContaining({ epoch: 2, outcome: "OUTCOME_SUCCESS" }));
});

test("a round knows of open lanes on the lead and on followers, and of their episodes' steps", async () => {
  const { lead, follower } = await pair();
  const rounds = vi.spyOn(Curriculum.prototype, "inTurn");
  onTestFinished(() => rounds.mockRestore());
  await lead.endEpoch({ maxSteps: 100 });
  const curriculum = rounds.mock.contexts[0] as Curriculum;
  expect(curriculum.hasOpenLanes).toBe(false);

  const own = await lead.lane();
  expect(curriculum.hasOpenLanes).toBe(true);
  own.close();
  await until(() => expect(curriculum.hasOpenLanes).toBe(false));

  await lead.set(limit(3));
  const lane = await follower.lane();
  await lane.reset();
  await lane.finish();
  await until(() =>
    expect(curriculum.journal.read()).toMatchObject({
      steps: 3,
      entries: [{ played: 3, envReturn: 0 }],
    }),
  );
  await lead.endEpoch({ maxSteps: 100 });
  expect(curriculum.hasOpenLanes).toBe(true);
  await follower.close();
  await lead.endEpoch({ maxSteps: 100 });
  expect(curriculum.hasOpenLanes).toBe(false);
});

test("a group key has one episode on every server, across an epoch swap", async () => {
  const { lead, follower } = await pair();
  await lead.set(limit(3));
  const first = await (await lead.lane()).reset("old");
  await lead.set(limit(4));
  const lane = await follower.lane();
  expect(await lane.reset("old")).toEqual(first);
  const second = await lane.reset("new");
  await lead.set(limit(5));
  expect(await (await lead.lane()).reset("new")).toEqual(second);
  await lead.close();
  expect([await lane.reset("old"), await lane.reset("new")]).toEqual([first, second]);
  expect([first.epoch, second.epoch, (await lane.reset("newest")).epoch]).toEqual([1, 2, 3]);
});

describe("when the lead is lost", () => {
  test("a follower serves the last epoch, refuses changes, and then rejoins", async () => {
    const data = folderWith({});
    const { lead, follower } = await pair({ data });
    await follower.open();
    const { epoch } = await lead.set(limit(3));
    await lead.close();

    expect((await follower.open()).epoch).toEqual(epoch);
    expect((await follower.call("CurriculumService.GetEpoch")).epoch).toEqual(epoch);
    const lane = await follower.lane();
    const start = await lane.reset();
    expect([start.epoch, await lane.finish()]).toEqual([1, 3]);
    const lost = refusal("unavailable", `Cannot reach the lead at ${lead.address}`);
    await expect(follower.set()).rejects.toMatchObject(lost);
    await expect(follower.endEpoch()).rejects.toMatchObject(lost);
    await expect(follower.open({ seed: "7" })).rejects.toMatchObject(lost);

    const back = await serve({ data, listen: lead.address });
    await follower.set(limit(4));
    expect((await lane.reset()).epoch).toBe(2);
    await until(async () => expect(await back.followers()).toMatchObject([{ episodes: "1" }]));
  });

  test("a follower finds it again unasked, even one that has lost its store", async () => {
    const { lead, follower } = await pair({}, { beatMs: 500 });
    await lead.set(limit(3));
    const lane = await follower.lane();
    await lead.close();
    const back = await serve({ listen: lead.address, beatMs: 500 });
    await back.open();
    await until(async () => expect((await lane.reset()).epoch).toBe(0));
  });

  test("by going silent, a call that waits on it fails", async () => {
    const lead = await serve({ beatMs: 100 });
    await lead.open();
    const sockets = [];
    const wire = createServer((near) => {
      const far = connect(Number(lead.address.split(":")[1]), "127.0.0.1");
      sockets.push(...[near, far].map((socket) => socket.on("error", () => {})));
      if (sockets.length === 2) near.pipe(far).pipe(near);
    }).listen(0, "127.0.0.1");
    onTestFinished(() => {
      wire.close();
      for (const socket of sockets) socket.destroy();
    });
    await once(wire, "listening");
    const follower = await serve({ follow: `127.0.0.1:${wire.address().port}`, beatMs: 100 });
    for (const socket of sockets) socket.unpipe();
    await expect(follower.set()).rejects.toMatchObject(
      refusal("unavailable", "stopped responding"),
    );
    await until(async () => expect(await lead.followers()).toEqual([]));
  });

  test("for long, a follower keeps only its latest episodes", () => {
    const outbox = new Outbox();
    const ended = (seed) => ({ plan: { set: { hash: "h" }, seed }, fault: { cause: "" } });
    for (let seed = 0; seed < MAX_HELD + 5; seed++) outbox.add("c", "e", [ended(seed)]);
    const { batches, dropped } = outbox.take();
    expect([dropped, batches[0].episodes[0].seed]).toEqual([5, "5"]);
    expect(outbox.take()).toEqual({ batches: [], dropped: 0 });
  });
});

describe("a follower", () => {
  test("loads only what its own operator allowed", async () => {
    const { follower } = await pair({}, { allowed: [] });
    await expect(follower.lane()).rejects.toMatchObject(refusal("not_allowed", "--env"));
  });

  test("keeps open streams on the last epoch that it could load, and says so", async () => {
    const copy = join(folderWith({}), "slope.mjs");
    copyFileSync(SLOPE.slice("js:".length), copy);
    const alias = `js:${copy}`;
    const { lead, follower } = await pair({ allowed: [SLOPE, alias] });
    const lane = await follower.lane();
    await lead.set({ chain: { then: [{ env: alias }] } });
    expect((await lane.reset()).epoch).toBe(0);
    await expect(follower.lane()).rejects.toMatchObject(refusal("not_allowed", "epoch 1"));
    expect((await follower.followers())[0].problems).toEqual([expect.stringContaining(alias)]);
    await lead.set();
    expect([(await lane.reset()).epoch, (await lead.followers())[0].problems]).toEqual([2, []]);
  });

  test("needs the lead's token", async () => {
    const lead = await serve({ token: "right" });
    for (const token of [undefined, "wrong"]) {
      await expect(serve({ follow: lead.address, token })).rejects.toMatchObject(
        refusal("unauthenticated", `Cannot follow ${lead.address}`),
      );
    }
    const follower = await serve({ follow: lead.address, token: "right" });
    expect((await follower.open()).epoch.number).toBe(0);
    expect(await lead.followers()).toMatchObject([{ address: follower.address }]);
  });

  test("cannot follow a follower, or what is no address", async () => {
    const { lead, follower } = await pair();
    await expect(serve({ follow: follower.address })).rejects.toMatchObject(
      refusal("invalid_argument", `Follow its lead, ${lead.address}`),
    );
    await expect(serve({ follow: "127.0.0.1:99999" })).rejects.toThrow("give HOST:PORT");
  });

  test("of another release is told which side to upgrade", async () => {
    const { channel } = await serve();
    const join = (version) =>
      talk(channel.converse("ClusterService.Follow")).ask({ hello: { version } });
    await expect(join("0.0.9")).rejects.toThrow("Upgrade the follower");
    await expect(join("10.0.0")).rejects.toThrow("Upgrade the lead");
  });
});
