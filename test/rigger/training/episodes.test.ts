import { describe, expect, test } from "vitest";
import { TrainingJournal } from "../../../src/curriculum/journal.js";
import { planFor } from "../../../src/lanes/episode.js";
import { Gates, policyOf, sourceWith } from "../../support/rig.js";
import { actionsLeft, ended, open, play, round, steps, train } from "./support.js";

describe("the trainer's own episodes", () => {
  async function secondRound(rates, settings) {
    const curriculum = await open(settings);
    const first = await round(curriculum);
    if (rates) train(curriculum, rates);
    return { curriculum, first, second: await round(curriculum) };
  }

  test("keep the lessons that they show in the band, with no rollouts", async () => {
    const { first, second } = await secondRound({ lessons: 0.5, fresh: 0 });
    expect(second.accepted).toHaveLength(first.accepted.length);
    for (const candidate of second.accepted) {
      const { wrappers, witness } = first.accepted.find(({ seed }) => seed === candidate.seed);
      expect(candidate).toMatchObject({ witness, successRate: 0.5, rollouts: 20, kept: true });
      expect(candidate.wrappers[0]).toEqual(wrappers[0]);
    }
    expect(steps(second)).toBeLessThan(steps((await secondRound()).second) / 2);
  });

  test("do not stand in for rollouts under five-and-five", async () => {
    const { second } = await secondRound({ lessons: 0.5, fresh: 0 }, { protocol: "five_and_five" });
    expect(
      new Set([...second.accepted, ...second.rejected].map(({ rollouts }) => rollouts)),
    ).toEqual(new Set([5]));
    expect(second.onTrial).toEqual([]);
  });

  test("put no Stage on trial once the environment has stopped replaying", async () => {
    const clock = { time: 0, runs: false };
    class Drifting extends Gates {
      observationSpace = { kind: "discrete", n: 2 ** 30 };
      reset() {
        if (clock.runs) clock.time += 13;
        this.offset = clock.time;
        return super.reset({ random: { below: () => 0 } });
      }
      step(action) {
        const result = super.step(action);
        return { ...result, observation: result.observation + this.offset };
      }
    }
    const curriculum = await open({}, "drifting", sourceWith({ drifting: Drifting }));
    expect((await round(curriculum)).accepted).not.toEqual([]);
    train(curriculum, { lessons: 1, fresh: 0 });
    clock.runs = true;
    const { onTrial, diagnosis } = await round(curriculum);
    expect(onTrial).toEqual([]);
    expect(diagnosis.summary).toContain("does not replay from its seed");
  });

  test("move the starts back as the policy learns, with witnesses, deadlines and no policy", async () => {
    const curriculum = await open();
    const skilledFrom = (gate) =>
      policyOf((place, random) => (place >= gate ? 0 : random.below(4)));
    await round(curriculum);
    const reports = [];
    for (const gate of [11, 9, 7, 5, 5]) {
      await play(curriculum, skilledFrom(gate), 3000);
      reports.push(await round(curriculum, { policy: undefined }));
    }
    const last = reports.at(-1);
    expect(actionsLeft(last)).toBeGreaterThan(actionsLeft(reports[0]) + 4);
    expect(last.cost.observe).toBe(0);
    const lessons = [...last.accepted, ...last.onTrial];
    expect(curriculum.epoch.lessons.slice(1).map(({ set, weight }) => [set.data, weight])).toEqual(
      lessons.map(({ wrappers, weight }) => [wrappers, weight]),
    );
    for (const { seed, witness, wrappers } of lessons) {
      expect(wrappers[0].stage).toMatchObject({ seed, reaches: expect.any(String) });
      expect([...wrappers[0].stage.actions, ...witness]).toEqual(Array(12).fill(0));
      expect(wrappers.at(-1).contract.steps).toBeGreaterThan(witness.length);
    }
  });

  test("are needed for a round with no policy", async () => {
    await expect(round(await open(), { policy: undefined })).rejects.toThrow(/needs a policy/);
  });

  test("give short lessons more of the episodes, so that long plain ones do not take the steps", async () => {
    const plainShare = async (plainSteps) =>
      (await secondRound({ lessons: 0.5, fresh: 0, plainSteps })).second.mix.plainShare;
    expect(await plainShare(1000)).toBeLessThan((await plainShare(10)) / 20);
  });

  test("count once, but survive a round that fails", async () => {
    const curriculum = await open();
    await round(curriculum);
    train(curriculum, { lessons: 0.5, fresh: 0 });
    await expect(round(curriculum, { policy: policyOf(() => 9) })).rejects.toThrow();
    expect((await round(curriculum)).mix.trainingEpisodes).toBeGreaterThan(100);
    expect((await round(curriculum)).mix.trainingEpisodes).toBe(0);
  });

  test("leave out outages, and those that end during a round wait for the next", async () => {
    const [journal, plan] = [new TrainingJournal(), planFor({ seed: 1n }, (await open()).base)];
    journal.record([
      ended(plan, true),
      { plan, fault: { code: "fault", cause: "crash", kind: "outage" } },
    ]);
    const { entries, forget } = journal.read();
    journal.record([ended(plan, false)]);
    forget();
    expect([entries, journal.read().entries].map((each) => each.map(({ won }) => won))).toEqual([
      [true],
      [false],
    ]);
  });
});

test("a baseline is scored on lessons that are kept or on trial too", async () => {
  const baseline = policyOf(() => 0);
  for (const [lessons, list] of [
    [0.5, "accepted"],
    [1, "onTrial"],
  ]) {
    const curriculum = await open({ tasks_per_round: 2 });
    await round(curriculum);
    train(curriculum, { lessons, fresh: 0, plainSteps: 1 });
    const report = await round(curriculum, { baseline });
    expect(new Set(report[list].map((each) => each.baselineSuccessRate))).toEqual(new Set([1]));
  }
});
