import { counted } from "../../util/text.js";

export const DEFAULT_SYSTEM_PROMPT =
  "You are an agent in a text environment. The first message gives your task, and each later one " +
  "shows what your last action did. Complete the task in as few steps as you can.";

/** One of these follows the system prompt, whoever wrote that. */
export const HOW_TO_ACT = {
  tools: "Take one action each turn, by calling exactly one tool.",
  text:
    'Take one action each turn. You may think briefly first. End your reply with the line "Action: " ' +
    "and then the command. Put an action of several lines between <action> and </action> instead.",
  reply: "Your whole reply is passed on as it is, so write it in the form that the task asks for.",
};

export function howToAct(hasTools: boolean, takesWholeReply: boolean): string {
  if (takesWholeReply) return HOW_TO_ACT.reply;
  return HOW_TO_ACT[hasTools ? "tools" : "text"];
}

export const EMPTY_OBSERVATION = "(There is nothing to see.)";

export function stepsLeftOut(count: number): string {
  return `(Left out before this step: your first ${counted(count, "step")}.)`;
}
