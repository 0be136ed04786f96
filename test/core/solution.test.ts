import { expect, test } from "vitest";
import { cutsOf, partsGiven, prefixOf } from "../../src/core/solution.js";

const prefixes = (text, ...answers) => cutsOf({ text, answers }).map((end) => text.slice(0, end));

test.each([
  ["the last step", "Start.\nThat is 18.", "18"],
  ["an early step", "Start.\nShe makes $18.00 a day.\nCheck it.\nDone.", "18"],
  ["a calculator's note", "Start.\n9*2=<<9*2=18>>\nDone.", "18"],
  ["separators", "Start.\nIt is 70,000.\nDone.", "70000"],
  ["LaTeX's separators", "Start.\nIt is 10080.\nDone.", "10,\\!080"],
  ["a word", "Start.\nThere are eighteen.\nDone.", "18"],
  ["a unit", "Start.\n45 + 45 = 90\nDone.", "90^\\circ"],
  ["another fraction", "Start.\nIt is $\\dfrac12$.\nDone.", "0.5"],
  ["other spacing", "Start.\nIt is $3 \\sqrt {13}$.\nDone.", "3\\sqrt{13}"],
  ["a box", "Start.\nSo \\boxed{(x+1)^2}.\nDone.", "x^2+2x+1"],
  ["the reply's own words", "Start.\nWe get (x+1)^2.\nAnswer: (x+1)^2", "x^2+2x+1"],
  ["each root", "Start.\nSo x = 3 or x = -5.\nDone.", "3, -5"],
  ["a name", "Start.\nIt must be PARIS, then.\nDone.", "\\text{Paris}"],
  ["a choice's letter", "Start.\nOnly (B) is left.\nDone.", "B"],
  ["no key and no number", "Start.\nIt is Paris.\nSo Paris", undefined],
  ["no key", "Start.\n7 * 2 = 14\nSo it is 14.", undefined],
])("a prefix stops before the answer: %s", (_, text, answer) => {
  expect(prefixes(text, ...(answer ? [answer] : []))).toEqual(["Start.\n"]);
});

test("a number that only looks like the answer does not stop it", () => {
  expect(prefixes("It is 180.\nA half is 1.8.\nSo 18.", "18")).toHaveLength(2);
  expect(prefixes("A cat sleeps.\nSo A.", "A")).toHaveLength(1);
});

test("one line is cut at its sentences, and a block of mathematics is not cut", () => {
  expect(prefixes("Mr. Li has 2.5. Double it. So 5.", "5")).toEqual([
    "Mr. Li has 2.5. ",
    "Mr. Li has 2.5. Double it. ",
  ]);
  expect(prefixes("3+4=7;7+5=12", "12")).toEqual(["3+4=7;"]);
  expect(prefixes("\\[\na = b\n\\]\nSo 5.", "5")).toEqual(["\\[\na = b\n\\]\n"]);
  expect(prefixes("Two and three make 5.", "5")).toEqual([]);
});

test("a solution that is the answer gives any proper part of it", () => {
  expect(prefixes("000", "000")).toEqual(["0", "00"]);
  expect(prefixes("a🙂b")).toEqual(["a", "a🙂"]);
  expect(prefixes("<answer>c b a</answer>", "c b a")).toEqual(["<answer>c ", "<answer>c b "]);
  expect(prefixes("Answer: 18.0", "18.0")).toEqual(["Answer: 1"]);
  expect(prefixes("Answer: B", "B", "Paris")).toEqual([]);
  expect(prefixes("Paris", "B", "Paris")).toEqual([]);
});

test("the share that stands for a prefix gives that prefix", () => {
  for (let length = 2; length < 30; length++) {
    const solution = { text: "x".repeat(length), answers: [] };
    for (let parts = 0; parts <= 10; parts++) {
      const standard = partsGiven(parts / 10, length - 1);
      expect(prefixOf(solution, standard / 10)).toBe(prefixOf(solution, parts / 10));
    }
    expect([0, 1].map((share) => prefixOf(solution, share).length)).toEqual([0, length - 1]);
  }
});
