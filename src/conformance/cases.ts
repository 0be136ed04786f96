import { readdirSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { z } from "zod";
import { fileDocument, withDocument } from "../core/input/document.js";
import { parseWith } from "../core/input/located.js";
import { canonicalJson, isList, isObject, type Json, type JsonObject, show } from "../core/json.js";
import { PACKAGE_ROOT } from "../wire/definitions.js";

export const SUITE_FOLDER = join(PACKAGE_ROOT, "clients", "conformance");

const object = z.custom<JsonObject>(isObject, "expected an object");
const fileSchema = z.array(
  z.strictObject({
    rule: z.string(),
    /** A client may answer that it does not support this. */
    optional: z.boolean().default(false),
    calls: z.array(z.strictObject({ send: object, expect: object.default({}) })).min(1),
  }),
);

export type ConformanceCase = z.output<typeof fileSchema>[number];

/** Each rule starts with its file's name. */
export async function loadCases(): Promise<ConformanceCase[]> {
  const folder = join(SUITE_FOLDER, "cases");
  const cases: ConformanceCase[] = [];
  for (const file of readdirSync(folder).sort()) {
    if (!file.endsWith(".yaml")) continue;
    const document = fileDocument(readFileSync(join(folder, file)), file, "internal");
    const read = await withDocument(document, (data) => parseWith(fileSchema, data, "internal"));
    cases.push(...read.map((one) => ({ ...one, rule: `${basename(file, ".yaml")}: ${one.rule}` })));
  }
  return cases;
}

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
