import { join } from "node:path";
import { expect, test } from "vitest";
import { prefixOf } from "../../../src/core/solution.js";
import { matchesByRule } from "../../../src/envs/benchmarks/qa/matching.js";
import { readQuestions } from "../../../src/envs/benchmarks/qa/questions.js";

const DATA = process.env.RIGLINE_TEST_DATA;

test.skipIf(!DATA).each([
  ["gsm8k_test.jsonl", 0.85],
  ["math500.jsonl", 0.6],
])(
  "most of %s has a prefix, and none states its answer (needs RIGLINE_TEST_DATA)",
  async (file, share) => {
    const { questions } = await readQuestions(join(DATA, "questions", file), { images: "skip" });
    const helped = questions
      .map((question) => ({
        question,
        prefix: prefixOf({ text: question.solution ?? "", answers: question.answers }, 1),
      }))
      .filter(({ prefix }) => prefix);
    expect(helped.length / questions.length).toBeGreaterThan(share);
    const quoting = helped.filter(({ question, prefix }) =>
      prefix.split(/[^\w.,]+|[.,](?!\d)/).includes(question.answers[0]),
    );
    expect(quoting).toEqual([]);
    // The grader compares by value, so it may accept a last step that is not simplified yet.
    let winning = 0;
    for (const { question, prefix } of helped)
      winning += Number(await matchesByRule(question, prefix));
    expect(winning / helped.length).toBeLessThan(0.005);
  },
);
