import { expect, test } from "vitest";
import { VERSION } from "../../src/wire/definitions.js";
import { serve, until } from "./support.js";

const reports = new Map();

/** What a server with no followers reports. */
async function reportAlone(maxSteps = 20_000) {
  if (!reports.has(maxSteps)) {
    const alone = await serve();
    await alone.open();
    reports.set(maxSteps, await alone.endEpoch({ maxSteps }));
  }
  return reports.get(maxSteps);
}

/** Joins as a follower that answers everything, except that `onShare` handles its rollouts. */
async function joinWith(lead, onShare) {
  const before = (await lead.followers()).length;
  const stream = lead.channel.converse("ClusterService.Follow");
  const heard = { shares: 0, ends: 0 };
  stream.on("error", () => {});
  stream.on("data", ({ id, share, roundEnded }) => {
    if (share) heard.shares++;
    if (roundEnded) heard.ends++;
    const answer = share ? onShare(share, stream) : {};
    if (id && answer) stream.write({ answer: { id, ...answer } });
  });
  stream.write({ hello: { version: VERSION } });
  await until(async () => expect(await lead.followers()).toHaveLength(before + 1));
  return heard;
}

test.each([20_000, 2000])(
  "followers share a round of %i steps, and change nothing in its report",
  async (maxSteps) => {
    const lead = await serve();
    await Promise.all([1, 2].map(() => serve({ follow: lead.address })));
    await lead.open();
    const report = await lead.endEpoch({ maxSteps });
    expect(report).toEqual(await reportAlone(maxSteps));
    const reasons = report.rejected.map(({ reason }) => reason).join();
    expect(reasons.includes("the step budget ran out")).toBe(maxSteps === 2000);
    const played = (await lead.followers()).map(({ rollouts }) => Number(rollouts));
    expect(Math.max(...played)).toBeGreaterThan(0);
  },
);

const fault = { ending: { steps: 1, fault: { code: "fault", message: "Shutting down." } } };

test.each([
  ["is lost", (_, stream) => stream.cancel()],
  ["never finishes", () => undefined],
  ["faults", ({ jobs }) => ({ rollouts: jobs.map(() => fault) })],
])("the jobs of a follower that %s are played on the lead", async (what, onShare) => {
  const lead = await serve({ beatMs: what === "never finishes" ? 100 : undefined });
  await lead.open();
  const heard = await joinWith(lead, onShare);
  expect(await lead.endEpoch()).toEqual(await reportAlone());
  expect(heard.shares).toBeGreaterThan(0);
});

test("a follower that may not load the environment takes no part, and the lead says why", async () => {
  const lead = await serve();
  await serve({ follow: lead.address, allowed: [] });
  await lead.open();
  expect(await lead.endEpoch()).toEqual(await reportAlone());
  expect(await lead.followers()).toMatchObject([
    { rollouts: "0", problems: [expect.stringContaining("does not serve")] },
  ]);
});

test("cancelling a round through a follower ends the other followers' shares", async () => {
  const lead = await serve();
  await lead.open();
  const follower = await serve({ follow: lead.address });
  const heard = await joinWith(lead, () => undefined);
  const round = follower.channel.converse("CurriculumService.EndEpoch").on("error", () => {});
  round.write({ start: { curriculum: "c", policy: { random: true } } });
  await until(() => expect(heard.shares).toBe(1));
  round.cancel();
  await until(() => expect(heard.ends).toBe(1));
  expect((await lead.call("CurriculumService.GetEpoch")).epoch.number).toBe(0);
});
