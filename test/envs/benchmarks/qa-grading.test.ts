import { describe, expect, it } from "vitest";
import { writtenAnswers } from "../../../src/envs/benchmarks/qa/final-answer.js";
import { chosenLetter, matchesByRule } from "../../../src/envs/benchmarks/qa/matching.js";

const pays = (answer: string, reply: string, text = "?") =>
  matchesByRule({ text, answers: [answer], choices: undefined }, reply);
const linesOf = (text: string) =>
  text
    .trim()
    .split(/\s*\n\s*/)
    .map((line) => line.replaceAll("⏎", "\n"));
const pairsOf = (text: string) => linesOf(text).map((line) => line.split(" | "));

describe("grading by rule", () => {
  it.each([
    ["Paris", " paris. ", true],
    ["Paris", "Explanation: not Rome\n**Answer:** Paris\nConfidence: 90%", true],
    ["\\frac{1}{2}", "So it is $\\boxed{\\frac{1}{2}}$.", true],
    ["Paris", "Not Rome.\n\n**Answer: Paris**", true],
    ["Paris", "### **Final Answer: Paris.**\n**Confidence: 90%**", true],
    ["Paris", "**Answer: Paris**.", true],
    ["Paris", "**Answer**: **Paris**", true],
    ["Paris", "*Answer:* Paris", true],
    ["Paris", "*Answer: Paris*", true],
    ["a*", "**Answer:** a*", true],
    ["a", "**Answer:** a*", false],
    ["a", "* Answer: a*", false],
    ["1000.5", "1,000.50", true],
    ["Zürich", "Zu\u0308rich", true],
    ["Paris", "Paris or Rome", false],
    ["Paris", "Answer: Paris\nAnswer: Rome", false],
    ["22", "2²", false],
    ["007", "7", false],
    ["10", "1", false],
    ["9007199254740993", "9007199254740992", false],
    ["0", ".", false],
    ["0", "-", false],
  ])("%j and %j: %s", async (answer, reply, isRight) => {
    expect(await pays(answer, reply)).toBe(isRight);
  });

  it("reads one choice from a reply, and none from a hedge", () => {
    const choices = [
      { letter: "A", text: "Red" },
      { letter: "B", text: "Green" },
    ];
    for (const reply of ["B", "(b)", "B. Green", "green", "Hm.\nAnswer: **B**"])
      expect(chosenLetter(reply, choices), reply).toBe("B");
    for (const reply of ["A or B", "B. or A.", "A, B", "C"])
      expect(chosenLetter(reply, choices), reply).toBeUndefined();
  });

  it("tells choices apart that differ only in letter case", () => {
    const choices = ["AA", "Aa", "aa"].map((text, index) => ({ letter: "ABC"[index], text }));
    const replies = ["AA", "Answer: Aa", "**aa**.", "aA"];
    expect(replies.map((reply) => chosenLetter(reply, choices))).toEqual([
      "A",
      "B",
      "C",
      undefined,
    ]);
  });
});

