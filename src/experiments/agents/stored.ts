import type { z } from "zod";
import { messageOf, RiglineError } from "../../core/errors.js";
import { parseWith } from "../../core/input/located.js";
import type { Json } from "../../core/json.js";
import { cut } from "../../rigger/designers/llm/quote.js";
import { jsonIn, type State, withJson } from "../state.js";

export function badFile(file: string, problem: string): RiglineError {
  return new RiglineError("invalid_policy", `${file}: ${problem}`);
}

export function checked<Schema extends z.ZodType>(file: string, schema: Schema, value: Json) {
  try {
    return parseWith(schema, value, "invalid_policy");
  } catch (error) {
    throw badFile(file, messageOf(error));
  }
}

/** A JSON file of the state, of version 1. A missing one holds the schema's defaults. */
export function storedAs<Schema extends z.ZodType>(file: string, schema: Schema) {
  return {
    file,
    read: (state: State) => checked(file, schema, jsonIn(state, file) ?? { version: 1 }),
    write: (state: State, value: z.output<Schema>) => withJson(state, file, value as Json),
  };
}

/** What a model wrote, made fit for one entry of a list in a prompt. */
export function oneLine(text: string, characters = 600): string {
  return cut(text.replace(/[\s\u0085]+/g, " ").trim(), characters);
}
