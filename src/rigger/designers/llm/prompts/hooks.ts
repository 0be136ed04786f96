import { isList, isObject, type Json, type JsonObject } from "../../../../core/json.js";
import { wrappersJsonSchema } from "../../../../wrappers/config/json-schema.js";
import { STOCK_HOOKS } from "../../../../wrappers/hooks/index.js";

/** Every stock hook and its options, from the wrapper sets' schema, at a fraction of its size. */
export function hookReference(): string {
  const definitions = wrappersJsonSchema().definitions as Record<string, JsonObject>;
  const explained = new Set<string>();
  // Many hooks share an option, which is explained where it first appears.
  const explain = (name: string, { description }: JsonObject) => {
    const isNew = description !== undefined && !explained.has(`${name} ${description}`);
    explained.add(`${name} ${description}`);
    return isNew ? ` (${String(description).replace(/\.$/, "")})` : "";
  };
  const options = ({ properties, required }: JsonObject): string =>
    Object.entries(properties as Record<string, JsonObject>)
      .filter(([name]) => name !== "use")
      .map(([name, option]) => {
        const mark = isList(required) && required.includes(name) ? "*" : "";
        return `${name}${mark}: ${typeOf(option)}${explain(name, option)}`;
      })
      .join(", ");
  const typeOf = (schema: Json | undefined): string => {
    if (isList(schema)) return `[${schema.map(typeOf).join(", ")}]`;
    if (!isObject(schema)) return "action";
    if (isList(schema.enum)) return schema.enum.join("|");
    if (schema.type === "object") return `{${options(schema)}}`;
    if (schema.type !== "array") return String(schema.type ?? "action");
    return isList(schema.items) ? typeOf(schema.items) : `[${typeOf(schema.items)}]`;
  };
  return [...STOCK_HOOKS.keys()]
    .map((name) => [name, definitions[name] as JsonObject] as const)
    .map(([name, hook]) => `- ${name}: ${hook.description} ${options(hook)}`)
    .join("\n");
}
