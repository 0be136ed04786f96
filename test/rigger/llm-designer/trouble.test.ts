import { describe, expect, test } from "vitest";
import { inlineDocument } from "../../../src/core/input/document.js";
import { Meter } from "../../../src/llm/meter.js";
import {
  code,
  dawdler,
  HURRY,
  hook,
  log,
  OUTAGE,
  reasons,
  reply,
  rig,
  stage,
  twoTasks,
  zeros,
} from "./support.js";

describe("repairs", () => {
  const leg = (options) => reply([{ chain: { then: [options] } }]);

  test.each([
    ["prose", "I would rather not.", "holds no JSON object"],
    ["a refusal", { text: "", finish: "content_filter" }, "refused to answer"],
    ["cut-off output", { text: '{"diagnosis": "It', finish: "length" }, "cut off"],
    ["a missing field", '{"diagnosis": "Slow."}', "citations: this option is required"],
    [
      "an invented episode",
      reply([HURRY], { citations: [{ episode: 9, step: 1 }] }),
      "no episode 9",
    ],
    ["an invented step", reply([HURRY], { citations: [{ episode: 1, step: 41 }] }), "no step 41"],
    ["broken YAML", reply("[{stage: "), "wrappers, line 1"],
    ["YAML that holds itself", reply("&a [*a]"), "wrappers"],
    ["no wrappers", reply([]), "at least one wrapper"],
    ["a misspelt hook", reply([hook("max_step", { steps: 3 })]), "Did you mean"],
    ["a witness outside the space", reply([HURRY], { witness: "[7]" }), "witness[0]: this is not"],
    ["Python", reply([code("def onAction(action, ctx):\n  return action")]), "Python"],
    [
      "a leg that loads a module",
      leg({ env: "py:envs:Corridor" }),
      "this environment or a built-in",
    ],
    [
      "a leg with its own verdict",
      leg({ success: "truncated" }),
      "success: a designer may give only",
    ],
    ["a leg with arguments", leg({ env_kwargs: { a: 1 } }), "env_kwargs: a designer may give only"],
    [
      "a Stage for another seed",
      reply([{ stage: { actions: [], seed: 1000000 } }]),
      "seed: a designer",
    ],
    ["a Stage that ends the episode", reply([stage(zeros(12))]), "ends the episode"],
    ["code that throws", reply([code("export const onAction = (a) => a.b.c;")]), "dry run failed"],
    ["a trivial lesson", reply([hook("max_steps", { steps: 39 })]), "Trivial"],
    ["an impossible lesson", reply([hook("max_steps", { steps: 12 })]), "Impossible"],
  ])("%s goes back to the model, and into the report", async (_, bad, reason) => {
    const { round, told } = await rig([bad, `Here:\n\`\`\`json\n${reply([HURRY])}\n\`\`\``]);
    const report = await round(dawdler);
    expect(reasons(report)).toEqual([expect.stringContaining(reason)]);
    expect(told(1)).toContain(reason);
    expect(report.accepted).toMatchObject([{ wrappers: [HURRY] }]);
  });

  test("a rejection shows a lost episode, and the step at which the witness went wrong", async () => {
    const lesson = [hook("limit_uses", { actions: [0], uses: 5 })];
    const script = [
      reply(lesson, { witness: `[${zeros(12)}]` }),
      reply([hook("max_steps", { steps: 12 })], { witness: `[${zeros(12)}]` }),
      reply([hook("max_steps", { steps: 39 })], { witness: "[0, 0]" }),
      reply([HURRY]),
    ];
    const { round, told } = await rig(script);
    await round(dawdler, { maxSteps: 16_000 });
    expect(told(1)).toContain("episodes under it: ran out of steps, after 40 steps");
    expect(told(1)).toMatch(
      /Your witness[\s\S]*Step 6: <data>0<\/data>, blocked[\s\S]*step 6 was the first/,
    );
    expect(told(2)).toContain("episodes under it: ran out of steps, after 12 steps");
    expect(told(2)).not.toContain("Your witness");
    expect(told(3)).toMatch(
      /episodes under it: won[\s\S]*Your witness under it: not over, after 2 steps/,
    );
  });

  test("a task gets four calls, and then the next has its turn", async () => {
    const { round, requests } = await rig([reply([hook("max_steps", { steps: 39 })])], twoTasks);
    expect((await round(dawdler)).rejected.map(({ seed }) => seed).sort()).toEqual([
      0, 0, 0, 0, 1, 1, 1, 1,
    ]);
    expect(requests).toHaveLength(8);
  });

  test("four unusable replies end the round, with the old lessons and no search", async () => {
    const { round, requests, curriculum } = await rig(["Hello!"], twoTasks);
    await curriculum.set([{ wrappers: inlineDocument([HURRY], "w") }]);
    const { accepted, rejected, diagnosis } = await round(dawdler);
    expect([requests.length, accepted.length, rejected.length]).toEqual([4, 0, 4]);
    expect(diagnosis.summary).toContain("4 calls in a row to openai/mock gave nothing usable");
    expect(curriculum.epoch.lessons.map(({ set }) => set.data)).toEqual([[HURRY]]);
  });
});

