// Finds the answer that a reply settles on. Nothing here knows the right answer, so a reply cannot
// gain by mentioning many.

import { plainMath, unmarked } from "./spelling.js";

/** One answer, as it is written and then without the words around it. */
export type Readings = readonly string[];

interface Statement {
  readonly kind: "box" | "label" | "phrase";
  readonly start: number;
  readonly end: number;
  readonly text: string;
}

/** Only the end of a reply is searched, which bounds the work on the server's thread. */
const MAX_SEARCHED_CHARACTERS = 20_000;
const MAX_ANSWER_CHARACTERS = 4000;
const MAX_STATEMENTS = 32;
/** Each answer of a list in several boxes costs a comparison. */
const MAX_ANSWERS = 8;
/** Two statements that are further apart than this are a first try and its correction. */
const MAX_GAP_CHARACTERS = 100;

const BOX = /\\(?:boxed|fbox) ?\{/g;
const TAG = /<answer>((?:(?!<answer>).){0,2000}?)<\/answer>/gis;
const LABEL =
  /(?:^[ \t*#>-]{0,12}?|(?<=[.!?,] )|(?=\*{0,3}final ))(\*{0,3})(?:(?:the|my) )?(?:final |exact |correct )?answer(\*{0,3})(?: ?[:：]|(?=\n))(\*{0,3})/gim;
/** GSM8K's mark, and the "A:" that follows a "Q:". On an earlier line they are a heading and a choice. */
const LAST_LINE_MARK = /(?:####|^A:)(?=[^\n]*$(?!\n))|^####(?= ?[-$]?[\d,.]+$)/gm;
const PHRASE =
  /\b(?:(?:the|my|our|final|correct|right|best) answer(?: to [a-z ]{1,30}?)?|(?:correct|right|best) (?:choice|option)) (?:is|would be|must be|should be)\b:?/gi;
const RESTATED = /^(?:[-$\\(*]*\d|[$\\]|[(*]*[A-Z]\b)/;
const DISPLAYED = /^\s*(?:\$\$.+?\$\$|\\\[.+?\\\])/s;
const FENCED = /^\s*```\w*\n(.*?)```/s;
const CONFIDENCE_LINE = /^[ \t*#]{0,12}confidence\**[ \t]*:[ \t*]*(\d{1,3}(?:\.\d+)?)[ \t]*%/gim;

const DOUBT = "maybe|perhaps|possibly|alternatively|otherwise|(?:could|might|may)(?: also)? be";
const HEDGE = new RegExp(String.raw`\b(?:or|either|${DOUBT})\b`, "i");
const ALTERNATIVE = new RegExp(
  String.raw`(?:(?:^|^\D{0,40},|[.;(\n])[\s$*]{0,6}or|\b(?:${DOUBT}))\b` +
    String.raw`(?:[\s,:]{1,3}(?:it's|it|is|the|answer|even|option|${DOUBT})\b){0,5}[\s,:]{1,3}(?=(.+))`,
  "gi",
);
/** A number, a choice's letter, or a name that ends its sentence. */
const ANSWER_START = /^[-$\\(*]*(?:\d|frac|[A-HJ-Z]\b|[A-Z]\w+(?: \w+)?(?:[.?)]|$))/;
const CORRECTION = /\b(?:wait|actually|mistake|wrong|incorrect|correction|sorry|no)\b/i;
const EXPLANATION =
  /,? (?:because|since)\b|, (?:as|which|so)\b| \((?=[^()]*\)\.?$)|\. (?=\S+ \S+ \S)/;
const EXPLANATION_LINE = /\n[ *#]{0,6}(?:explanation|reasoning|because|confidence)\b/i;
const SENTENCE_BREAK = /(?<=[.!?]) +|\n/;
const LISTED_CHOICE = /^[ *(]*[A-Z][.):]/;

const NUMBER = /-?(?:\\frac\{\d+\}\{\d+\}|(?:\d+(?:,\d{3})*(?:\.\d+)?|\.\d+)(?:\/\d+)?)/g;
/** Words before a number that deny it, or make another number of it. */
const QUALIFIER =
  /(?:\bnot|n't|\bnever|\bcannot)(?: \S+){0,3} $|\b(?:than|least|most|over|under|below|above|up to|minus|negative|plus|times|twice|sqrt|sin|cos|tan|log|ln|(?:half|third|quarter|root|square) of) $/i;

/** The reply's answer. There are several if it hedges or lists them, and none if it states none. */
export function statedAnswers(whole: string): Readings[] {
  const reply = whole.slice(-MAX_SEARCHED_CHARACTERS).replaceAll("\r", "").trim();
  const statements = statementsIn(reply);
  const last = statements.at(-1);
  if (!last) return unmarkedAnswer(reply);
  const group = [last];
  for (const earlier of statements.slice(0, -1).reverse()) {
    const next = group[0] ?? last;
    if (earlier.kind !== last.kind || !joins(reply.slice(earlier.end, next.start))) break;
    group.unshift(earlier);
  }
  const others = [
    alternativeBefore(reply.slice(0, (group[0] ?? last).start)),
    alternativeIn(reply.slice(last.end)),
  ];
  const texts = [...group.map(({ text }) => text), ...others.filter((it) => it !== undefined)];
  const different = [...new Set(texts)];
  return different.length > MAX_ANSWERS ? [] : different.map(readingsOf);
}

/**
 * As `statedAnswers`, for a verifier that wants an answer exactly as it is written. It may then be
 * of any length, and have several lines.
 */
export function writtenAnswers(whole: string): Readings[] {
  const reply = whole.replaceAll("\r", "").trim();
  const stated = statedAnswers(reply);
  if (stated.length > 1) return stated;
  const written = writtenAnswer(reply).map((text) => (FENCED.exec(text)?.[1] ?? text).trim());
  const readings = [...new Set([...written, ...(stated[0] ?? [])])].filter(Boolean);
  return readings.length > 0 ? [readings] : [];
}

/** What follows a model's reasoning. Reasoning that was cut off states no answer. */
export function withoutThinking(text: string): string {
  const said = text.split("</think>").at(-1) ?? "";
  return (said.split("<think>", 1)[0] ?? "").trim();
}

/** From 0 to 100, where the reply has HLE's "Confidence: 80%" line. */
export function statedConfidence(reply: string): number | undefined {
  const lines = [...reply.slice(-MAX_SEARCHED_CHARACTERS).matchAll(CONFIDENCE_LINE)];
  const stated = Number(lines.at(-1)?.[1]);
  return stated <= 100 ? stated : undefined;
}

/** What the last `\boxed{}` holds. */
export function lastBoxed(text: string): string | undefined {
  return boxesIn(text).at(-1)?.text;
}

/** Whether these words, which follow an answer, offer another. */
export function offersAlternative(rest: string): boolean {
  return alternativeIn(rest) !== undefined;
}

/** The last statement's text, and after a label also the lines that follow it. */
function writtenAnswer(reply: string): string[] {
  const offset = Math.max(0, reply.length - MAX_SEARCHED_CHARACTERS);
  const last = statementsIn(reply.slice(offset)).at(-1);
  const opening = reply.lastIndexOf("<answer>");
  if (opening >= 0) {
    // A trainer that stops generating at the closing tag may leave it out.
    const start = opening + "<answer>".length;
    const [tagged = ""] = reply.slice(start).split("</answer>", 1);
    if (!last || offset + last.start < start + tagged.length) return [tagged];
  }
  if (last?.kind === "box") return [last.text];
  const rest = last ? last.text + reply.slice(offset + last.end) : reply;
  const [block = ""] = rest.split(EXPLANATION_LINE, 1);
  return last ? [last.text, block] : [block];
}

/** In the reply's order. Where one statement holds another, as a label may a box, the inner one counts. */
function statementsIn(reply: string): Statement[] {
  const lastOf = (pattern: RegExp) => [...reply.matchAll(pattern)].slice(-MAX_STATEMENTS);
  const marked: Statement[] = [
    ...boxesIn(reply),
    ...lastOf(TAG).map(({ 0: tag, 1: text = "", index: start }) => {
      return { kind: "label", start, end: start + tag.length, text: text.trim() } as const;
    }),
    ...lastOf(LABEL).map((match) => afterLabel(reply, match)),
    ...lastOf(LAST_LINE_MARK)
      .filter(({ 0: mark, index }) => mark !== "A:" || !/^B:/m.test(reply.slice(0, index)))
      .map((match) => restOfLine("label", reply, match)),
  ];
  // After a marked answer, "the answer is consistent with ..." is only a remark.
  const phrases = lastOf(PHRASE)
    .map((match) => restOfLine("phrase", reply, match))
    .filter(({ start, text }) => RESTATED.test(text) || marked.every((it) => it.start > start));
  const all = [...marked, ...phrases]
    .filter(({ text }) => text !== "")
    .sort((a, b) => a.start - b.start);
  return all.filter((each, index) => (all[index + 1]?.start ?? each.end) >= each.end);
}

function boxesIn(text: string): Statement[] {
  return [...text.matchAll(BOX)].slice(-MAX_STATEMENTS).flatMap(({ 0: opening, index: start }) => {
    const inside = start + opening.length;
    for (let end = inside, depth = 1; end < text.length; end++) {
      if (text[end] === "\\") end++;
      else depth += Number(text[end] === "{") - Number(text[end] === "}");
      if (depth === 0) return { kind: "box", start, end: end + 1, text: text.slice(inside, end) };
    }
    return [];
  });
}

/** Emphasis that opens before the label closes before its colon, after it, or at the line's end. */
function afterLabel(reply: string, match: RegExpExecArray): Statement {
  const [, opening, beforeColon, afterColon = ""] = match;
  const line = restOfLine("label", reply, match);
  if (!opening || beforeColon) return { ...line, text: afterColon + line.text };
  return afterColon ? line : { ...line, text: line.text.replace(/\*{1,3}\.?$/, "") };
}

function restOfLine(kind: Statement["kind"], reply: string, match: RegExpExecArray): Statement {
  const from = match.index + match[0].length;
  const rest = reply.slice(from, from + MAX_ANSWER_CHARACTERS);
  const [text = ""] = DISPLAYED.exec(rest) ?? /^\s*.*/.exec(rest) ?? [];
  return { kind, start: match.index, end: from + text.length, text: text.trim() };
}

/** Whether the text between two statements sets them side by side. */
function joins(gap: string): boolean {
  if (gap.length > MAX_GAP_CHARACTERS || CORRECTION.test(gap)) return false;
  const words = gap.replace(/\\[a-z]+|\b(?:and|the|final|answer|is)\b/gi, "");
  return HEDGE.test(words) || !/\p{L}{2}/u.test(words);
}

/** The 17 of "It is 17 or \boxed{18}". */
function alternativeBefore(text: string): string | undefined {
  const before = text.slice(-MAX_GAP_CHARACTERS).replace(/[$*]|\\[()]/g, "");
  return /(?:^|[a-z:] )(-?\d[\d.]*|[A-Z]),? or (?:maybe |perhaps )?$/m.exec(before)?.[1];
}

function alternativeIn(rest: string): string | undefined {
  const text = rest.slice(0, MAX_ANSWER_CHARACTERS).replace(/\\text\{([^{}]*)\}|\\[)\]]/g, "$1");
  const offered = [...text.matchAll(ALTERNATIVE)].find(
    ({ 0: cue, 1: value = "", index }) =>
      (index === 0 && /^\W*or\b/i.test(cue)) || ANSWER_START.test(value),
  );
  return offered?.[1]?.split(SENTENCE_BREAK)[0]?.replace(/^([^(]*)\)\.?$/, "$1");
}

function readingsOf(text: string): Readings {
  const said = unmarked(text.slice(0, MAX_ANSWER_CHARACTERS));
  const cut = said.search(EXPLANATION);
  const rest = cut < 0 ? "" : said.slice(cut);
  const isAside = /^ \([^\s()]*[\dA-Z]\)$/.test(rest) && !/[*+/=]/.test(rest);
  if (isAside || offersAlternative(rest)) return [said];
  return [...new Set([said, ...readingsOfSentence(said.slice(0, said.length - rest.length))])];
}

/** A reply that marks no answer gives it in its last sentence, unless that only ends a list of guesses. */
function unmarkedAnswer(reply: string): Readings[] {
  const [body = ""] = reply.split(EXPLANATION_LINE, 1);
  const lines = body.split("\n").filter((line) => /[\p{L}\d]/u.test(line));
  const [line, lineBefore] = [lines.at(-1)?.trim(), lines.at(-2)];
  if (line === undefined || line.length > MAX_ANSWER_CHARACTERS) return [];
  const isReasoning = (text: string | undefined) =>
    text === undefined || (/=|:\W{0,3}$|\S \S+ \S/.test(text.slice(-200)) && !/\bor$/.test(text));
  if (!isReasoning(lineBefore) || [line, lineBefore].every((it) => LISTED_CHOICE.test(it ?? "")))
    return [];
  const sentences = line.split(SENTENCE_BREAK);
  const last = isReasoning(sentences.at(-2)) ? readingsOf(sentences.at(-1) ?? "") : [];
  return [[...new Set([unmarked(line), ...last])]];
}

/** "The total is 18 pens" may mean "18 pens". */
function readingsOfSentence(sentence: string): string[] {
  if (HEDGE.test(sentence)) return [sentence];
  const parts = sentence.split(/ (?:is|are|equals):? /);
  const predicate = parts.at(-1) ?? sentence;
  const isDenied = /\bnot\b|n't\b/.test(parts.slice(0, -1).join(" ").slice(-20));
  if (isDenied) return [sentence];
  const bold = [...sentence.matchAll(/\*\*([^*]+)\*\*/g)];
  const result = /\p{L}{3} /u.test(sentence) ? predicate.split("=").at(-1) : predicate;
  const number = onlyNumberIn(sentence) ?? onlyNumberIn(result ?? "");
  const stressed = bold.length === 1 && !QUALIFIER.test(sentence.slice(0, bold[0]?.index));
  // One of these at most, or a sentence could hold two guesses.
  const inner = number ?? (stressed ? bold[0]?.[1] : undefined) ?? predicate;
  return [sentence, inner];
}

/** The one number among plain words, with the words after it, which may be its unit. */
function onlyNumberIn(sentence: string): string | undefined {
  const text = plainMath(sentence);
  const [number, other] = text.matchAll(NUMBER);
  if (!number || other) return undefined;
  const before = text.slice(0, number.index);
  const isAmongWords = /^(?:[\p{L}' ,:]|(?<=\p{L})-(?=\p{L}))*$/u.test(before);
  if (!isAmongWords || /\S$/.test(before) || QUALIFIER.test(before)) return undefined;
  return before ? text.slice(number.index) : sentence;
}
