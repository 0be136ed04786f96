// Rewrites one expression, in LaTeX or plain text, in the syntax of mathjs. Only numbers, single
// letters and the functions named here come out, whatever goes in.

import { MATH_WORDS } from "./quantity.js";

const GREEK = "alpha|beta|gamma|delta|theta|lambda|mu|rho|sigma|tau|phi|omega";
const TOKEN = new RegExp(
  String.raw`\\(?:frac|binom|${GREEK})|\\?(?:${MATH_WORDS})|\\[a-zA-Z]+|\d+(?:\.\d+)?(?:[eE][+-]?\d+)?|\.\d+|\S`,
  "g",
);
const FUNCTION = new RegExp(`^(?:${MATH_WORDS})$`);
const VARIABLE = new RegExp(String.raw`^(?:[a-zA-Z]|\\(?:${GREEK}))$`);
const MIXED_NUMBER =
  /^(-?)(\d+)(?: ?\\frac ?(?:\{(\d+)\}|(\d)) ?(?:\{(\d+)\}|(\d))| (\d+)\/(\d+))$/;
const CLOSERS: Readonly<Record<string, string>> = { "(": ")", "{": "}", "[": "]", "|": "|" };

/** `text` is in the spelling of `plainMath`. Throws if it is not mathematics that is understood here. */
export function toInfix(text: string): string {
  const [, sign, whole, ...parts] = MIXED_NUMBER.exec(text) ?? [];
  if (whole) return `${sign}(${whole} + ${parts.filter(Boolean).join(" / ")})`;
  const bare = text.replace(new RegExp(String.raw`\\[a-zA-Z]+|${MATH_WORDS}`, "g"), " ");
  // Otherwise a word would equal its anagrams, and H2O would equal HO2.
  if (/[a-zA-Z]{4}|(?<!\d)[a-zA-Z]\d|\d[a-df-zA-DF-Z]\d|(?<![\d.])0\d/.test(bare))
    throw new SyntaxError("This is a word or a code.");
  const tokens = text.replace(/(?<=\d),(?=\d{3}(?!\d))/g, "").match(TOKEN) ?? [];
  return new Translator(tokens).until(undefined);
}

export function isMixedNumber(text: string): boolean {
  return MIXED_NUMBER.test(text);
}

class Translator {
  constructor(private readonly tokens: string[]) {}

  /** Everything up to `closer`, with each implied product written out. */
  until(closer: string | undefined): string {
    let [output, followsFactor] = ["", false];
    while (this.tokens[0] !== closer) {
      const isOperator = /^[-+*/]$/.test(this.tokens[0] ?? "");
      if (followsFactor && /^[\d.]/.test(this.tokens[0] ?? ""))
        throw new SyntaxError("A number follows a factor with no operator between them.");
      output += isOperator ? this.take() : (followsFactor ? "*" : "") + this.power();
      followsFactor = !isOperator;
    }
    this.tokens.shift();
    return `(${output})`;
  }

  private power(): string {
    const base = this.atom() + (this.skip("!") ? "!" : "");
    return this.skip("^") ? `${base}^${this.exponent()}` : base;
  }

  /** As people type it: 2^10 has the exponent 10, although LaTeX would print it otherwise. */
  private exponent(): string {
    return `(${this.skip("-") ? "-" : ""}${this.power()})`;
  }

  private atom(): string {
    const token = this.take();
    const name = token.replace("\\", "");
    if (token in CLOSERS) return (token === "|" ? "abs" : "") + this.until(CLOSERS[token]);
    if (/^\.?\d/.test(token)) return token;
    if (name === "pi") return name;
    if (name === "frac") return `(${this.argument()}/${this.argument()})`;
    if (name === "binom") return `combinations(${this.argument()},${this.argument()})`;
    if (name === "sqrt") {
      if (this.tokens[0] !== "[") return `sqrt(${this.atom()})`;
      const degree = this.atom();
      return `nthRoot(${this.atom()},${degree})`;
    }
    if (FUNCTION.test(name)) return this.call(name);
    if (!VARIABLE.test(token)) throw new SyntaxError(`${token} is not understood.`);
    return this.skip("_") ? `${name}_${this.argument().replace(/[()]/g, "")}` : name;
  }

  /** Without braces, a command takes one digit, as in \frac34. */
  private argument(): string {
    const [next = ""] = this.tokens;
    if (/^\d\d/.test(next)) this.tokens.splice(0, 1, next.slice(0, 1), next.slice(1));
    return this.atom();
  }

  /** Such as \sin^2 2x or \log_2(8). */
  private call(name: string): string {
    const base = name === "log" && this.skip("_") ? `,${this.argument()}` : "";
    const exponent = this.skip("^") ? `^${this.argument()}` : "";
    const isBracketed = (this.tokens[0] ?? "") in CLOSERS;
    let argument = isBracketed ? this.atom() : this.power();
    while (!isBracketed && VARIABLE.test(this.tokens[0] ?? "")) argument += `*${this.power()}`;
    const known = name.replace("arc", "a").replace("ln", "log");
    return `(${known}(${argument}${base})${exponent})`;
  }

  private take(): string {
    const token = this.tokens.shift();
    if (token === undefined) throw new SyntaxError("The expression ends too soon.");
    return token;
  }

  private skip(token: string): boolean {
    return this.tokens[0] === token && this.tokens.shift() !== undefined;
  }
}
