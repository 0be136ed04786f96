import type { RE2JS } from "re2js";
import { z } from "zod";
import { messageOf } from "../../core/errors.js";
import type { DataPath } from "../../core/input/located.js";
import { lazyPackage } from "../../util/lazy.js";
import { badWrapper } from "../options.js";

const re2 = lazyPackage<typeof import("re2js")>("re2js");

/** A search costs the text's length times this many instructions, at worst. */
const MAX_PROGRAM_SIZE = 2000;
/** Stacked replacements could otherwise multiply a text's length without end. */
const MAX_RESULT_CHARACTERS = 1_000_000;
/** Each search is linear, but a few patterns scan to the end of the text for every match. */
const MAX_REPLACE_MS = 1000;

export const patternText = z.string().min(1).max(1000);

/** Compiles every pattern in a stock hook's options. An action may hold any key, and is no option. */
export function checkPatterns(options: unknown, path: DataPath = []): void {
  if (typeof options !== "object" || options === null) return;
  for (const [key, value] of Object.entries(options)) {
    const place = [...path, Array.isArray(options) ? Number(key) : key];
    if (key === "pattern" || key === "find") new Pattern(String(value), place);
    else if (key !== "actions" && key !== "pairs") checkPatterns(value, place);
  }
}

/** A regular expression from a client or a model. RE2 never backtracks, so it is safe to run here. */
export class Pattern {
  private readonly compiled: RE2JS;

  /** `path` is where the pattern stands in the hook's options. */
  constructor(source: string, path: DataPath) {
    if (source.includes("\b")) {
      const fix = 'YAML and Python read "\\b" so. Use single quotes in YAML, and r"..." in Python.';
      throw badWrapper(path, `this pattern holds a backspace, not a word boundary. ${fix}`);
    }
    const { RE2JS, RE2JSSyntaxException } = re2();
    try {
      this.compiled = RE2JS.compile(source, RE2JS.CASE_INSENSITIVE);
    } catch (error) {
      const why = error instanceof RE2JSSyntaxException ? error.getDescription() : messageOf(error);
      const syntax = "Patterns use RE2 syntax, which has no lookaround or backreferences.";
      throw badWrapper(path, `this is not a pattern: ${why}. ${syntax}`);
    }
    if (this.compiled.programSize() > MAX_PROGRAM_SIZE) {
      throw badWrapper(path, "this pattern is too large. Use smaller repeat counts.");
    }
  }

  foundIn(text: string): boolean {
    return this.compiled.test(text);
  }

  /** Replaces each match that is not empty. The replacement is plain text: "$1" stays "$1". */
  replace(text: string, replacement: string): string {
    if (!this.foundIn(text)) return text;
    const matcher = this.compiled.matcher(text);
    const deadline = performance.now() + MAX_REPLACE_MS;
    let [result, copied] = ["", 0];
    while (matcher.find()) {
      if (performance.now() > deadline) throw new Error("its pattern took over a second");
      if (matcher.start() === matcher.end()) continue;
      result += text.slice(copied, matcher.start()) + replacement;
      copied = matcher.end();
      if (result.length > Math.max(text.length, MAX_RESULT_CHARACTERS)) {
        throw new Error("it made a text of over a million characters");
      }
    }
    return result + text.slice(copied);
  }
}
