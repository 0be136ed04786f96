import { expect, test } from "vitest";
import { generateWorld } from "../../../src/envs/builtin/household/generate.js";
import { solveHousehold } from "../../support/household-solver.js";
import { code, dawdler, HURRY, hook, housekeeper, reasons, reply, rig, stage } from "./support.js";

const inHousehold = (id) => ({
  id: "household",
  tasks: { ids: [id] },
  settings: { baseline_rollouts: 1, held_out_episodes: 0 },
});

test("a lesson that starts after the action that the policy never tries is rejected", async () => {
  const id = "train-put-0";
  const win = solveHousehold(generateWorld(id));
  const split = win.findLastIndex((action) => action.startsWith("open ")) + 1;
  expect(split).toBeGreaterThan(0);
  const claim = { habit: "never_tries", untried: "open" };
  const from = (step) => reply([stage(win.slice(0, step))], { ...claim, witness: win.slice(step) });
  const script = [from(split), reply([HURRY], { habit: "never_tries" }), from(split - 1)];
  const { round } = await rig([...script, reply([], { intent: "skip" })], inHousehold(id));
  const { rejected, accepted } = await round(housekeeper("neverOpens"));
  expect(rejected[0].reason).toContain('It starts after the flaw: its Stage takes "open"');
  expect(rejected[1].reason).toContain("untried: name the action");
  expect([...rejected.slice(2), ...accepted]).toMatchObject([{ rollouts: 20 }]);
});

test("a lesson in the band is accepted only for the habit that its losses show", async () => {
  const slip = [hook("transient_failure", { probability: 0.5, tools: ["put"] })];
  const script = ["repeats_failures", "stops_early"].map((habit) => reply(slip, { habit }));
  const { round } = await rig(script, {
    ...inHousehold("train-put-0"),
    tasks: { filter: { task_type: "put", split: "train" } },
    settings: { tasks_per_round: 1, baseline_rollouts: 1 },
  });
  const report = await round(housekeeper("stopsUnchecked"));
  expect(reasons(report)).toEqual([
    expect.stringMatching(/repeats_failures shows in 0 of the \d+/),
  ]);
  expect(report.accepted).toHaveLength(1);
});

test("a lottery is rejected, and chance that the policy can recover from is not", async () => {
  const lottery = code(`export function onTransition(step, ctx) {
    return { ...step, truncated: ctx.step === 3 && ctx.random() >= 0.5 };
  }`);
  const slips = hook("transient_failure", { probability: 0.4 });
  const { round } = await rig([reply([lottery]), reply([slips])]);
  const report = await round(dawdler);
  expect(reasons(report)).toEqual([
    expect.stringMatching(/It is a lottery: chance ended \d+ of 20/),
  ]);
  expect(report.accepted).toMatchObject([{ wrappers: [slips] }]);
});
