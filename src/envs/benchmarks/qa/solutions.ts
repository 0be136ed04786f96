// Gives each lane its question's solution, with the rules that grade it.

import type { Environment } from "../../../core/environment.js";
import { messageOf } from "../../../core/errors.js";
import { checkedBy, type Grader, type Solution } from "../../../core/solution.js";
import { withoutThinking } from "./final-answer.js";
import { matchesByRule } from "./matching.js";
import type { Question } from "./questions.js";
import { plainDecimal } from "./spelling.js";

/** A step with none of these has a plain number's value only where it spells that number. */
const MAY_DISGUISE_A_NUMBER =
  /[^\p{L}\d\s.,:;?'’"$#<>=+*-]|\*\*|\de[-+]?\d|hundred|thousand|illion|percent|sqrt/iu;
/** Of an equation the rules read only the result. */
const LEFT_SIDE = /[^\p{L}=]{1,80}=/gu;

const known = new WeakMap<Question, Solution>();

export function withSolutions(
  environment: Environment,
  questions: ReadonlyMap<string | undefined, Question>,
): Environment {
  const reset = environment.reset.bind(environment);
  return Object.assign(environment, {
    async reset(lanes, starts, frame) {
      await reset(lanes, starts, frame);
      for (const [row, lane] of lanes.entries()) {
        const question = questions.get(starts[row]?.task);
        if (!question) continue;
        try {
          frame.solutions[lane] = known.get(question) ?? (await solutionOf(question));
        } catch (error) {
          frame.fail(lane, messageOf(error), "fault", "outage");
        }
      }
    },
  } satisfies Partial<Environment>);
}

export async function solutionOf(question: Question): Promise<Solution> {
  const { solution: text = "", answers, choices = [] } = question;
  // The text of the right choice gives the answer away as its letter does.
  const right = choices.filter(({ letter }) => answers.includes(letter)).map((each) => each.text);
  const grader = new RuleGrader(question);
  const solution = await checkedBy(grader, { text, answers: [...answers, ...right], grader });
  known.set(question, solution);
  return solution;
}

/** It never asks a judge, which would cost tokens for each step of each solution. */
class RuleGrader implements Grader {
  constructor(private readonly question: Question) {}

  /** The earlier lines were checked with the shorter prefixes. A step gives as much away inside <think>. */
  async acceptsPrefix(prefix: string): Promise<boolean> {
    const lines = prefix.replace(/<\/?think>/g, "").split("\n");
    const line = lines.findLast((each) => /[\p{L}\d]/u.test(each))?.trim() ?? "";
    // Comparing by value is slow, and most steps of most files do not need it.
    const isPlain = this.question.answers.every((key) => plainDecimal(key) !== undefined);
    if (isPlain && !MAY_DISGUISE_A_NUMBER.test(line.replace(LEFT_SIDE, "="))) return false;
    return matchesByRule(this.question, line);
  }

  async acceptsReply(reply: string, prefix: string): Promise<boolean> {
    const isStillThinking = withoutThinking(prefix + reply) === "";
    return !isStillThinking && matchesByRule(this.question, withoutThinking(reply));
  }
}
