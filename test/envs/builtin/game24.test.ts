import { describe, expect, test } from "vitest";
import { contentHash } from "../../../src/core/json.js";
import { Random } from "../../../src/core/random.js";
import { Game24 } from "../../../src/envs/builtin/game24/game24.js";
import { Lanes } from "../../../src/lanes/lanes.js";
import { catalog, drive } from "../../support/drive.js";
import { solveGame24 } from "../../support/game24-solver.js";
import { playAll, randomWinRate } from "../support.js";

async function dealt(task, options = {}) {
  const game = await drive("game24", options);
  await game.reset([0], { options: { task } });
  return game;
}

const combine = (left, operator, right) => ({
  name: "combine",
  arguments: { left, operator, right },
});

describe("game24", () => {
  test("lists the 1,362 hands that can make 24, and each is won", () => {
    const game = new Game24();
    expect(game.tasks).toHaveLength(1362);
    const lost = game.tasks.filter(({ id }) => {
      game.reset({ task: id });
      for (const move of solveGame24(id)) game.step(move);
      return !game.verify();
    });
    expect(lost).toEqual([]);
  });

  test("holds out a test split of every difficulty, which never changes", async () => {
    const { tasks } = await catalog.describe({ id: "game24" });
    const counts = ["easy", "medium", "hard"].map(
      (difficulty) => tasks.matching({ split: "test", difficulty }).length,
    );
    expect(counts).toEqual([149, 77, 15]);
    expect(tasks.training).toHaveLength(1121);
    expect(contentHash(tasks.all)).toMatchInlineSnapshot(`"e94d64eb593667dc"`);
  });

  test.each([
    [["combine 8 / 3", " Combine  3 - 8/3", "combine 8 / 1/3"]],
    [[combine(8, "/", 3), combine("3", "-", "8/3"), combine(8, "/", "1/3")]],
  ])("is exact where floating point is not (%#)", async (moves) => {
    expect(8 / (3 - 8 / 3)).not.toBe(24);
    const last = await playAll(await dealt("3-3-8-8"), moves);
    expect(last).toMatchObject({ reward: 1, terminated: true });
    expect(last.observation.text).toMatch(/^8 \/ 1\/3 = 24\. You win\./);
    expect(last.episode.result.verdict).toEqual({ success: true, score: 1 });
  });

  test.each([
    ["combine 24 * 1", '"24" is not one of the numbers left.'],
    [combine(4, "*", "12/2"), '"12/2" is not one of the numbers left.'],
    ["combine 4 * 4", "You have only one 4."],
    ["combine 4 / 0", "You cannot divide by zero."],
    ["combine 4 + 6 = 24", "is not a command"],
    ["24", "is not a command"],
    [combine(4, "^", 6), '"operator" must be one of'],
  ])("takes no number that it did not deal: %j is invalid", async (action, message) => {
    const game = await dealt("1-1-4-6");
    const row = await playAll(game, ["combine 1 - 1", action]);
    expect(row.observation.text).toContain(message);
    expect(row.observation.data.numbers).toEqual(["0", "4", "6"]);
    expect(game.lanes.frame.invalid[0]).toBe(1);
  });

  test.each([
    [["combine 4 * 6", "done"], "with cards left over"],
    [["combine 4 * 6", "combine 1 + 1", "combine 2 + 24"], "on another number"],
  ])("is lost by stopping: %j, %s", async (moves) => {
    const last = await playAll(await dealt("1-1-4-6"), moves);
    expect(last).toMatchObject({ reward: 0, terminated: true });
    expect(last.episode.result.verdict.success).toBe(false);
  });

  test("can be won by undoing a Stage's dead end", async () => {
    const game = await dealt("3-3-8-8", { wrappers: [{ stage: { actions: ["combine 3 - 8"] } }] });
    const [{ numbers }] = await game.lanes.stateViews([0]);
    expect([numbers, solveGame24(numbers)]).toEqual([["-5", "3", "8"], undefined]);
    expect((await playAll(game, ["undo", ...solveGame24("3-3-8-8")])).reward).toBe(1);
  });

  test("lists each valid action once", async () => {
    const game = await dealt("1-1-4-6");
    const { observation } = await playAll(game, ["combine 1 - 1", "combine 4 * 6"]);
    const sums = ["0 + 24", "0 - 24", "0 * 24", "0 / 24", "24 + 0", "24 - 0", "24 * 0"];
    const expected = [...sums.map((sum) => `combine ${sum}`), "undo", "done"];
    expect(observation.data.valid_actions).toEqual(expected);
    expect(await game.lanes.validActions([0])).toEqual([expected]);
    expect((await (await dealt("6-6-6-6")).lanes.validActions([0]))[0]).toHaveLength(5);
  });

  test("is rarely won by random valid play", () => {
    expect(randomWinRate(new Game24(), new Random(0n))).toBeLessThan(0.02);
  });

  test("renders as ansi", async () => {
    const { set } = await drive("game24");
    const lanes = await Lanes.open(catalog, { id: "game24" }, 1, { renderMode: "ansi" });
    await lanes.start([0], [{ task: "3-3-8-8", set }]);
    expect(await lanes.render([0])).toEqual(['"3  3  8  8"']);
    expect(lanes.description.renderMode).toBe("ansi");
  });

  test("takes no env_kwargs", async () => {
    const ref = { id: "game24", kwargs: '{"cards":[24,1,1,1]}' };
    await expect(catalog.describe(ref)).rejects.toThrow(/env_kwargs.cards: unknown option/);
  });
});
