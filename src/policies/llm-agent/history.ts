import { tokensIn } from "../../llm/context.js";
import type { Message, ModelToolCall, Reasoning } from "../../llm/model.js";
import { sum } from "../../util/arrays.js";
import { stepsLeftOut } from "./prompts.js";

/** What the model said to take one action. */
export interface Said {
  readonly text: string;
  readonly toolCall?: ModelToolCall | undefined;
  readonly reasoning?: Reasoning | undefined;
}

interface Turn {
  readonly said: Said;
  readonly seen: string;
}

/**
 * What an agent remembers of one leg: the first observation, which holds the task, and the latest steps.
 * Between trims it only grows at its end, so a provider's prompt cache keeps serving it.
 */
export class AgentHistory {
  private readonly turns: Turn[] = [];
  private dropped = 0;

  constructor(
    private readonly opening: string,
    private readonly maxTurns = Infinity,
  ) {}

  add(said: Said, seen: string): void {
    this.turns.push({ said, seen });
    if (this.turns.length > this.maxTurns) this.dropOldest();
  }

  /** The latest step always stays. */
  get canTrim(): boolean {
    return this.turns.length > 1;
  }

  /** Halves its size by dropping the oldest steps, so that the next trim is far off. */
  trim(): void {
    const size = () => sum(this.messages.map(tokensIn));
    const target = size() / 2;
    while (this.canTrim && size() > target) this.dropOldest();
  }

  get messages(): Message[] {
    const gap = this.dropped > 0 ? `${stepsLeftOut(this.dropped)}\n\n` : "";
    return [
      { role: "user", text: this.opening },
      ...this.turns.flatMap(({ said, seen }, index): Message[] => {
        const text = index === 0 ? gap + seen : seen;
        return [
          { role: "assistant", ...said },
          said.toolCall ? { role: "tool", text, toolCall: said.toolCall } : { role: "user", text },
        ];
      }),
    ];
  }

  private dropOldest(): void {
    this.turns.shift();
    this.dropped++;
  }
}