describe("trouble and budgets", () => {
  test("a missing key is reported before any rollout", async () => {
    const { round, requests } = await rig([], { llm: { model: "anthropic/mock" } });
    log.resets = 0;
    await expect(round()).rejects.toThrow("ANTHROPIC_API_KEY");
    expect([log.resets, requests.length]).toEqual([0, 0]);
  });

  test("a URL that could hold a key is never stored or repeated", async () => {
    for (const url of ["http://me:hunter2@127.0.0.1:9/v1", "http://127.0.0.1:9/v1?key=hunter2"]) {
      const error = await rig([], { llm: { url } }).catch((thrown) => thrown);
      expect(error.message).toMatch(/^url: .*no password/);
      expect(error.message).not.toContain("hunter2");
    }
  });

  test("an outage with nothing accepted is an error, and the old epoch stays", async () => {
    const { round, curriculum } = await rig([OUTAGE]);
    await expect(round()).rejects.toMatchObject({ code: "unavailable" });
    expect(curriculum.epoch.number).toBe(0);
  });

  test("an outage after a lesson ends the round with that lesson", async () => {
    const { round } = await rig([reply([HURRY]), OUTAGE], twoTasks);
    const { accepted, diagnosis } = await round(dawdler);
    expect(accepted).toHaveLength(1);
    expect(diagnosis.summary).toMatch(/stopped early: .*503/);
  });

  test("a spent token cap stops the round with what was accepted", async () => {
    const message = { role: "assistant", content: reply([HURRY]) };
    const choices = [{ index: 0, message, finish_reason: "stop" }];
    const usage = { prompt_tokens: 15_000, completion_tokens: 500 };
    const { round, requests } = await rig([{ body: { choices, usage } }], twoTasks);
    const report = await round(dawdler, { meter: new Meter({ tokens: 25_000 }) });
    expect([requests.length, report.accepted.length, report.usage.inputTokens]).toEqual([
      1, 1, 15_000,
    ]);
    expect(report.diagnosis.summary).toContain("The cap of 25,000 tokens is spent");
  });

  test.each([30, 400, 1000, 2500])(
    "a budget of %i steps is kept, and every step is counted",
    async (maxSteps) => {
      const traced = [HURRY, code("export const onAction = (action) => action;"), stage([])];
      const { round, requests } = await rig([reply(traced)], { tasks: { seeds: [[0n, 15n]] } });
      log.steps = 0;
      const { cost, diagnosis, accepted } = await round(dawdler, { maxSteps });
      expect(cost.observe + cost.search + cost.validate + cost.heldOut).toBe(log.steps);
      expect(log.steps).toBeLessThanOrEqual(maxSteps);
      expect(diagnosis.summary).toContain("step budget");
      expect(requests.length).toBeLessThanOrEqual(accepted.length + 1);
      if (maxSteps === 2500) expect(accepted.length).toBeGreaterThan(0);
    },
  );

  test("cancelling during a call leaves the old epoch", async () => {
    const controller = new AbortController();
    const { round, curriculum } = await rig(() => {
      controller.abort();
      return { hang: true };
    });
    await expect(round(dawdler, { signal: controller.signal })).rejects.toMatchObject({
      code: "cancelled",
    });
    expect(curriculum.epoch.number).toBe(0);
  });

  test("episodes that do not replay are not shown", async () => {
    const { round, requests } = await rig([], { id: "drifting" });
    expect((await round()).diagnosis.summary).toContain("did not replay from their seed");
    expect(requests).toEqual([]);
  });
});
