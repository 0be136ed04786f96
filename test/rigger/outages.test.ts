import { expect, test } from "vitest";
import { Outage } from "../../src/core/errors.js";
import { rollOut } from "../../src/lanes/play-policy.js";
import { randomPolicy } from "../../src/policies/random.js";
import { endEpoch } from "../../src/rigger/rigger.js";
import { Gates, openCurricula, sourceWith } from "../support/rig.js";

const open = () =>
  openCurricula({ source: sourceWith({ gates: Gates }) }).open({
    name: "gates",
    ref: { id: "gates" },
    seed: 0n,
    settings: { tasks_per_round: 2, held_out_episodes: 4 },
  });

/** Random play whose provider goes down for good once `isDown` says so. */
const playingUntil = (isDown) => ({
  act: (query) => (isDown() ? Promise.reject(new Outage("HTTP 503.")) : randomPolicy.act(query)),
});

test("an outage in validation leaves candidates undecided, and the held-out tasks unscored", async () => {
  let isDown = false;
  const report = await endEpoch(await open(), {
    policy: playingUntil(() => isDown),
    maxSteps: 50_000,
    rollOut: (...args) => {
      isDown = true;
      return rollOut(...args);
    },
  });
  expect(report.accepted).toEqual([]);
  expect(report.rejected.length).toBeGreaterThan(0);
  for (const candidate of report.rejected) {
    expect(candidate.reason).toMatch(/^Undecided.*HTTP 503/);
    expect(candidate.successRate).toBeUndefined();
  }
  expect(report.heldOut).toBeUndefined();
  expect(report.diagnosis.summary).toMatch(/undecided.*no held-out score/s);
});

test("an outage while observing fails the round, and the epoch stays", async () => {
  const curriculum = await open();
  const round = endEpoch(curriculum, { policy: playingUntil(() => true) });
  await expect(round).rejects.toMatchObject({ code: "unavailable" });
  expect(curriculum.epoch.number).toBe(0);
});

test("the trainer's faulted episodes steer a round as losses, and its outages not at all", async () => {
  const { journal, base } = await open();
  const faulted = (kind) => ({ plan: { seed: 1n, set: base }, steps: 1, fault: { kind } });
  journal.record([faulted("error"), faulted("crash"), faulted("outage")]);
  expect(journal.read().entries.map(({ won }) => won)).toEqual([false, false]);
});
