import { show } from "../../../core/json.js";
import type { Tool } from "../../../core/spaces.js";
import { commandOf } from "../../../core/tool-calls.js";
import type { AgentAction } from "../../single/interface.js";
import { VERBS, type Verb } from "./verbs.js";
import type { World } from "./world.js";

export interface HouseholdCommand {
  readonly verb: Verb;
  readonly values: readonly string[];
}

/** The verb, then each of its arguments as `slot` writes it. */
function spell(verb: Verb, slot: (key: string, choices: string | undefined) => string): string {
  const slots = Object.entries(verb.parameters).map(([key, words]) => slot(key, words?.join("|")));
  return [verb.name, ...slots].join(" ");
}

const usage = (verb: Verb) => spell(verb, (key, choices) => choices ?? key.toUpperCase());

const GRAMMAR = new Map(
  VERBS.map((verb) => {
    const pattern = new RegExp(`^${spell(verb, (_, choices) => `(${choices ?? ".+"})`)}$`);
    return [verb.name, { verb, pattern }];
  }),
);

export const COMMAND_HELP = `Commands, with full names and no articles: ${VERBS.map(usage).join(", ")}.`;

export const TOOLS: readonly Tool[] = VERBS.map(({ name, description, parameters }) => ({
  name,
  description,
  parameters: {
    type: "object",
    properties: Object.fromEntries(
      Object.entries(parameters).map(([key, words]) => [
        key,
        { type: "string", ...(words && { enum: words }) },
      ]),
    ),
    required: Object.keys(parameters),
    additionalProperties: false,
  },
}));

/** Every text command that would work now. */
export function validCommands(world: World): string[] {
  return VERBS.flatMap((verb) =>
    verb.complements(world).map((complement) => `${verb.name} ${complement}`.trim()),
  );
}

/** The command that text or a tool call stands for, or why there is none. */
export function readCommand(action: AgentAction): HouseholdCommand | string {
  // The one spelling that stock hooks compare: a synonym would get past a Contract that blocks it.
  const text = commandOf(action, TOOLS);
  const rule = GRAMMAR.get(text.split(" ", 1)[0] ?? "");
  if (!rule) return `${show(text)} is not a command.`;
  const match = rule.pattern.exec(text);
  return match ? { verb: rule.verb, values: match.slice(1) } : `Write it as: ${usage(rule.verb)}.`;
}
