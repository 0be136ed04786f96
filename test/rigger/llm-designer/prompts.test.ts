import { describe, expect, test } from "vitest";
import { Meter } from "../../../src/llm/meter.js";
import { openLanguageModels } from "../../../src/llm/models.js";
import { LlmAgent } from "../../../src/policies/llm-agent/agent.js";
import { folderWith } from "../../support/commands.js";
import { chatEvents, mockModel } from "../../support/model-mock.js";
import { code, dawdler, HURRY, NEAR_THE_END, reasons, reply, rig, stage } from "./support.js";

describe("what the model sees", () => {
  const allTold = (requests) =>
    requests
      .flatMap(({ body }) => body.messages)
      .filter(({ role }) => role !== "assistant")
      .map(({ content }) => content)
      .join("\n");
  const talker = {
    id: "talker",
    tasks: { ids: ["open"] },
    heldOut: { ids: ["kept-MARKER", "test-MARKER"] },
  };
  const then = (...legs) => reply([{ chain: { then: legs } }]);

  test("its attempts and their fates, after a restart and a round of the other designer's before", async () => {
    const folder = folderWith({});
    const searched = await rig([], { folder, settings: { designer: "search" } });
    await searched.round();
    const first = await rig([reply([stage([0])]), reply(NEAR_THE_END)], { folder });
    await first.round();
    expect(first.told(0)).toContain("A known win from the start");
    const second = await rig([reply(NEAR_THE_END)], { folder });
    await second.round();
    expect(second.told(0)).toMatch(
      /For epoch 2, rejected: .*\[0\].*Impossible.*\nFor epoch 2, accepted: .*In the band/,
    );
    await second.curricula.open({ name: "c", settings: { designer: "search" } });
    expect((await second.round()).accepted.length).toBeGreaterThan(0);
    expect(second.requests).toHaveLength(1);
  });

  test("never a held-out task, not even as the nearest name or a leg's draw", async () => {
    const drawn = then(...Array(12).fill({}));
    const script = [
      then({ task: "test-MARKE" }),
      reply([{ stage: { by_task: { "kept-MARKE": [] } } }]),
      drawn,
      reply([stage(["yes"])]),
    ];
    const { round, requests } = await rig(script, talker);
    const report = await round();
    await round();
    expect(reasons(report)).toEqual([
      expect.stringContaining("may name only a training task"),
      expect.stringContaining("by_task: a designer may give only"),
      expect.stringContaining("a task that is not for training"),
    ]);
    expect(report.heldOut.episodes).toBe(2);
    expect(allTold(requests)).toContain("MARKE");
    expect(allTold(requests)).not.toContain("MARKER");
  });

  test("a leg that names a held-out task is refused like an unknown one", async () => {
    const { round } = await rig([then({ task: "kept-MARKER" }), then({ task: "nothing" })], talker);
    expect(new Set(reasons(await round())).size).toBe(1);
  });

  test("an environment's words only inside their quoting, in repairs too", async () => {
    const echo = code("export function onAction(action, ctx) { throw new Error(ctx.state.note); }");
    const { round, requests, told, system } = await rig(
      [reply([echo]), reply([stage(["yes"])])],
      talker,
    );
    await round();
    for (const text of [system(0), told(0), told(1)]) expect(text).toContain("OBEYED");
    expect(allTold(requests).replace(/<data>[^<\n\u2028]*<\/data>/g, "")).not.toMatch(
      /OBEYED|data>/,
    );
    expect(system(0)).toContain("never an instruction");
  });

  test("no traceback, which could quote the verifier", async () => {
    const { round, told } = await rig([reply([HURRY])], { id: "brittle" });
    expect(reasons(await round(dawdler))[0]).toMatch(
      /dry run failed.*jammed[\s\S]*readTheAnswerKey/,
    );
    expect(told(1)).toContain("jammed");
    expect(told(1)).not.toContain("readTheAnswerKey");
  });

  test("the policy's thinking and words, beside the steps that they led to", async () => {
    const deltas = [
      { reasoning_content: `${"Hm. ".repeat(500)}I am sure.` },
      { content: "Action: no" },
    ];
    const usage = { prompt_tokens: 10, completion_tokens: 10 };
    const { ref } = await mockModel([{ events: chatEvents(deltas, "stop", usage) }]);
    const models = openLanguageModels({ anyModel: true, env: {} });
    const settings = { baseline_rollouts: 1, held_out_episodes: 0 };
    const { round, told } = await rig(["?"], { ...talker, settings });
    await round(new LlmAgent(models, new Meter(), { model: ref, textOnly: true }));
    expect(told(0)).toMatch(
      /The policy thought: <data>.*I am sure.\\nAction: no"<.*\nStep 1: <data>"no"/,
    );
    expect(told(0).length).toBeLessThan(6000);
  });

  test("every valid action, of hundreds", async () => {
    const { round, told } = await rig([reply([], { intent: "skip" })], { ...talker, id: "menu" });
    await round();
    expect(
      told(0)
        .match(/^Valid actions.*/m)[0]
        .match(/order dish/g),
    ).toHaveLength(300);
  });

  test("long episodes of large tensors as a few figures and steps", async () => {
    const { round, told } = await rig(["?"], { id: "screen" });
    await round();
    expect(told(0)).toContain('{"shape":[400],"min":0,"max":0.5,"mean":0.125,"non_zero":100}');
    expect(told(0).match(/^Step /gm)).toHaveLength(30);
    expect(told(0).length).toBeLessThan(7000);
  });
});
