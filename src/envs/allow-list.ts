import { resolve } from "node:path";
import { canonicalUrlId, PREFIX as URL_PREFIX, urlMatcher } from "./openenv/address.js";

/** Ids that hold a path, which is compared in its resolved form so that ".." leads nowhere new. */
const PATH_PREFIXES = ["js:", "alfworld:", "textworld:", "harbor:", "swebench:", "qa:"];

/** The environment ids that the operator allowed. In a pattern, `*` is any text and `?` one character. */
export class AllowList {
  private readonly matchers: readonly ((id: string) => boolean)[];

  constructor(readonly patterns: readonly string[]) {
    this.matchers = patterns.map((pattern) => {
      if (pattern === "*") return () => true;
      if (pattern.startsWith(URL_PREFIX)) return urlMatcher(pattern);
      const expression = globOf(canonicalId(pattern));
      return (id) =>
        expression.test(canonicalId(id)) &&
        // `gym:module:ID` imports the module, so "gym:*" alone does not reach it.
        (namesModule(pattern) || !namesModule(id)) &&
        // `py:module:os.system` would leave the module, through something that it imported.
        (pattern === "py:*" || attributeSteps(id) <= attributeSteps(pattern));
    });
  }

  allows(id: string): boolean {
    return this.matchers.some((matches) => matches(id));
  }
}

export function globOf(pattern: string): RegExp {
  const source = pattern
    .replace(/[.+^${}()|[\]\\]/g, "\\$&")
    .replaceAll("*", ".*")
    .replaceAll("?", ".");
  return new RegExp(`^${source}$`);
}

/** One spelling for all those of a path or a URL. */
export function canonicalId(id: string): string {
  if (id.startsWith(URL_PREFIX)) return canonicalUrlId(id);
  const prefix = PATH_PREFIXES.find((each) => id.startsWith(each));
  if (prefix === undefined || id === `${prefix}*`) return id;
  return prefix + resolve(id.slice(prefix.length));
}

function namesModule(id: string): boolean {
  return /^gym:.*:/s.test(id);
}

function attributeSteps(id: string): number {
  const [, factory = ""] = /^py:[^:]*:(.*)$/s.exec(id) ?? [];
  return factory.split(".").length;
}
