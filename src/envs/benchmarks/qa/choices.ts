// A question's choices, and which of them its key names.

import { isList, isObject } from "../../../core/json.js";
import { type TableRow, unreadable } from "../tables/row.js";
import { normalizeAnswer, unmarked } from "./spelling.js";

export interface AnswerChoice {
  readonly letter: string;
  readonly text: string;
}

/** The ways in which a key can name a choice. */
const STYLES = ["letter", "text", "from 0", "from 1"] as const;
type Style = (typeof STYLES)[number];

export interface ChoiceKey {
  readonly place: string;
  readonly isNumber: boolean;
  /** It is a number that the file holds as a string, although its format has numbers. */
  readonly isQuoted?: boolean;
  /** The letters that it stands for in each style. Two choices may have the same text. */
  readonly letters: Readonly<Record<Style, readonly string[]>>;
}

const MAX_CHOICES = 26;
const LISTED_CHOICE = /^[ \t]*\(?([A-Z])[.):][ \t]*(.*)$/gm;

export function letterAt(index: number): string {
  return String.fromCharCode(65 + index);
}

/** The texts of a row's choices, and their labels where it has them, as ARC does. */
export function choicesIn(row: TableRow, columns: readonly string[]) {
  const [field = "", second] = columns;
  let texts: readonly string[];
  let labels: readonly string[] = [];
  const value = second === undefined ? row.value(field) : undefined;
  if (second !== undefined) {
    // A question may have fewer choices than the file has columns.
    const count = columns.findLastIndex((column) => row.value(column) !== undefined) + 1;
    texts = columns.slice(0, count).map((column) => row.text(column));
  } else if (isObject(value) && isList(value.text) && isList(value.label)) {
    [texts, labels] = [value.text.map(String), value.label.map(String)];
  } else texts = row.texts(field);
  if (texts.length > MAX_CHOICES)
    throw row.broken(field, `there are more than ${MAX_CHOICES} choices.`);
  return { texts, labels };
}

/** The last run of lines that start "A.", "B." and so on, which is how HLE lists choices. */
export function choicesListedIn(question: string): AnswerChoice[] {
  let choices: AnswerChoice[] = [];
  for (const [, letter = "", text = ""] of question.matchAll(LISTED_CHOICE)) {
    if (letter === "A") choices = [];
    if (letter === letterAt(choices.length)) choices.push({ letter, text });
  }
  return choices;
}

/** Everything that a key could mean. `only` is its style, where that is known. */
export function choiceKey(
  key: string,
  choices: readonly AnswerChoice[],
  place: string,
  only?: Style,
): ChoiceKey {
  const plain = normalizeAnswer(key);
  const isNumber = /^\d+(\.0)?$/.test(key);
  const alike = choices.filter(({ text }) => normalizeAnswer(text) === plain);
  const identical = alike.filter(({ text }) => unmarked(text) === unmarked(key));
  const named: Record<Style, readonly AnswerChoice[]> = {
    letter: choices.filter(({ letter }) => letter.toLowerCase() === plain),
    text: identical.length > 0 ? identical : alike,
    "from 0": choices.filter((_, index) => isNumber && Number(key) === index),
    "from 1": choices.filter((_, index) => isNumber && Number(key) === index + 1),
  };
  const letters = STYLES.map((style) => [
    style,
    (only ?? style) === style ? named[style].map(({ letter }) => letter) : [],
  ]);
  return { place, isNumber, letters: Object.fromEntries(letters) };
}

/**
 * Works out from all of a file's keys how they name choices, and returns what reads one key. A file
 * whose keys can be read in two ways is refused, since a guess would reward wrong answers unnoticed.
 */
export function keyReader(path: string, keys: readonly ChoiceKey[]) {
  const usable = keys.filter(namesAChoice);
  const words = usable.filter(({ isNumber }) => !isNumber);
  const numbers = usable.filter(({ isNumber }) => isNumber);
  const wordStyles = likeliestStyles(words);
  const looksLikeText = wordStyles.join() === "text" || numbers.every((key) => key.isQuoted);
  const areTexts = looksLikeText && numbers.every(({ letters }) => letters.text.length > 0);
  const numberStyles = areTexts ? (["text"] as const) : likeliestStyles(numbers);
  return (key: ChoiceKey): readonly string[] => {
    const { isNumber, letters, place } = key;
    const fitting = stylesOf(key);
    if (fitting.length === 0) return [];
    const styles = isNumber ? numberStyles : fitting.length > 1 ? wordStyles : fitting;
    const [first, ...rest] = styles.map((style) => letters[style]);
    if (first && rest.every((other) => other.join() === first.join())) return first;
    const why = isNumber
      ? "the answers are numbers that could name the choices in more than one way. If they count the " +
        `choices, set first_choice to 0 or 1. If they are the choices' texts, set answers_are to "texts".`
      : "the answer is one choice's letter and another's text, and the other rows do not show which " +
        'is meant. Set answers_are to "letters" or "texts".';
    throw unreadable(path, why, place);
  };
}

export function namesAChoice(key: ChoiceKey): boolean {
  return stylesOf(key).length > 0;
}

function stylesOf({ letters }: ChoiceKey): Style[] {
  return STYLES.filter((style) => letters[style].length > 0);
}

/** The styles that fit the most keys. Counting is only believed if it fits every key. */
function likeliestStyles(keys: readonly ChoiceKey[]): Style[] {
  const counts = STYLES.map((style) => keys.filter((key) => key.letters[style].length > 0).length);
  const most = Math.max(...counts);
  const styles = STYLES.filter((_, index) => counts[index] === most);
  return most < keys.length && styles.some((style) => style.startsWith("from")) ? [] : styles;
}
