import { z } from "zod";
import { type Batch, batchOf, readValue, type TensorColumn } from "../../core/batch.js";
import { type Scalar, scalarAt } from "../../core/dtypes.js";
import type { Description } from "../../core/environment.js";
import type { Frame } from "../../core/frame.js";
import { type DataPath, under } from "../../core/input/located.js";
import { canonicalJson, type Json } from "../../core/json.js";
import { isWritten, type Space, showSpace } from "../../core/spaces.js";
import { commandOf, toolsOf } from "../../core/tool-calls.js";
import { at } from "../../util/arrays.js";
import { suggest } from "../../util/text.js";
import { anyValue, badWrapper, checkAction } from "../options.js";
import { Pattern, patternText } from "./pattern.js";

/** Says whether one lane's action is among some actions. */
export type ActionMatcher = (actions: Batch, lane: number) => boolean;

/** The options that choose some actions. An action is chosen if any of them matches it. */
export const choiceOptions = {
  actions: z.array(anyValue).optional().describe("Chooses these actions."),
  pattern: patternText.optional().describe("Chooses text actions that hold this pattern."),
  tools: z.array(z.string()).optional().describe("Chooses the calls of these tools."),
};

export type ActionChoice = z.output<z.ZodObject<typeof choiceOptions>>;

/** Matches the chosen actions, or gives undefined where the options choose none. */
export function matchChosen(
  choice: ActionChoice,
  description: Description,
): ActionMatcher | undefined {
  const { actions, pattern, tools } = choice;
  const matchers = [
    actions && matchActions(actions, description, ["actions"]),
    pattern === undefined ? undefined : matchPattern(pattern, description),
    tools && matchTools(tools, description),
  ].filter((matcher) => matcher !== undefined);
  if (matchers.length <= 1) return matchers[0];
  return (batch, lane) => matchers.some((matches) => matches(batch, lane));
}

/** The same, where the options at `path` must choose some. */
export function matchRequired(
  choice: ActionChoice,
  description: Description,
  path: DataPath = [],
): ActionMatcher {
  requireChoice(choice, path);
  return under(path, () => matchChosen(choice, description)) as ActionMatcher;
}

export function requireChoice(
  { actions, pattern, tools }: ActionChoice,
  path: DataPath = [],
): void {
  if (actions || pattern !== undefined || tools) return;
  throw badWrapper(path, 'choose some actions, with "actions", "pattern" or "tools".');
}

export const ANY_ACTION: ActionMatcher = () => true;

/** Matches by value. `path` is where the actions stand in the hook's options. */
export function matchActions(
  listed: readonly Json[],
  description: Description,
  path: DataPath,
): ActionMatcher {
  const space = description.actionSpace;
  for (const [index, action] of listed.entries())
    checkAction(description, action, [...path, index]);
  const keys = new Set(listed.map((action) => keyOf(space, action)));
  return (actions, lane) => keys.has(keyAt(space, actions, lane));
}

/** Equal for actions that count as the same one. */
export type ActionKey = Scalar | string;

export function keyOf(space: Space, action: Json): ActionKey {
  if (space.kind === "agent_action") return commandOf(action, space.tools);
  if (space.kind === "text") return String(action);
  // It passes through the space's dtype, so that 0.1 matches a float32 0.1.
  const held = readValue(space, batchOf(space, [action]), 0);
  return space.kind === "discrete" ? (held as Scalar) : canonicalJson(held);
}

export function keyAt(space: Space, actions: Batch, lane: number): ActionKey {
  if (space.kind === "discrete") return scalarAt(at(actions, 0) as TensorColumn, lane);
  return keyOf(space, readValue(space, actions, lane));
}

export function matchPattern(source: string, { actionSpace, name }: Description): ActionMatcher {
  if (!isWritten(actionSpace)) {
    const problem = `a pattern needs text actions, and ${name} takes ${showSpace(actionSpace)}.`;
    throw badWrapper(["pattern"], `${problem} Choose its actions by value.`);
  }
  const pattern = new Pattern(source.normalize(), ["pattern"]);
  return (actions, lane) => {
    const action = readValue(actionSpace, actions, lane);
    const command = commandOf(action, toolsOf(actionSpace));
    if (pattern.foundIn(command)) return true;
    return typeof action === "string" && action !== command && pattern.foundIn(action.normalize());
  };
}

/** Matches a tool's calls, and the text commands that start with its name. */
export function matchTools(names: readonly string[], description: Description): ActionMatcher {
  const space = description.actionSpace;
  const known = toolsOf(space).map((tool) => tool.name);
  if (known.length === 0) throw badWrapper(["tools"], `${description.name} has no tools.`);
  for (const [index, name] of names.entries()) {
    if (known.includes(name)) continue;
    throw badWrapper(["tools", index], `unknown tool "${name}".${suggest(name, known)}`);
  }
  const starts = names.map((name) => `${commandOf(name, [])} `);
  return (actions, lane) => {
    const command = `${keyAt(space, actions, lane)} `;
    return starts.some((start) => command.startsWith(start));
  };
}

/** In `onTransition`: the action reached the environment, which carried it out. */
export function tookEffect(frame: Frame, lane: number): boolean {
  return frame.blocked[lane] === undefined && frame.invalid[lane] === 0;
}
