import { join } from "node:path";
import { expect, test } from "vitest";
import { asContinuation } from "../../../src/core/prefixed-reply.js";
import { prefixOf } from "../../../src/core/solution.js";
import { matchesByRule } from "../../../src/envs/benchmarks/qa/matching.js";
import { readQuestions } from "../../../src/envs/benchmarks/qa/questions.js";
import { solutionOf } from "../../../src/envs/benchmarks/qa/solutions.js";

const DATA = process.env.RIGLINE_TEST_DATA;

test.skipIf(!DATA).each([
  ["gsm8k_test.jsonl", 0.85],
  ["math500.jsonl", 0.6],
])(
  "most of %s has a prefix, and none states its answer (needs RIGLINE_TEST_DATA)",
  async (file, share) => {
    const { questions } = await readQuestions(join(DATA, "questions", file), { images: "skip" });
    const helped = [];
    for (const question of questions) {
      const solution = await solutionOf(question);
      const prefix = prefixOf(solution, 1);
      if (prefix) helped.push({ question, solution, prefix });
    }
    expect(helped.length / questions.length).toBeGreaterThan(share);
    const quoting = helped.filter(({ question, prefix }) =>
      prefix.split(/[^\w.,]+|[.,](?!\d)/).includes(question.answers[0]),
    );
    expect(quoting).toEqual([]);
    for (const { question, solution, prefix } of helped) {
      expect(await matchesByRule(question, prefix), prefix).toBe(false);
      const text = await asContinuation(prefix, `Answer: ${question.answers[0]}`, solution);
      expect(await matchesByRule(question, text), text).toBe(true);
    }
  },
);

async function solved(solution, answer) {
  return solutionOf({ text: "How much?", answers: [answer], solution });
}

test.each([
  ["Start.\nIt is 2^3\nCheck it.\nSo 8.", "8", "Start.\n"],
  ["Start.\nWe get 1.5 million\nSo 1500000.", "1500000", "Start.\n"],
  ["Start.\nThe share is 50%.\nSo 0.5.", "0.5", "Start.\n"],
  ["<think>Start.\nIt is \\sqrt{16}\n</think>Answer: 4", "4", "<think>Start.\n"],
  ["Start.\nIt is 2^4\nHalve it: 8.", "8", "Start.\nIt is 2^4\n"],
  ["Answer: 50%", "50%", "Answer: 5"],
])("the prefixes of %j stop before one that the grader accepts", async (text, answer, longest) => {
  expect(prefixOf(await solved(text, answer), 1)).toBe(longest);
});

test("a reply that goes on with unfinished reasoning states no answer", async () => {
  const solution = await solved("", "4");
  expect(await asContinuation("<think>Hm.\n", "Answer: 4", solution)).toMatch(/^<think>/);
});
