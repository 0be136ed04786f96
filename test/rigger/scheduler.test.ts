import { expect, test } from "vitest";
import { schedulerSchema } from "../../src/curriculum/scheduler-settings.js";
import { frontiersOf } from "../../src/rigger/scheduler/frontier.js";
import { noteProgress, schedule } from "../../src/rigger/scheduler/scheduler.js";
import { newGroup, record, rowAt } from "../../src/rigger/scheduler/table.js";
import { range, sum } from "../../src/util/arrays.js";

const SETTINGS = { ...schedulerSchema.parse({ spread: 1 }), harder_share: 0.05 };
const LEVELS = [1, 2, 3, 4, 5, 7, 9, 12, 15, 19, 24, 30];

/** Each level of `scores` gets 20 episodes, whose scores repeat the list given. */
function groupOf(family, scores) {
  const group = newGroup(`${family} ${JSON.stringify(scores)}`, family, family === "plain");
  for (const level of family === "start" ? LEVELS : [1]) rowAt(group, level);
  for (const episode of range(20))
    for (const [level, list] of Object.entries(scores)) {
      const outcome = { score: list[episode % list.length], steps: 1, replayed: 0 };
      record(group, Number(level), outcome, SETTINGS.memory);
    }
  return group;
}

const plain = (...scores) => groupOf("plain", { 1: scores });
const lesson = (...scores) => groupOf("written", { 1: scores });
const sharesOf = (...groups) => schedule(groups, () => true, SETTINGS);
const shareOf = (shares, group) =>
  sum(shares.filter((each) => each.group === group).map(({ share }) => share));
const bestLevel = (shares, group) =>
  shares.filter((each) => each.group === group).sort((a, b) => b.share - a.share)[0].row.level;

test("the start that is won half the time gets the most, and far ones get nothing", () => {
  const starts = groupOf("start", { 5: [1], 7: [1, 0], 9: [0] });
  const shares = sharesOf(plain(0), starts);
  expect(bestLevel(shares, starts)).toBe(7);
  expect(shares.filter(({ row }) => row.level > 15)).toEqual([]);
  expect(sum(shares.map(({ share }) => share))).toBeCloseTo(1);
});

test("one short start cannot take an epoch, and many can", () => {
  const onFirstLevel = (wins) => {
    const groups = range(wins).map(() => groupOf("start", { 1: [1, 0, 0], 2: [0] }));
    const [, ...starts] = schedule([plain(0), ...groups], () => true, { ...SETTINGS, spread: 32 });
    const total = (some) => sum(some.map(({ share }) => share));
    return total(starts.filter(({ row }) => row.level === 1)) / total(starts);
  };
  expect(onFirstLevel(1)).toBeCloseTo(1 / 32, 3);
  expect(onFirstLevel(32)).toBeGreaterThan(0.9);
});

test("a short win does not leave its steps to the whole task", () => {
  const starts = groupOf("start", { 1: [1, 0, 0], 2: [0] });
  starts.rows.splice(3);
  const shares = schedule([plain(0), starts], () => true, { ...SETTINGS, spread: 32 });
  expect(shares.at(-1).share).toBeLessThanOrEqual(0.5);
});

test("an untried start opens once those before it are won", () => {
  const starts = groupOf("start", { 4: [1], 5: [1] });
  expect(bestLevel(sharesOf(plain(0), starts), starts)).toBeGreaterThan(5);
});

test("a new win starts just beyond where the policy stands on the others", () => {
  const [old, fresh] = [groupOf("start", { 15: [1, 0] }), groupOf("start", {})];
  expect(bestLevel(sharesOf(plain(0), old, fresh), fresh)).toBe(19);
  expect(bestLevel(sharesOf(plain(0), fresh), fresh)).toBe(3);
});

test("a start that is mostly lost outweighs one that is as often won", () => {
  const starts = groupOf("start", { 7: [1, 1, 1, 0], 9: [1, 0, 0, 0] });
  const ratio = (headroom) => {
    const shares = schedule([plain(0), starts], () => true, { ...SETTINGS, headroom });
    const at = (level) => shares.find(({ row }) => row.level === level).share;
    return at(9) / at(7);
  };
  expect(ratio(0)).toBeCloseTo(1, 0);
  expect(ratio(1)).toBeGreaterThan(3);
});

test("the plain task keeps a floor, and takes over as it becomes learnable", () => {
  const lessons = range(4).map(() => lesson(1, 0));
  const shareAt = (...scores) => sharesOf(plain(...scores), ...lessons)[0].share;
  expect(shareAt(0)).toBeCloseTo(0.1);
  expect(shareAt(1, 0)).toBeGreaterThan(0.5);
});

test("partial scores teach by how much they vary, not by their mean", () => {
  const [steady, varied, allOrNothing] = [lesson(0.5), lesson(0.2, 0.8), lesson(0, 1)];
  const shares = sharesOf(plain(0), steady, varied, allOrNothing);
  expect(shareOf(shares, steady)).toBeLessThan(shareOf(shares, varied) / 10);
  expect(shareOf(shares, varied)).toBeLessThan(shareOf(shares, allOrNothing) / 2);
});

test("a row that stays at a coin's toss loses weight, until the policy gets further", () => {
  const [stuck, other] = [lesson(1, 0), lesson(0, 1)];
  const train = () => noteProgress(frontiersOf([stuck], SETTINGS), () => 20, SETTINGS);
  for (const _ of range(20)) train();
  const shares = sharesOf(plain(0), stuck, other);
  expect(shareOf(shares, stuck)).toBeLessThan(shareOf(shares, other) / 10);
  for (const _ of range(20)) record(stuck, 1, { score: 1, steps: 1, replayed: 0 }, 40);
  train();
  expect(stuck.idleEpochs).toBe(0);
});

test("harder lessons get no more than their share, and the rest goes to the plain task", () => {
  const [first, second] = sharesOf(plain(1), groupOf("harder", { 1: [1, 0] }));
  expect([first.share, second.share]).toEqual([expect.closeTo(0.95), expect.closeTo(0.05)]);
});