describe("the answer that a reply states", () => {
  it.each(
    linesOf(String.raw`
      6 times 3 is 18, so the answer is 18.
      6 times 3 is 18. Answer: 18
      6 * 3 = 18⏎#### 18
      6 * 3 = 18⏎A: 18
      <answer>⏎18⏎</answer>
      <answer>It is \boxed{18}</answer>
      #### Step 1⏎Multiply 6 by 3.⏎#### Final Answer⏎18
      **Final Answer:**⏎⏎$$⏎\boxed{18}⏎$$
      Answer:⏎\[⏎18⏎\]
      Final Answer: The final answer is $18$. I hope it is correct.
      Answer: $18.00 per day
      Answer: 18 dollars
      Answer: **18** dollars
      Answer: 18%
      Answer: x = 18
      Answer: 6 * 3 = 18
      Answer: 18 (6 × 3)
      The answer is 18, because 6 boxes hold 3 each.
      Answer: She makes $18 every day.
      She has 6 boxes of 3. So she has 18 pens.
      After 3 days, she has **18** pens.
      So the total is 6 * 3 = 18 pens.
      18⏎⏎Explanation: 6 times 3.
      \boxed{17}. Wait, that is wrong. \boxed{18}
      Half is \boxed{9}, so the total is \boxed{18}.
      \boxed{18}⏎The answer is consistent with the 3 clues.
      \boxed{18 \text{ pens}}⏎Answer: 18
      \boxed{18} or \boxed{36/2}
      \boxed{18}⏎Otherwise, Janet would lose money.
      Only \boxed{18} is a multiple of 2, 3, or 9.
    `),
  )("is 18 in %j", async (reply) => {
    expect([await pays("18", reply), await pays("17", reply)]).toEqual([true, false]);
  });

  it.each(
    linesOf(String.raw`
      17 or 18
      17, 18
      17 18
      17⏎18
      17. 18.
      It is not 18.
      I don't think it is 18.
      It is more than 18.
      It is between 17 and 18.
      It could be 17. It could be 18.
      Answer: 18 or 17
      Answer: 18 (or 17)
      Answer: 18 (17)
      Answer: 17/18
      Answer: 17-18
      Answer: 17 and 18
      Answer: 18 or more
      Answer: 18 million
      Answer: 18 and a half
      Answer: 18 pi
      Answer: 18x
      Answer: -18
      Answer: negative 18
      Answer: x < 18
      Answer: 18⏎Or maybe 17.
      Answer: 17⏎Answer: 18
      The answer is 18, but it could be 17.
      The answer is 17 or the answer is 18.
      \boxed{17} or \boxed{18}
      \boxed{17}\boxed{18}
      $\boxed{17}$ and $\boxed{18}$
      $\boxed{18}$ or 17
      It is 17 or \boxed{18}
      \boxed{17, 18}
      \boxed{\sqrt{18}}
      <answer>17</answer><answer>18</answer>
    `),
  )("is neither 17 nor 18 in %j", async (reply) => {
    expect([await pays("18", reply), await pays("17", reply)]).toEqual([false, false]);
  });

  const choices = ["red", "green", "A and B"].map((text, index) => ({
    letter: "ABC"[index],
    text,
  }));

  it.each(
    linesOf(String.raw`
      The answer is (B).
      Answer: **B.** green
      Answer: B (green)
      Answer: Option B
      The correct option is B, because grass has chlorophyll.
      B. Grass is that colour.
      B⏎⏎Explanation: A is the colour of blood.
      \boxed{\text{B}}
      \boxed{\textbf{(B) } green}
      A is wrong, as grass is not red.⏎B
      A: red⏎B: green⏎Answer: B
    `),
  )("is the choice B in %j", (reply) => expect(chosenLetter(reply, choices)).toBe("B"));

  it.each(
    linesOf(String.raw`
      The answer is A or B.
      Answer: B. red
      Answer: B (or A)
      Answer: B/A
      Answer: B, but A is also right
      A. B. C.
      A. the red one⏎B. the green one
      \boxed{A} \boxed{B}
      The answer is not B.
      The answer is a colour.
    `),
  )("is no choice in %j", (reply) => expect(chosenLetter(reply, choices)).toBeUndefined());
});

