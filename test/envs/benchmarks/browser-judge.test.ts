// The server's half of WebArena's judging. The browser suite runs the worker's half.
import { expect, onTestFinished, test } from "vitest";
import { batchOf } from "../../../src/core/batch.js";
import { Frame } from "../../../src/core/frame.js";
import { browserProvider } from "../../../src/envs/benchmarks/browser.js";
import { Catalog } from "../../../src/envs/catalog.js";
import { lift } from "../../../src/envs/single/lift.js";
import { openLanguageModels } from "../../../src/llm/models.js";
import { mockModel } from "../../support/model-mock.js";

const WORDS = { yes: "correct", no: ["incorrect", "partially correct"] };

/** As the worker does, it scores every answer 0 and leaves two questions for the judge. */
const build = () => ({
  reset: () => ({ observation: "How long does it take?" }),
  step(answer) {
    const ask = (reference) => ({ system: "Grade.", text: `${reference}: ${answer}`, ...WORDS });
    const info = { raw_reward: 0, for_judge: [ask("2min"), ask("16min")] };
    return { observation: "Sent.", terminated: true, info };
  },
  verify: () => false,
});
const worker = (ref, lanes) => lift({ name: ref.id, build }, lanes);

async function open(script) {
  const { ref, requests } = await mockModel(script);
  const provider = browserProvider(worker, openLanguageModels({ anyModel: true, env: {} }));
  const kwargs = JSON.stringify({ judge: ref.model, judge_url: ref.url });
  const environment = await provider({ id: "browser:webarena", kwargs }, 1);
  const { actionSpace, observationSpace } = environment.description;
  const answer = async (text) => {
    const frame = new Frame(observationSpace, 1);
    await environment.reset([0], [{}], frame);
    await environment.step([0], batchOf(actionSpace, [text]), frame);
    expect(frame.infos).toEqual(['{"raw_reward":0}']);
    const [{ success }] = await environment.verify([0], frame);
    return { reward: frame.rewards[0], success, fault: frame.faults[0] };
  };
  return { answer, requests };
}

test("an answer wins if the judge passes it for each reference, and a replay asks no more", async () => {
  const { answer, requests } = await open(["Correct.", "Correct.", "Correct.", "Incorrect."]);
  expect(await answer("both")).toEqual({ reward: 1, success: true });
  expect(await answer("one")).toEqual({ reward: 0, success: false });
  expect(await answer("both")).toEqual({ reward: 1, success: true });
  expect(requests).toHaveLength(4);
});

test.each([
  ["is down", { status: 503, headers: { "retry-after": "0" } }, "outage"],
  ["gives no verdict", "It takes 16min.", "error"],
])("a judge that %s faults the episode, and is not quoted", async (_, reply, kind) => {
  const { reward, success, fault } = await (await open([reply])).answer("both");
  expect([reward, success, fault.kind]).toEqual([0, false, kind]);
  expect(fault.cause).toContain("the judge openai/mock");
  expect(fault.cause).not.toContain("16min");
});

test("on a shared server, the list of models decides which judge a client may name", async () => {
  const catalog = new Catalog({ allowed: ["browser:webarena"] });
  onTestFinished(() => catalog.close());
  const describe = (kwargs) =>
    catalog.describe({ id: "browser:webarena", kwargs: JSON.stringify(kwargs) });
  await expect(describe({ judge: "openai/mock" })).rejects.toThrow(/models/);
  await expect(describe({ allow_sites: ["http://localhost:1"] })).rejects.toThrow("env_kwargs");
});
