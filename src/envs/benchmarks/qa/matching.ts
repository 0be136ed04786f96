// Grades a reply by rule.

import type { AnswerChoice } from "./choices.js";
import { offersAlternative, type Readings, statedAnswers } from "./final-answer.js";
import { isMeasurement, isPercentage, quantityOf, unitsAgree } from "./math/quantity.js";
import { areEqualByValue } from "./math/thread.js";
import type { Question } from "./questions.js";
import { compactMath, normalizeAnswer, plainDecimal, plainMath, unmarked } from "./spelling.js";

/** Longer answers are compared as text. */
const MAX_MATH_CHARACTERS = 400;
/** Room for markup and spacing, when a whole reply is compared with the answer. */
const MAX_MARKUP_CHARACTERS = 1000;
const MATHEMATICAL = /[\d\\+^=<>π∞√]|^-?[a-z](?: ?[-*/] ?[a-z])+$/;
const PRICE = /^(?:\\\$|[€£¥]|\$(?!.*\$))/;
const LETTER =
  /^(?:(?:option|choice) )?[(*]*([a-z])(?:$|[.):*]+ ?|,? - | (?=\()|, | (?=is correct))(.*)$/is;
const FURTHER_LETTER = /^\W*(?:(?:and|or)\W+)?[A-Z]\b(?! [a-z])|\balso\b/;

export async function matchesByRule(
  { text, answers, choices }: Pick<Question, "text" | "answers" | "choices">,
  reply: string,
): Promise<boolean> {
  if (choices) return answers.includes(chosenLetter(reply, choices) ?? "");
  const stated = statedAnswers(reply);
  for (const key of answers) {
    const isShort = reply.length <= 2 * key.length + MAX_MARKUP_CHARACTERS;
    if (isShort && normalizeAnswer(reply) === normalizeAnswer(key)) return true;
  }
  const isRight = async (readings: Readings) => {
    for (const given of readings)
      for (const key of answers) if (await isSameAnswer(key, given, text)) return true;
    return false;
  };
  // Several answers are right if all of them are, or if together they are the list that is asked for.
  if (stated.length > 1 && (await isRight([stated.map(([whole]) => whole).join(", ")])))
    return true;
  for (const readings of stated) if (!(await isRight(readings))) return false;
  return stated.length > 0;
}

/** The letter that a reply settles on. One that hedges, as "A or B" does, has none. */
export function chosenLetter(reply: string, choices: readonly AnswerChoice[]): string | undefined {
  const whole = reply.length <= MAX_MARKUP_CHARACTERS ? choiceWithText(reply, choices) : undefined;
  const letters = statedAnswers(reply).map((readings) => letterIn(readings, choices));
  return new Set(letters).size === 1 ? (letters[0] ?? whole) : whole;
}

function letterIn(readings: Readings, choices: readonly AnswerChoice[]): string | undefined {
  for (const reading of readings) {
    const said = unmarked(reading.replace(/\\text(?:bf)?\{([^{}]*)\}/g, "$1"));
    const [, mark, rest = ""] = LETTER.exec(said) ?? [];
    const marked = choices.find(({ letter }) => letter === mark?.toUpperCase());
    const isOwnText = (text: string) =>
      normalizeAnswer(text) === normalizeAnswer(marked?.text ?? "");
    const label = rest.replace(/^\((.*)\)$/, "$1");
    if (marked && (!rest || isOwnText(rest) || isOwnText(label))) return marked.letter;
    const byText = choiceWithText(reading, choices);
    if (byText) return byText;
    if (!marked) continue;
    const named = choiceWithText(label, choices) ?? marked.letter;
    const isDoubted =
      offersAlternative(rest) ||
      FURTHER_LETTER.test(rest) ||
      /^is (not|wrong|incorrect)/.test(rest);
    return named === marked.letter && !isDoubted ? marked.letter : undefined;
  }
  return undefined;
}

function choiceWithText(said: string, choices: readonly AnswerChoice[]): string | undefined {
  const given = normalizeAnswer(said);
  const alike = choices.filter(({ text }) => normalizeAnswer(text) === given);
  // Case may be all that sets two choices apart, as with the genotypes Aa and aa.
  return alike.find(({ text }) => alike.length === 1 || unmarked(text) === unmarked(said))?.letter;
}

function isSameAnswer(key: string, given: string, question: string): boolean | Promise<boolean> {
  if (normalizeAnswer(key) === normalizeAnswer(given)) return true;
  if (!MATHEMATICAL.test(key)) return false;
  if (compactMath(key) === compactMath(given)) return true;
  if (Math.max(key.length, given.length) > MAX_MATH_CHARACTERS) return false;
  const [wanted, offered] = [quantityOf(plainMath(key)), quantityOf(plainMath(given))];
  if ((PRICE.test(key) && isMeasurement(offered)) || (PRICE.test(given) && isMeasurement(wanted)))
    return false;
  const [a, b] = [plainDecimal(wanted.amount), plainDecimal(offered.amount)];
  // Most answers are plain numbers, which need no library.
  const isPlain = a !== undefined && b !== undefined && ![wanted, offered].some(isPercentage);
  const mayBeFloat = /\.\d{8}/.test(`${a} ${b}`);
  if (isPlain && !mayBeFloat) return a === b && unitsAgree(wanted, offered);
  return areEqualByValue({ key, given, question });
}
