export interface AnswerChoice {
  readonly letter: string;
  readonly text: string;
}

const ANSWER_LINE = /^[ \t*#]*?(\*{0,3})(?:final |exact )?answer(\**)[ \t]*:(\**)\s*(.*)$/gim;
const CONFIDENCE_LINE = /^[ \t*#]*confidence\**[ \t]*:[ \t*]*(\d{1,3}(?:\.\d+)?)[ \t]*%/gim;
const BOX = "\\boxed{";
const WRAPPED = /^(?:(\*\*|\$\$?|["'`])(.+)\1|\\\((.+)\\\)|\\text\{([^{}]+)\})$/s;
const DECIMAL = /^([+-]?)(\d{1,3}(?:,\d{3})+|0|[1-9]\d*|(?=\.\d))(?:\.(\d+))?$/;
const MAX_WRAPPINGS = 4;

export function letterAt(index: number): string {
  return String.fromCharCode(65 + index);
}

export function matchesExactly(reply: string, answers: readonly string[]): boolean {
  const given = [reply, finalAnswer(reply)].map(normalizeAnswer);
  return answers.some((answer) => given.includes(normalizeAnswer(answer)));
}

/** The letter that a reply settles on. One that hedges, as "A or B" does, has none. */
export function chosenLetter(reply: string, choices: readonly AnswerChoice[]): string | undefined {
  const said = finalAnswer(reply);
  const given = normalizeAnswer(said);
  const [, mark, rest] = /^\(?([a-z])(?:[.):]+ ?(.*))?$/s.exec(given) ?? [];
  const marked = choices.find(({ letter }) => letter.toLowerCase() === mark);
  if (marked && (!rest || normalizeAnswer(rest) === normalizeAnswer(marked.text)))
    return marked.letter;
  const alike = choices.filter(({ text }) => normalizeAnswer(text) === given);
  // Case may be all that sets two choices apart, as with the genotypes Aa and aa.
  return alike.find(({ text }) => alike.length === 1 || unmarked(text) === unmarked(said))?.letter;
}

/** From 0 to 100, where the reply has HLE's "Confidence: 80%" line. */
export function statedConfidence(reply: string): number | undefined {
  const stated = Number([...reply.matchAll(CONFIDENCE_LINE)].at(-1)?.[1]);
  return stated <= 100 ? stated : undefined;
}

/** The last "Answer:" line or else the whole reply, and in that the last `\boxed{}`. */
function finalAnswer(reply: string): string {
  const said = lastAnswerLine(reply) ?? reply;
  const box = said.lastIndexOf(BOX);
  if (box < 0) return said;
  for (let end = box + BOX.length, depth = 1; end < said.length; end++) {
    depth += Number(said[end] === "{") - Number(said[end] === "}");
    if (depth === 0) return said.slice(box + BOX.length, end);
  }
  return said;
}

/** Emphasis that opens before the label closes before its colon, after it, or at the line's end. */
function lastAnswerLine(reply: string): string | undefined {
  const [, opening, beforeColon, afterColon, rest] = [...reply.matchAll(ANSWER_LINE)].at(-1) ?? [];
  if (rest === undefined) return undefined;
  if (!opening || beforeColon) return afterColon + rest;
  return afterColon ? rest : rest.trimEnd().replace(/\*{1,3}\.?$/, "");
}

/** The form in which answers are compared. */
export function normalizeAnswer(answer: string): string {
  return unmarked(answer).toLowerCase();
}

/** Without spacing, markup around it or a full stop, and a number in one spelling. */
function unmarked(answer: string): string {
  // Not NFKC, which would turn 2² into 22.
  let text = answer.normalize("NFC").replace(/\s+/g, " ").replaceAll("−", "-");
  text = text.replace(/[‘’]/g, "'").replace(/[“”]/g, '"');
  for (let left = MAX_WRAPPINGS; left > 0; left--) {
    text = text
      .trim()
      .replace(/(?<=[^.])\.$/, "")
      .replace(WRAPPED, "$2$3$4");
  }
  const [, sign, whole = "", fraction = ""] = DECIMAL.exec(text) ?? [];
  if (sign === undefined) return text;
  const kept = fraction.slice(0, [...fraction].findLastIndex((digit) => digit !== "0") + 1);
  const digits = (whole.replaceAll(",", "") || "0") + (kept && `.${kept}`);
  return sign === "-" && digits !== "0" ? `-${digits}` : digits;
}
