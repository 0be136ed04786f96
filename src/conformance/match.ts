import { canonicalJson, isList, isObject, type Json, show } from "../core/json.js";

/** Under these keys an answer may hold nothing that the pattern lacks. */
const WHOLE = new Set(["observation", "info", "facts"]);

/** Compares one case's answers with their patterns, which clients/conformance/README.md describes. */
export class Matcher {
  private readonly named = new Map<string, Json>();

  /** The first difference, or undefined. */
  differs(pattern: Json, given: Json | undefined, path = "", whole = false): string | undefined {
    const expected = (what: string) => `${path || "the answer"} is ${show(given)}, not ${what}`;
    const [, sign, text = ""] = /^<(absent|any|has|same)(?: (.+))?>$/.exec(String(pattern)) ?? [];
    if (typeof pattern === "string" && sign) {
      const wanted = this.unmet(sign, text, given);
      return wanted && expected(wanted);
    }
    if (isList(pattern)) {
      if (!isList(given) || given.length !== pattern.length) return expected(show(pattern));
      return pattern
        .map((item, index) => this.differs(item, given[index], `${path}[${index}]`, whole))
        .find(Boolean);
    }
    if (!isObject(pattern)) return isSame(pattern, given) ? undefined : expected(show(pattern));
    if (!isObject(given)) return expected(show(pattern));
    return Object.keys(whole ? { ...pattern, ...given } : pattern)
      .map((key) => {
        const part = Object.hasOwn(pattern, key) ? (pattern[key] as Json) : "<absent>";
        const where = path ? `${path}.${key}` : key;
        return this.differs(part, given[key], where, whole || WHOLE.has(key));
      })
      .find(Boolean);
  }

  /** What the value should have been. */
  private unmet(sign: string, text: string, given: Json | undefined): string | undefined {
    if (sign === "absent") return given === undefined ? undefined : "absent";
    if (given === undefined) return "some value";
    if (sign === "has") {
      return typeof given === "string" && given.includes(text)
        ? undefined
        : `a text with "${text}"`;
    }
    if (sign !== "same") return undefined;
    const first = this.named.get(text) ?? given;
    this.named.set(text, first);
    return isSame(first, given) ? undefined : `${show(first)}, as before`;
  }
}

function isSame(a: Json, b: Json | undefined): boolean {
  return b !== undefined && canonicalJson(a) === canonicalJson(b);
}
