import { describe, expect, onTestFinished, test } from "vitest";
import { connect } from "../../../dist/client/index.js";
import { DEFAULT_LIMITS } from "../../../src/core/input/limits.js";
import { solveGame24 } from "../../support/game24-solver.js";
import { failure, serve, tokenOf } from "../support.js";

async function clientOf(server) {
  const rig = await connect(server.address, { token: tokenOf("evaluator") });
  onTestFinished(() => rig.close());
  return rig;
}

/** It asks for all its moves at once, which must then be played in order. */
const solve = (episode) =>
  Promise.all(solveGame24(episode.observation.data.numbers).map((move) => episode.step(move)));

const tasks = ["1-2-3-4", "3-3-8-8", "1-1-3-8"];

describe("the TypeScript client", () => {
  test("tells a win from an episode that was left, and from one that threw", async () => {
    const rig = await clientOf(await serve());
    const play = async (episode) => {
      const { task } = episode.latest.facts;
      if (task === tasks[0]) throw new Error("No key.");
      if (task === tasks[1]) return;
      expect(episode.tools.map(({ name }) => name)).toContain("combine");
      await solve(episode);
      expect(episode).toMatchObject({ ended: true, latest: { facts: { success: true } } });
      await expect(episode.step("undo")).rejects.toMatchObject({ code: "needs_reset" });
    };
    expect(await rig.evaluate("game24", { play }, { tasks: { ids: tasks } })).toMatchObject({
      episodes: 3,
      successes: 1,
      faultCauses: ["The agent threw: No key."],
    });
  });

  test("throws what the first episode threw, if all of the first ones did", async () => {
    const rig = await clientOf(await serve());
    const play = ({ latest }) => Promise.reject(new RangeError(latest.facts.task));
    await expect(rig.evaluate("game24", { play }, { tasks: { ids: tasks } })).rejects.toEqual(
      new RangeError(tasks[0]),
    );
  });

  test("aborts its episodes when the call is cancelled", async () => {
    const rig = await clientOf(await serve());
    const cancel = new AbortController();
    const started = [];
    const play = (episode) => {
      started.push(episode);
      cancel.abort();
      return new Promise(() => {});
    };
    const call = rig.evaluate("game24", { play }, { signal: cancel.signal });
    expect(await failure(call)).toMatch(/^cancelled/);
    const [first] = started;
    expect(first.signal.aborted).toBe(true);
    expect(await failure(first.step("undo"))).toMatch(/^cancelled/);
  });

  test("plays a round through a follower", async () => {
    const lead = await serve();
    await (await clientOf(lead)).curriculum("cards", { env: "game24" });
    const follower = await clientOf(await serve({ follow: lead.address }));
    const curriculum = await follower.curriculum("cards");
    const report = await curriculum.endEpoch({ play: solve }, { maxSteps: 200 });
    expect(report.heldOut).toMatchObject({ successRate: 1, faults: 0 });
  });
});

describe("a client of one's own", () => {
  const start = async (concurrency, options = {}) => {
    const call = (await serve(options)).as("evaluator").open("/Evaluate");
    const policy = { episodes: { concurrency } };
    const first = call.ask({ start: { environment: { id: "cartpole" }, policy } });
    return { call, first };
  };

  test("may not ask for no episodes, or for more than the server's lanes", async () => {
    expect(await failure((await start(0)).first)).toMatch(/^invalid_argument.*from 1 to 1,024/);
    const { first } = await start(9, { limits: { ...DEFAULT_LIMITS, lanes: 8 } });
    expect(await failure(first)).toMatch(/^invalid_argument.*limits\.lanes/);
  });

  test("gets another try after a misfit, and an error for an unknown episode", async () => {
    const { call, first } = await start(1);
    expect((await first).query.episode.id).toBe(1);
    const { query } = await call.ask({ answer: { episode: 1, actions: { columns: [] } } });
    expect(query.episode.refusal.code).toBe("invalid_action");
    call.stream.write({ answer: { episode: 5 } });
    expect(await failure(call.next().then(call.next))).toMatch(/episode 5, which has not started/);
  });

  test.each([
    ["names no episode", { answer: {} }],
    ["is a second start", { start: {} }],
  ])("gets an error for a message that %s", async (_, message) => {
    const { call, first } = await start(1);
    await first;
    call.stream.write(message);
    expect(await failure(call.next().then(call.next))).toMatch(/^invalid_argument.*`episode`/);
  });
});
