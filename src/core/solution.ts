// A task's worked solution, and the places at which it may be cut to give a prefix.

import { getOrSet } from "../util/cache.js";
import { firstStepWithAnswer, likelyAnswerIn, markedAnswerIn } from "./answer-mentions.js";

/** What an environment knows of the right reply. It reaches no observation, info or trace. */
export interface Solution {
  /** The worked text, or "" where only the answer is known. */
  readonly text: string;
  /** No prefix states any of these. */
  readonly answers: readonly string[];
  /** The length of the first prefix that the grader accepts alone. Only shorter ones are given. */
  readonly winsAt?: number | undefined;
  readonly grader?: Grader | undefined;
}

/** Where an environment can tell, without a step, whether a text gives the right answer. */
export interface Grader {
  acceptsPrefix(prefix: string): Promise<boolean>;
  /** Whether a reply to this prefix is right by itself. */
  acceptsReply(reply: string, prefix: string): Promise<boolean>;
}

/** The rigger gives a solution in this many parts. */
export const SHARE_STEPS = 10;

/** A longer text gives no prefix, which bounds the work on the server's thread. */
const MAX_CHARACTERS = 50_000;
const MAX_ANSWER_CHARACTERS = 2000;
/** A first line of this many sentences is a paragraph, and not one step. */
const PARAGRAPH_SENTENCES = 3;
const ROUNDING = 1e-9;

const LINE_END = /\n+/g;
const SENTENCE_END = /(?<!\b(?:[A-Z][a-z]{0,2}|e\.g|i\.e))[.!?] +|(?<!\\); *|。/g;
const BLOCK_MARK = /\\\\|(\\\[|\\begin\b|\[asy\])|(\\\]|\\end\b|\[\/asy\])|(\$\$|```)/g;
const LABEL = /\\(?:boxed|text)|\b(?:the|final|answer|is)\b/gi;

const knownCuts = new WeakMap<Solution, readonly number[]>();

/** The lengths of the prefixes that may be given, shortest first. */
export function cutsOf(solution: Solution): readonly number[] {
  return getOrSet(knownCuts, solution, ({ winsAt = Infinity }) =>
    findCuts(solution).filter((length) => length < winsAt),
  );
}

/** Stops the prefixes before a step that has the answer in another form, as "2^3" has 8. */
export async function checkedBy(grader: Grader | undefined, solution: Solution): Promise<Solution> {
  for (const length of cutsOf(solution))
    if (await grader?.acceptsPrefix(solution.text.slice(0, length)))
      return { ...solution, winsAt: length };
  return solution;
}

/** `share` is of the prefixes that may be given, so 1 is the longest of them. */
export function prefixOf(solution: Solution | undefined, share: number): string {
  if (!solution) return "";
  const cuts = cutsOf(solution);
  return solution.text.slice(0, cuts[cutsWithin(share, cuts.length) - 1] ?? 0);
}

/** A short solution gives the same prefix at several shares. This is the one that stands for them, in parts. */
export function partsGiven(share: number, cuts: number): number {
  if (share === 0 || cuts === 0) return 0;
  return Math.max(1, Math.floor((SHARE_STEPS * cutsWithin(share, cuts)) / cuts + ROUNDING));
}

function cutsWithin(share: number, cuts: number): number {
  return Math.ceil(share * cuts - ROUNDING);
}

function findCuts({ text: whole, answers: given }: Solution): number[] {
  const text = whole.trimEnd();
  if (text === "" || text.length > MAX_CHARACTERS) return [];
  // A reply may state the answer in other words than the key does.
  const marked = markedAnswerIn(text);
  const answers = [...new Set([...given, ...(marked === undefined ? [] : [marked])])];
  if (answers.length === 0) answers.push(likelyAnswerIn(text));
  const withinAnswer = cutsWithinAnswer(text, answers);
  if (withinAnswer) return withinAnswer;
  const byLine = cutsAt(LINE_END, text, answers);
  const [firstLine = ""] = text.trimStart().split("\n", 1);
  const isParagraph =
    !text.trimStart().includes("\n") || firstLine.split(SENTENCE_END).length >= PARAGRAPH_SENTENCES;
  return byLine.length === 0 && isParagraph ? cutsAt(SENTENCE_END, text, answers) : byLine;
}

/** The ends of the steps that come before the answer is stated. The last step is never given. */
function cutsAt(boundary: RegExp, text: string, answers: readonly string[]): number[] {
  const steps: string[] = [];
  const ends: number[] = [];
  let [from, depth, isFenced] = [0, 0, false];
  for (const { 0: found, index } of text.matchAll(boundary)) {
    const end = index + found.length;
    const piece = text.slice(from, end);
    from = end;
    for (const [, opens, closes, fence] of piece.matchAll(BLOCK_MARK)) {
      depth += Number(opens !== undefined) - Number(closes !== undefined);
      if (fence) isFenced = !isFenced;
    }
    const isStep = /[\p{L}\d]/u.test(piece) || /\\\]|\$\$|```/.test(piece);
    if (!isStep || depth > 0 || isFenced || end === text.length) continue;
    steps.push(text.slice(ends.at(-1) ?? 0, end));
    ends.push(end);
  }
  return ends.slice(0, firstStepWithAnswer(steps, answers));
}

/** Where the solution is only the answer, perhaps with a label: after each of its words, or else characters. */
function cutsWithinAnswer(text: string, answers: readonly string[]): number[] | undefined {
  const answer = answers[0]?.trim() ?? "";
  const start = text.lastIndexOf(answer);
  if (answer === "" || start < 0) return undefined;
  const around = `${text.slice(0, start)} ${text.slice(start + answer.length)}`;
  if (/[\p{L}\d]/u.test(around.replace(LABEL, ""))) return undefined;
  if (answer.length > MAX_ANSWER_CHARACTERS) return [];
  const isWhole = (part: string) =>
    answers.some((each) => bare(each) === bare(part) || isSameDecimal(each, part));
  return [...answer.matchAll(/\s/.test(answer) ? /\S+\s*/g : /./gsu)]
    .map(({ 0: piece, index }) => index + piece.length)
    .filter((length) => !isWhole(answer.slice(0, length)))
    .map((length) => start + length);
}

function bare(answer: string): string {
  return answer.replace(/[\s.]{1,20}$/, "").toLowerCase();
}

/** "18" is all of "18.00", but "00" is not all of the digits "000". */
function isSameDecimal(answer: string, part: string): boolean {
  return answer.includes(".") && Number(answer) === Number(part);
}
