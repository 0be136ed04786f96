// The seven parts of a harness that AHE edits, and that anyone may write by hand.
import { z } from "zod";
import type { JsonObject } from "../../core/json.js";
import { SandboxedModule } from "../../wrappers/sandbox/module.js";
import { jsonIn, type State, textIn } from "../state.js";
import { badFile, checked } from "./stored.js";

const SYSTEM_FILE = "system.md";
export const LOAD_SKILL = "load_skill";
export const ASK_AGENT = "ask_agent";

const NAME = "[A-Za-z][\\w-]{0,63}";
const PART = new RegExp(
  `^((system|memory)\\.md|tools/${NAME}\\.(json|js)|middleware/${NAME}\\.js|(skills|subagents)/${NAME}\\.md)$`,
);
const FOLDERS = /^(tools|middleware|skills|subagents)\//;

export const PART_NAMES =
  "system.md, memory.md, tools/NAME.json, tools/NAME.js, middleware/NAME.js, skills/NAME.md and " +
  "subagents/NAME.md, where NAME is a letter and then letters, digits, _ or -";

export function isPart(file: string): boolean {
  return PART.test(file);
}

export interface ToolPart {
  readonly description: string;
  /** Without these two, it only describes one of the environment's tools anew. */
  readonly parameters?: JsonObject | undefined;
  readonly code?: SandboxedModule | undefined;
}

/** A skill or a sub-agent. */
export interface Described {
  /** The file's first line. */
  readonly description: string;
  readonly body: string;
}

export interface Workspace {
  readonly system: string | undefined;
  readonly memory: string | undefined;
  readonly tools: ReadonlyMap<string, ToolPart>;
  /** In the order of their names. */
  readonly middleware: readonly SandboxedModule[];
  readonly skills: ReadonlyMap<string, Described>;
  readonly subagents: ReadonlyMap<string, Described>;
}

const toolSchema = z.strictObject({
  description: z.string().trim().min(1),
  parameters: z
    .looseObject({
      type: z.literal("object"),
      properties: z.record(z.string(), z.looseObject({})).optional(),
      required: z.array(z.string()).optional(),
    })
    .optional(),
});

/** This is also the validator: it throws on the first file that is wrong. */
export async function loadWorkspace(state: State): Promise<Workspace> {
  const files = [...state.keys()].sort();
  const stray = files.find((file) => FOLDERS.test(file) && !isPart(file));
  if (stray) throw badFile(stray, `it would never be used. A harness's files are ${PART_NAMES}.`);
  const namesIn = (folder: string) =>
    files.flatMap((file) => (file.startsWith(`${folder}/`) ? [file.split(/[/.]/)[1] ?? ""] : []));
  const described = (folder: string) =>
    new Map(namesIn(folder).map((name) => [name, readDescribed(state, `${folder}/${name}.md`)]));

  const tools = new Map<string, ToolPart>();
  for (const name of new Set(namesIn("tools"))) tools.set(name, await loadTool(state, name));
  const middleware: SandboxedModule[] = [];
  for (const name of namesIn("middleware")) {
    const hooks = ["onAction", "onPrompt", "onObservation"];
    middleware.push(await compile(state, `middleware/${name}.js`, hooks));
  }
  return {
    system: textIn(state, SYSTEM_FILE)?.trim() || undefined,
    memory: textIn(state, "memory.md")?.trim() || undefined,
    tools,
    middleware,
    skills: described("skills"),
    subagents: described("subagents"),
  };
}

function compile(state: State, file: string, names: readonly string[]) {
  return SandboxedModule.compile(file, textIn(state, file) ?? "", names);
}

async function loadTool(state: State, name: string): Promise<ToolPart> {
  const [file, codeFile] = [`tools/${name}.json`, `tools/${name}.js`];
  if (!state.has(file)) throw badFile(codeFile, `it needs a description, in ${file}.`);
  if (name === LOAD_SKILL || name === ASK_AGENT) throw badFile(file, "that name is taken.");
  const { description, parameters } = checked(file, toolSchema, jsonIn(state, file) ?? null);
  if (state.has(codeFile)) {
    const schema = (parameters ?? { type: "object", properties: {} }) as JsonObject;
    return { description, parameters: schema, code: await compile(state, codeFile, ["run"]) };
  }
  if (parameters) throw badFile(file, `only a tool with code, in ${codeFile}, has parameters.`);
  return { description };
}

function readDescribed(state: State, file: string): Described {
  const [description = "", ...rest] = (textIn(state, file) ?? "").trim().split("\n");
  const body = rest.join("\n").trim();
  if (body === "") throw badFile(file, "it needs a line that says when to use it, and then text.");
  return { description: description.trim(), body };
}
