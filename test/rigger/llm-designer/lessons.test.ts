import { describe, expect, test } from "vitest";
import { inlineDocument } from "../../../src/core/input/document.js";
import { Random } from "../../../src/core/random.js";
import { evaluateCurriculum } from "../../../src/curriculum/evaluate.js";
import { solveGame24 } from "../../support/game24-solver.js";
import { policyOf } from "../../support/rig.js";
import {
  code,
  dawdler,
  expectSound,
  HURRY,
  hook,
  log,
  NEAR_THE_END,
  reasons,
  reply,
  rig,
  stage,
  stuck,
  twoTasks,
  zeros,
} from "./support.js";

describe("lessons", () => {
  test("a Stage eases a task that is too hard, and the report has the diagnosis and the tokens", async () => {
    const citations = [{ episode: 2, step: 40 }];
    const { round, curriculum, system, told } = await rig([
      reply(NEAR_THE_END, { witness: "[3, 0]", citations }),
    ]);
    const { accepted, rejected, diagnosis, usage } = await round();
    expect([accepted.length, rejected.length]).toEqual([1, 0]);
    await expectSound(accepted[0]);
    expect(accepted[0]).toMatchObject({ witness: [3, 0], assisted: false });
    expect(accepted[0].wrappers).toMatchObject([
      { stage: { seed: 0, reaches: expect.any(String) } },
    ]);
    expect(curriculum.epoch.lessons[1].set.hash).toBe(accepted[0].wrapperSet);
    expect(usage).toMatchObject({ calls: 1, inputTokens: 100, outputTokens: 10 });

    const [{ action }] = diagnosis.flaws[0].citations;
    expect(told(0).split("## Episode 2")[1].split("##")[0]).toContain(`Step 40: <data>${action}<`);
    expect(diagnosis.summary).toMatch(
      /never succeeds.*"It picks keys at random." \(episode 2, step 40\)/,
    );
    expect(told(0)).toMatch(/too hard: ease it[\s\S]*"keys":\[0,0,0/);
    expect(system(0)).toMatch(/Discrete\(4\)/);
    expect(system(0)).toMatch(/- action_budget: .*budget\*: number.*costs\*: \[\{cost\*/);
  });

  test.each([
    ["a stock hook", [HURRY]],
    [
      "code, in YAML",
      `- contract:
    code: |
      export function onTransition(step, ctx) {
        return { ...step, truncated: ctx.step >= 22 };
      }`,
    ],
    ["a Chain", [{ chain: { then: [{ env: "gates" }], budget: 47 } }]],
  ])("%s hardens a mastered task", async (_, wrappers) => {
    const { round, told } = await rig([reply(wrappers)]);
    const { accepted, diagnosis } = await round(dawdler);
    expect(diagnosis.baseline.successRate).toBe(1);
    expect(told(0)).toMatch(/mastered: harden it[\s\S]*A known win from the start: <data>\[0,0,/);
    await expectSound(accepted[0]);
    expect(accepted[0].assisted).toBe(false);
  });

  test("a lesson on a named task is bound to the seed that its witness wins", async () => {
    const solver = policyOf(({ data }, random) => {
      const draw = random.next();
      return draw < 0.06 ? "done" : draw < 0.3 ? "hmm" : solveGame24(data.numbers)[0];
    });
    const { round, curriculum, system, told } = await rig([reply([{ chain: { then: [{}] } }])], {
      id: "game24",
      tasks: { ids: ["1-2-3-4"] },
    });
    const [lesson] = (await round(solver)).accepted;
    await expectSound(lesson, "game24");
    expect(curriculum.drawTask(curriculum.epoch.lessons[1], new Random(5n))).toEqual({
      id: "1-2-3-4",
      seed: BigInt(lesson.seed),
    });
    const { lessons } = await evaluateCurriculum(curriculum, solver, { episodes: 5 });
    expect(lessons[1].faults).toBe(0);
    expect(system(0)).toContain('Tool: <data>["combine"');
    expect(told(0)).toMatch(/Valid actions at the start: <data>\["combine 1 \+ 2"/);
  });

  test("lessons go around the curriculum's own wrappers", async () => {
    const own = [hook("step_penalty", { penalty: 0.5 })];
    const { round, system } = await rig([reply([HURRY])], { wrappers: inlineDocument(own, "w") });
    expect((await round(dawdler)).accepted[0].wrappers).toEqual([...own, HURRY]);
    expect(system(0)).toContain('"penalty":0.5');
  });

  test("a named weakness and a band replace the default objective", async () => {
    const { round, system } = await rig([reply([HURRY])], {
      llm: { objective: "wastes steps" },
      settings: { band_low: 0.9, band_high: 0.95 },
    });
    expect((await round(dawdler)).accepted).toEqual([]);
    expect(system(0)).toMatch(
      /Red-team this weakness of the policy: "wastes steps"[\s\S]*90% to 95%/,
    );
  });

  test("the model has the user's instructions, and may skip a task", async () => {
    const skip = JSON.stringify({ intent: "skip", diagnosis: "It is played well." });
    const { round, system, requests } = await rig([skip, reply([HURRY])], {
      ...twoTasks,
      llm: { instructions: "Use deadlines only." },
    });
    const { accepted, rejected, diagnosis } = await round(dawdler);
    expect([requests.length, accepted.length, rejected.length]).toEqual([2, 1, 0]);
    expect(system(0)).toMatch(/# The user's instructions\n.*\nUse deadlines only\./);
    expect(diagnosis.summary).toMatch(/skipped 1 task, such as seed \d: "It is played well."/);
    expect(diagnosis.flaws).toHaveLength(1);
  });
});

describe("witnesses", () => {
  test("the user's win is shown to the model, and proves a Stage whose own witness loses", async () => {
    const { round, told } = await rig([reply(NEAR_THE_END, { witness: "[1]" })], {
      witnesses: [{ seed: 0n, actions: zeros(12) }],
    });
    expect((await round(stuck)).rejected[0].witness).toEqual([0]);
    expect(told(0)).toContain(`A known win from the start: <data>[${zeros(12)}]`);
  });

  test("search finds one where nobody knows any, and the model is shown it", async () => {
    const { round, told } = await rig([reply([stage(zeros(6))])]);
    const { accepted, rejected } = await round(stuck);
    expect(accepted).toEqual([]);
    expect(rejected[0]).toMatchObject({ witness: zeros(6), successRate: 0 });
    expect(told(1)).toContain(`These actions won under it: <data>[${zeros(6)}]`);
  });

  test("a lesson that cannot be won is rejected, after a bounded search", async () => {
    const shut = reply([hook("block_actions", { actions: [0] })], { witness: `[${zeros(12)}]` });
    const { round } = await rig([shut, reply([HURRY])]);
    const report = await round(dawdler, { maxSteps: 16_000 });
    expect(reasons(report)).toEqual([expect.stringContaining("the one proposed does not win")]);
    expect(report.rejected[0].witness).toBeUndefined();
    expect(report.cost.search).toBeLessThan(16_000 / 8 + 1200);
    expect(report.accepted).toHaveLength(1);
  });
});

describe("the scratch copy", () => {
  const trying = (witness, wrappers = []) =>
    reply(wrappers, { intent: "try", witness, citations: [] });

  test("shows what actions do, with or without wrappers, and a win there proves a lesson", async () => {
    const script = [trying([0, 0, 0]), trying(zeros(6), [stage(zeros(6))]), reply(NEAR_THE_END)];
    const { round, told } = await rig(script);
    log.steps = 0;
    const { accepted, rejected, cost } = await round();
    expect(told(1)).toMatch(/Your try: not over, after 3 steps[\s\S]*State view now.*"place":3/);
    expect(told(2)).toMatch(/Your try: won, after 6 steps\nFirst observation: <data>6</);
    expect(rejected).toEqual([]);
    expect(accepted).toMatchObject([{ witness: [0] }]);
    expect(cost.observe + cost.search + cost.validate + cost.heldOut).toBe(log.steps);
  });

  test("has four tries a task, each within the budget", async () => {
    const { round, told, requests } = await rig([trying(zeros(900)), trying([0])]);
    const report = await round(dawdler, { maxSteps: 1000 });
    expect(told(1)).toBe(
      "The step budget does not cover those actions. Tries left on this task: 3.",
    );
    expect(requests).toHaveLength(8);
    expect(reasons(report)).toEqual(Array(4).fill(expect.stringContaining("no tries left")));
  });
});

describe("assistance", () => {
  const onAction = (body) => code(`export function onAction(action, ctx) { return ${body}; }`);
  const onObservation = (body) =>
    code(`export function onObservation(seen, ctx) { return ${body}; }`);

  test.each([
    [true, "remaps actions", hook("remap_actions", { pairs: [[1, 0]] })],
    [
      true,
      "rewrites only actions that the witness never takes",
      onAction("action === 1 ? 0 : action"),
    ],
    [true, "shows the next key", onObservation("ctx.state.keys[0] + 1")],
    [false, "only blocks", onAction('action === 1 ? ctx.block("no") : action')],
    [false, "only hides", onObservation("0")],
  ])("assisted is %s for a lesson that %s", async (assisted, _, wrapper) => {
    const { round } = await rig([reply([HURRY, wrapper], { witness: `[${zeros(12)}]` })]);
    expect((await round(dawdler)).accepted).toMatchObject([{ assisted }]);
  });

  test.each([
    [true, hook("add_hint", { text: "Say yes." })],
    [true, onObservation('({ ...seen, text: seen.text + " Say yes." })')],
    [false, onObservation("({ text: seen.text.slice(3, 200), data: null })")],
  ])("assisted is %s for text: case %#", async (assisted, wrapper) => {
    const lesson = [stage(["yes"]), wrapper, hook("max_steps", { steps: 5 })];
    const { round } = await rig([reply(lesson)], { id: "talker", tasks: { ids: ["open"] } });
    expect((await round()).accepted).toMatchObject([{ assisted }]);
  });

  const refusing = (reason) => hook("block_actions", { actions: [1], reason });
  test.each([
    [false, refusing("Key 1 is jammed.")],
    [true, refusing("Press 0.")],
    [true, refusing("The lowest key is the one that opens every gate.")],
    [true, onAction('action === 1 ? ctx.block("Press 0.") : action')],
  ])("assisted is %s for a block's reason: case %#", async (assisted, wrapper) => {
    const { round } = await rig([reply([HURRY, wrapper], { witness: `[${zeros(12)}]` })]);
    expect((await round(dawdler)).accepted).toMatchObject([{ assisted }]);
  });

  test("a lesson that plays itself is rejected, though the policy wins it half the time", async () => {
    const coin = policyOf((_, random) => random.pick([0, 3]));
    const autopilot = [
      hook("remap_actions", {
        pairs: [
          [1, 0],
          [2, 0],
        ],
      }),
      HURRY,
    ];
    const { round } = await rig([reply(autopilot), reply([HURRY])]);
    const report = await round(coin);
    expect(reasons(report)).toEqual([
      expect.stringMatching(/plays itself: a random policy won (19|20) of 20/),
    ]);
    expect(report.accepted).toHaveLength(1);
  });
});
