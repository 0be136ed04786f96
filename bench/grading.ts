// How well `qa:` grades published files: `npm run bench:grading -- GSM8K MATH_500 MODEL_SOLUTIONS`.
// They are GSM8K's test.jsonl, MATH-500's test.jsonl and GSM8K's example_model_solutions.jsonl.
import { readFileSync } from "node:fs";
import { matchesByRule } from "../src/envs/benchmarks/qa/matching.js";
import { type Question, readQuestions } from "../src/envs/benchmarks/qa/questions.js";
import { at } from "../src/util/arrays.js";

const [gsm8kPath, mathPath, solutionsPath] = process.argv.slice(2);
if (!gsm8kPath || !mathPath || !solutionsPath)
  throw new Error("Give the paths of GSM8K's test file, MATH-500 and GSM8K's model solutions.");

/** Each question is given the answers of this many others. MATH-500's get all 499. */
const OTHERS = 499;
const MAX_SHOWN = 12;
const SPELLINGS: Record<string, (answer: string) => string> = {
  "as published": (answer) => answer,
  "after a label": (answer) => `Let me think.\nAnswer: ${answer}`,
  boxed: (answer) => `So we get $\\boxed{${answer}}$.`,
  "with no spaces": (answer) => `\\boxed{${answer.replaceAll(" ", "")}}`,
  "with more spaces": (answer) => `\\boxed{ ${answer.replace(/[-+=()]|,(?!\\!|\d{3})/g, " $& ")} }`,
  "with \\dfrac": (answer) => `\\boxed{${answer.replace(/\\d?frac/g, "\\dfrac")}}`,
};

async function load(path: string): Promise<Question[]> {
  const { questions, warnings } = await readQuestions(path, { images: "skip" });
  console.log(`\n${path}: ${questions.length} questions, ${warnings.length} left out`);
  return questions;
}

async function countPaid(what: string, questions: Question[], reply: (it: Question) => string) {
  const paid = await Promise.all(questions.map((it) => matchesByRule(it, reply(it))));
  const unpaid = questions.filter((_, index) => !paid[index]);
  console.log(`  ${what}: ${questions.length - unpaid.length} pay`);
  for (const it of unpaid.slice(0, MAX_SHOWN))
    console.log(`    ${it.id}: ${JSON.stringify(reply(it).slice(-120))} for ${it.answers}`);
  return unpaid.length;
}

/** Lists the pairs that pay although they are written differently, for a reader to check. */
async function crossCheck(questions: Question[]) {
  const pairs = new Set<string>();
  const tried = new Set<string>();
  for (const [index, question] of questions.entries()) {
    const key = at(question.answers, 0);
    const checks = Array.from({ length: OTHERS }, async (_, offset) => {
      const other = at(at(questions, (index + offset + 1) % questions.length).answers, 0);
      const pair = `${other}  for  ${key}`;
      if (other === key || tried.has(pair)) return;
      tried.add(pair);
      if (await matchesByRule(question, `\\boxed{${other}}`)) pairs.add(pair);
    });
    await Promise.all(checks);
  }
  console.log(`  of ${tried.size} pairs of different answers, ${pairs.size} pay:`);
  for (const pair of pairs) console.log(`    ${pair}`);
}

/** Only the even questions' disagreements are shown, so that the odd ones stay a fair test. */
async function agreement(questions: Question[], path: string): Promise<number> {
  const byText = new Map(questions.map((question) => [question.text, question]));
  const halves = [
    { name: "even questions", agreed: 0, total: 0 },
    { name: "odd questions, held out", agreed: 0, total: 0 },
  ];
  console.log(`\n${path}`);
  for (const [index, line] of readFileSync(path, "utf8").trim().split("\n").entries()) {
    const { question: text, ground_truth: _, ...models } = JSON.parse(line);
    const question = byText.get(text.normalize("NFC").replaceAll("\u00a0", " ").trim());
    if (!question) throw new Error(`Line ${index + 1} of ${path} has a question that GSM8K lacks.`);
    const half = at(halves, index % 2);
    for (const { solution, is_correct } of Object.values<Labelled>(models)) {
      const agrees = (await matchesByRule(question, solution)) === is_correct;
      half.total++;
      half.agreed += Number(agrees);
      if (agrees || index % 2 === 1) continue;
      const ending = JSON.stringify(solution.slice(-80));
      console.log(`    labelled ${is_correct}: ${ending} for ${question.answers}`);
    }
  }
  for (const { name, agreed, total } of halves)
    console.log(`  ${name}: ${agreed} of ${total} agree with the published labels`);
  return Math.min(...halves.map(({ agreed, total }) => agreed / total));
}

interface Labelled {
  readonly solution: string;
  readonly is_correct: boolean;
}

let unpaid = 0;
for (const path of [gsm8kPath, mathPath]) {
  const questions = await load(path);
  for (const [name, spell] of Object.entries(SPELLINGS))
    unpaid += await countPaid(`answers ${name}`, questions, (it) => spell(at(it.answers, 0)));
  if (path === mathPath) await countPaid("worked solutions", questions, (it) => it.solution ?? "");
  await crossCheck(questions);
  if (path === gsm8kPath && (await agreement(questions, solutionsPath)) < 0.99)
    process.exitCode = 1;
}
if (unpaid > 0) process.exitCode = 1;
