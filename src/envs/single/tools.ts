import type { ErrorObject, ValidateFunction } from "ajv";
import { messageOf } from "../../core/errors.js";
import { invalidAt } from "../../core/input/located.js";
import { contentHash, type JsonObject, show } from "../../core/json.js";
import type { Tool } from "../../core/spaces.js";
import { loadOnce, lruCache } from "../../util/cache.js";
import { shorten, suggest } from "../../util/text.js";

/** Tells an agent why its call is refused, or gives undefined for a good one. */
export type CallChecker = (name: string, args: JsonObject) => string | undefined;

/** Unknown keywords and formats are annotations, as the standard says. */
const AJV_OPTIONS = {
  strict: false,
  validateFormats: false,
  addUsedSchema: false,
  allErrors: true,
};
const MAX_PROBLEMS_SHOWN = 5;

const checkers = lruCache<Promise<CallChecker>>(64);

export function callChecker(tools: readonly Tool[]): Promise<CallChecker> {
  const key = contentHash(tools.map(({ name, parameters }) => [name, parameters]));
  return loadOnce(checkers, key, async () => {
    if (tools.length === 0) return () => "There are no tools here. Answer in plain text.";
    const validators = await compile(tools);
    return (name, args) => {
      const validate = validators.get(name);
      if (!validate)
        return `There is no tool ${show(name)}.${suggest(name, [...validators.keys()])}`;
      if (validate(args)) return undefined;
      const problems = (validate.errors ?? []).slice(0, MAX_PROBLEMS_SHOWN).map(explain);
      return `The call to ${show(name)} is refused: ${problems.join("; ")}.`;
    };
  });
}

async function compile(tools: readonly Tool[]): Promise<Map<string, ValidateFunction>> {
  const [{ Ajv }, { Ajv2020 }] = await Promise.all([import("ajv"), import("ajv/dist/2020.js")]);
  const [draft7, latest] = [new Ajv(AJV_OPTIONS), new Ajv2020(AJV_OPTIONS)];
  return new Map(
    tools.map(({ name, parameters }, index) => {
      try {
        const ajv = String(parameters.$schema).includes("draft-07") ? draft7 : latest;
        return [name, ajv.compile(parameters)];
      } catch (error) {
        const why = `this is not a valid JSON Schema: ${shorten(messageOf(error), 300)}.`;
        throw invalidAt(["tools", index, "parameters"], why);
      }
    }),
  );
}

function explain({ instancePath, keyword, params, message }: ErrorObject): string {
  const path = instancePath.slice(1).replaceAll("/", ".");
  const inside = (key: string) => show(path === "" ? key : `${path}.${key}`);
  if (keyword === "required") return `${inside(params.missingProperty)} is missing`;
  if (keyword === "additionalProperties") {
    return `${inside(params.additionalProperty)} is not an argument`;
  }
  const subject = path === "" ? "the arguments" : show(path);
  return `${subject} ${keyword === "enum" ? `must be one of ${show(params.allowedValues)}` : message}`;
}