describe("mathematics", () => {
  it.each(
    pairsOf(String.raw`
      \frac34 | \dfrac{3}{4}
      \frac{3}{4} | 0.75
      0.75 | 75\%
      70000 | \$70{,}000
      1450000 | 1.45 million
      1500 | 1.5 \times 10^3
      0.00002 | 2e-5
      0.30000000000000004 | 0.3
      1024 | 2^{10}
      1\frac{4}{5} | 9/5
      2\sqrt2 | \sqrt{8}
      \frac{\sqrt{3}}{3} | 1/sqrt(3)
      \sqrt[3]{16} | 2\sqrt[3]{2}
      \frac{\pi}{2} | π/2
      6 - 5i | -5i + 6
      x^2 + 2x + 1 | (x + 1)^2
      \cot x | \frac{\cos x}{\sin x}
      2\ln 2 | \ln(4)
      \binom{5}{2} | 10
      90^\circ | 90 degrees
      90^\circ | 90
      15\mbox{ cm}^2 | 15 square centimeters
      \text{(C)} | C
      5 km/h | 5.0 kilometers per hour
      x = 5 | 5
      y = 2x + 3 | 2x - y + 3 = 0
      5x - 7y + 4 = 0 | -5x + 7y = 4
      \left( 2, \frac{\pi}{3} \right) | (2,\pi/3)
      1,-2 | x = -2 \text{ or } x = 1
      1 \pm \sqrt{19} | 1 - \sqrt{19}, 1 + \sqrt{19}
      \{1, 2\} | \{2, 1\}
      x \in [-2,7] | -2 \le x \le 7
      (2,\infty) | x > 2
      (0,9) \cup (9,36) | (9, 36) \cup (0, 9)
      \begin{pmatrix} 1/5 \\ -2 \end{pmatrix} | \begin{bmatrix} 0.2 \\ -2 \end{bmatrix}
      \frac13 | \frac{1}{3} \approx 0.33
    `),
  )("%s is %s", async (key, given) => expect(await pays(key, `\\boxed{${given}}`)).toBe(true));

  it.each(
    pairsOf(String.raw`
      \frac13 | 0.333333
      \pi | 3.14159
      2^{2005} | 2^{2005} - 1
      0 | 10^{-400}
      x | \sqrt{x^2}
      x + y | 2x
      2k | 2
      x = 5 | y = 5
      x = 5 | 2x = 10
      y = 2x + 3 | 0 = 0
      (3,4] | (3,4)
      (1,2) | (2,1)
      1,-2 | 1
      1,-2 | 1, -2, 3
      12 | 1 2
      5\text{ cm} | 5 m
      12 Monkeys | 12
      12 Angry Men | 12 Angry Birds
      5 km/h | 5 km/s
      36^\circ | \$36
      52_8 | 52
      1990-1995 | 1991-1996
      H2O | HO2
      listen | silent
      18 | 6 \times 3
    `),
  )("%s is not %s", async (key, given) => expect(await pays(key, `\\boxed{${given}}`)).toBe(false));

  it("may be a list in several boxes, whose order counts where the question asks for one", async () => {
    const reply = "$x = \\boxed{2}$ and $x = \\boxed{1}$";
    expect(await pays("1, 2", reply, "Find all roots.")).toBe(true);
    expect(await pays("1, 2", reply, "Sort 2, 1.")).toBe(false);
  });

  it("does not pay for the question's own expression", async () => {
    expect(await pays("x^2+2x+1", "(x+1)^2", "Expand $(x + 1)^{2}$.")).toBe(false);
    expect(await pays("12", "144/12", "What is 144/12?")).toBe(false);
    expect(await pays("x^2+2x+1", "1+2x+x^2", "Expand $(x + 1)^{2}$.")).toBe(true);
  });

  it("gives no value to what is too large, runs nothing, and goes on working", async () => {
    const replies = [
      ...["9^{9^{9^{9^9}}}", "(10^9)!", "1e999999999", "\\binom{10^{99}}{10^{98}}", "1/0"],
      ...[
        "2^{1/10^{2000}}",
        "1^{10^{2000}}",
        "\\sin(10^{2000})",
        `${"(".repeat(190)}2${")".repeat(190)}`,
      ],
      ...["process.exit(1)", 'evaluate("\\sqrt3")', "zeros(1e9, 1e9)", "1:1e12"],
    ].map((text) => `\\boxed{${text}}`);
    const floods = ["\\boxed{", "Answer: ", "<answer>", " ", "\n", "9", "*", "or ", "1,", "####"];
    for (const reply of [...replies, ...floods.map((text) => text.repeat(500_000))])
      expect(await pays("\\sqrt3", reply), reply.slice(0, 40)).toBe(false);
    expect(await pays("\\sqrt3", "3^{1/2}")).toBe(true);
  });
});

it.each([
  ["So:\n<answer>\n1  2\n3  4\n</answer>\nDone.", "1  2\n3  4"],
  ["<answer>```\n1 2\n3 4\n```</answer>", "1 2\n3 4"],
  ["So: <answer>1 2\n3 4", "1 2\n3 4"],
  ["Answer:\n1 2\n3 4\nConfidence: 50%", "1 2\n3 4"],
  ["1 2\n3 4", "1 2\n3 4"],
  ["I must use <answer> and </answer> tags, as it says.\nAnswer: 0.50", "0.50"],
  [`<answer>${"1 2\n".repeat(9000)}3</answer>`, `${"1 2\n".repeat(9000)}3`],
])("an answer is also offered exactly as it is written (%#)", (reply, answer) => {
  expect(writtenAnswers(reply)).toEqual([expect.arrayContaining([answer])]);
});
