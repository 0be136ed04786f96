import { expect, onTestFinished, test } from "vitest";
import { connect } from "../../dist/client/index.js";
import { serve, tokenOf } from "../server/support.js";
import { mockModel } from "../support/model-mock.js";

test("the TypeScript client names an agent and a designer, with their settings", async () => {
  const [agent, designer] = [await mockModel(["done"]), await mockModel(["No idea."])];
  const models = [
    { model: "openai/agent", url: agent.url },
    { model: "openai/designer", url: designer.url },
  ];
  const rig = await connect((await serve({ models })).address, { token: tokenOf("evaluator") });
  onTestFinished(() => rig.close());
  const curriculum = await rig.curriculum("c", {
    env: "game24",
    tasksPerRound: 1,
    designer: { llm: { model: "openai/designer", effort: "high", instructions: "Be brief." } },
  });
  const llm = { model: "openai/agent", temperature: 0, maxOutputTokens: 50, textOnly: true };
  await curriculum.endEpoch({ llm }, { maxSteps: 2000 });
  expect(agent.requests[0].body).toMatchObject({ temperature: 0, max_tokens: 50 });
  expect(agent.requests[0].body).not.toHaveProperty("tools");
  expect(designer.requests[0].body).toMatchObject({ reasoning_effort: "high" });
  expect(designer.requests[0].body.messages[0].content).toContain("Be brief.");

  const extra = { llm: { ...llm, extraBody: { n: 9 } } };
  await expect(curriculum.evaluate(extra)).rejects.toThrow(/only the operator.*extra_body/);
});
