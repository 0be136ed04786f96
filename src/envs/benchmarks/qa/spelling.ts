// Puts the ways of writing one answer into one form, without working out any value.

const WRAPPED =
  /^(?:(\*\*|\$\$?|["'`])(.+)\1|\\[([](.+)\\[)\]]|\\(?:text(?:bf|rm)?|math(?:bf|rm))\{([^{}]+)\}|\( ?([a-z]) ?\))$/is;
const DECIMAL = /^([+-]?)([1-9]\d{0,2}(?:,\d{3})+|0|[1-9]\d*|(?=\.\d))(?:\.(\d+))?$/;
const MAX_WRAPPINGS = 4;

const THOUSANDS_MARK = /(?<=\d) ?(?:, ?\\!|\{,\}|\\,) ?(?=\d{3}(?!\d))/g;
const SYMBOL = /\\[a-zA-Z]+|\\.|\*\*|<=|>=|[^\w\s]/g;
/** Each symbol's usual spelling, and then its others. Those of "" and " " only affect the layout. */
const SYNONYMS = {
  "": String.raw`\left \right \big \Big \bigl \bigr \displaystyle \! \( \) \[ \] \$ $ € £ ¥`,
  " ": String.raw`\, \; \: \quad \qquad ~`,
  "\\frac": String.raw`\dfrac \tfrac \cfrac`,
  "\\binom": String.raw`\dbinom \tbinom`,
  "\\text": String.raw`\mbox \textbf \textrm \textit \mathrm \mathbf \operatorname`,
  "*": String.raw`\cdot \times × · ⋅`,
  "/": String.raw`\div ÷`,
  "^": "**",
  "^2": "²",
  "^3": "³",
  "^\\circ ": String.raw`° \degree`,
  "%": String.raw`\%`,
  "≤": String.raw`\le \leq \leqslant <=`,
  "≥": String.raw`\ge \geq \geqslant >=`,
  "<": String.raw`\lt`,
  ">": String.raw`\gt`,
  "±": String.raw`\pm`,
  "∪": String.raw`\cup`,
  "∈": String.raw`\in`,
  "≈": String.raw`\approx`,
  "∞": String.raw`\infty`,
  "\\pi ": "π",
  "\\sqrt ": "√",
};
const USUAL_SYMBOLS = new Map([
  ...Object.entries(SYNONYMS).flatMap(([usual, others]) =>
    others.split(" ").map((other) => [other, usual] as const),
  ),
  ["\\ ", " "],
]);

/** The form in which answers are compared as text. */
export function normalizeAnswer(answer: string): string {
  return unmarked(answer).toLowerCase();
}

/** Without extra spacing, markup around it or a full stop, and a number in one spelling. */
export function unmarked(answer: string): string {
  // Not NFKC, which would turn 2² into 22.
  let text = answer.normalize("NFC").replace(/\s+/g, " ").replaceAll("−", "-");
  text = text.replace(/[‘’]/g, "'").replace(/[“”]/g, '"');
  for (let left = MAX_WRAPPINGS; left > 0; left--) {
    text = text
      .trim()
      .replace(/(?<=[^.])\.$/, "")
      .replace(WRAPPED, "$2$3$4$5");
  }
  return plainDecimal(text) ?? text;
}

/** A decimal number in one spelling. One with a leading zero, such as 007, is a code and not a number. */
export function plainDecimal(text: string): string | undefined {
  const [, sign, whole = "", fraction = ""] = DECIMAL.exec(text) ?? [];
  if (sign === undefined) return undefined;
  const kept = fraction.slice(0, [...fraction].findLastIndex((digit) => digit !== "0") + 1);
  const digits = (whole.replaceAll(",", "") || "0") + (kept && `.${kept}`);
  return sign === "-" && digits !== "0" ? `-${digits}` : digits;
}

/** LaTeX or plain mathematics with one spelling for each symbol, and no layout commands. */
export function plainMath(answer: string): string {
  return unmarked(answer)
    .replace(/\*\*(?=\S)([^*]+)\*\*(?!\w)/g, "$1")
    .replace(THOUSANDS_MARK, "")
    .replace(SYMBOL, (symbol) => USUAL_SYMBOLS.get(symbol) ?? symbol)
    .replace(/ +/g, " ")
    .trim();
}

/** Without the spaces and braces that mean nothing. A space between two numbers or two words stays. */
export function compactMath(answer: string): string {
  return plainMath(answer)
    .replace(/(\\[a-zA-Z]+) /g, "$1")
    .replace(/(?<!\d) (?=\d)|(?<=\d) (?!\d)|(?<=[^\p{L}\d]) | (?=[^\p{L}\d])/gu, "")
    .replace(/([_^])\{(\w)\}(?!\d)/g, "$1$2");
}
