import { expect, test } from "vitest";
import { LevelSearch } from "../../src/rigger/validation/level-search.js";

function run(levels, firstHard, guess = undefined) {
  const search = new LevelSearch(levels, guess);
  const tried = [];
  while (!search.isOver) {
    tried.push(search.level);
    search.learn(search.level < firstHard ? "easy" : "hard");
  }
  return { tried, bracket: search.bracket };
}

test("it brackets any boundary from any guess, and tries no level twice", () => {
  for (let levels = 0; levels < 12; levels++) {
    for (let firstHard = 0; firstHard <= levels; firstHard++) {
      for (const guess of [undefined, -3, 0, 1, 5, 11, 40]) {
        const { tried, bracket } = run(levels, firstHard, guess);
        expect(bracket).toEqual({ easy: firstHard - 1, hard: firstHard });
        expect(new Set(tried).size).toBe(tried.length);
        expect(tried.filter((level) => level < 0 || level >= levels)).toEqual([]);
      }
    }
  }
});

test("it bisects without a guess, and starts with small moves from one", () => {
  expect(run(1000, 701).tried).toHaveLength(10);
  expect(run(1000, 701, 700).tried).toEqual([700, 701]);
  expect(run(1000, 999, 0).tried.length).toBeLessThan(20);
});

test("stopping keeps the level and the bracket", () => {
  const search = new LevelSearch(9);
  search.learn("easy");
  search.learn("stop");
  expect(search).toMatchObject({ isOver: true, level: 6, bracket: { easy: 4, hard: 9 } });
});
