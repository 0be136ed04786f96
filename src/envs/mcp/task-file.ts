// The file that an `mcp:` id names: how to start the server, the tasks, and their verifier.

import { dirname, resolve } from "node:path";
import { z } from "zod";
import { parseWith } from "../../core/input/located.js";
import { isObject, type Json, type JsonObject } from "../../core/json.js";
import { anyValue } from "../../wrappers/options.js";

const object = z.custom<JsonObject>(isObject, "expected an object");
const name = z.string().min(1);
const command = z.tuple([name], z.string(), "expected a list of a program and its arguments");

const taskSchema = z.strictObject({
  id: name,
  prompt: name,
  attributes: object.default({}),
  setup: z.array(z.strictObject({ name, arguments: object.default({}) })).default([]),
  expected: anyValue.optional(),
});

const fileSchema = z.strictObject({
  server: command,
  verifier: z
    .strictObject({ tool: name.optional(), command: command.optional() })
    .refine(({ tool, command }) => !tool !== !command, "give either a tool or a command"),
  hidden_tools: z.array(name).default([]),
  submit_tool: z.string().regex(/^\w+$/, "expected one word").default("submit"),
  step_limit: z.int().min(1).default(30),
  rollout_lanes: z.int().min(1).default(8),
  tasks: z.array(taskSchema).min(1),
});

export type McpTask = z.output<typeof taskSchema>;

export interface TaskFile extends Omit<z.output<typeof fileSchema>, "server"> {
  readonly server: readonly string[];
  readonly folder: string;
  /** The files that its commands name, by what it calls them. */
  readonly named: ReadonlyMap<string, string>;
}

/** The server runs in an empty folder, so words that start with "./" or "../" are made absolute. */
export function parseTaskFile(data: Json, path: string): TaskFile {
  const file = parseWith(fileSchema, data);
  const folder = dirname(resolve(path));
  const words = [...file.server, ...(file.verifier.command ?? [])];
  const paths = words.filter((word) => /^\.\.?\//.test(word));
  const named = new Map(paths.map((word) => [word, resolve(folder, word)]));
  return { ...file, folder, named, server: file.server.map((word) => named.get(word) ?? word) };
}
