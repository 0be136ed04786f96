import { readValue } from "../../core/batch.js";
import { isObject, type Json, type JsonObject, stringifyJson } from "../../core/json.js";
import type { Space } from "../../core/spaces.js";
import { type PromptOptions, readMove, textOf } from "../../policies/llm-agent/agent.js";
import { DEFAULT_SYSTEM_PROMPT, howToAct } from "../../policies/llm-agent/prompts.js";
import { at, range } from "../../util/arrays.js";
import type { Demonstration } from "../wins/demonstrations.js";

export interface Speaker {
  readonly voice: PromptOptions;
  /** The model's own replies. Without them, each is the bare action. */
  readonly said?: readonly string[] | undefined;
}

/** A win as chat-completions messages. An agent starts afresh on each leg of a Chain, so each has its own. */
export function chatsOf(win: Demonstration, space: Space, { voice, said }: Speaker): JsonObject[] {
  return win.legs.map(({ firstStep, tools, takesWholeReply }, index) => {
    const actions = win.actions.slice(firstStep, win.legs[index + 1]?.firstStep);
    // A model that is told to call tools should not be taught to type commands.
    const hasTools = tools.length > 0 && (said ? !voice.textOnly : actions.some(isObject));
    const prompt = voice.systemPrompt ?? DEFAULT_SYSTEM_PROMPT;
    const system = `${prompt}\n\n${howToAct(hasTools, takesWholeReply)}`;
    const turns = range(actions.length).flatMap((turn) => {
      const step = firstStep + turn;
      const content = textOf(readValue(space, win.observations, step));
      const seen: JsonObject = isObject(actions[turn - 1])
        ? { role: "tool", tool_call_id: callId(turn - 1), content }
        : { role: "user", content };
      const action = at(actions, turn);
      const whole = takesWholeReply && typeof action === "string" ? action : undefined;
      return [seen, reply(action, turn, said?.[step] ?? whole)];
    });
    const messages = [{ role: "system", content: system }, ...turns];
    const offered = tools.map((tool) => ({ type: "function", function: { ...tool } }));
    return { messages, ...(hasTools && { tools: offered }) };
  });
}

function callId(turn: number): string {
  return `call_${turn + 1}`;
}

function reply(action: Json, turn: number, said: string | undefined): JsonObject {
  if (!isObject(action)) return { role: "assistant", content: said ?? commandText(String(action)) };
  const called = { name: action.name ?? "", arguments: stringifyJson(action.arguments ?? {}) };
  const call = { id: callId(turn), type: "function", function: called };
  return { role: "assistant", content: said ?? "", tool_calls: [call] };
}

/** The short form, wherever the agent would read the same command back from it. */
function commandText(command: string): string {
  const text = `Action: ${command}`;
  const move = readMove({ text, toolCalls: [], finish: "stop" });
  return typeof move !== "string" && move.action === command ? text : `<action>${command}</action>`;
}
