import type { Message, ModelToolCall } from "../../llm/model.js";
import { stepsLeftOut } from "./prompts.js";

/** What the model said to take one action. */
export interface Said {
  readonly text: string;
  readonly toolCall?: ModelToolCall | undefined;
}

const MAX_CHARACTERS = 24_000;

/** What an agent remembers of one leg: the first observation, which holds the task, and the latest steps. */
export class AgentHistory {
  private readonly turns: { said: Said; seen: string; size: number }[] = [];
  private dropped = 0;

  constructor(
    private readonly opening: string,
    private readonly mostTurns: number,
  ) {}

  add(said: Said, seen: string): void {
    const { turns } = this;
    const size = said.text.length + JSON.stringify(said.toolCall?.arguments ?? "").length;
    turns.push({ said, seen, size: size + seen.length });
    const isTooLong = () => turns.reduce((total, turn) => total + turn.size, 0) > MAX_CHARACTERS;
    while (turns.length > this.mostTurns || (turns.length > 1 && isTooLong())) {
      turns.shift();
      this.dropped++;
    }
  }

  get messages(): Message[] {
    const gap = this.dropped > 0 ? `\n\n${stepsLeftOut(this.dropped)}` : "";
    return [
      { role: "user", text: this.opening + gap },
      ...this.turns.flatMap(({ said, seen }): Message[] => [
        { role: "assistant", ...said },
        said.toolCall
          ? { role: "tool", text: seen, toolCall: said.toolCall }
          : { role: "user", text: seen },
      ]),
    ];
  }
}
