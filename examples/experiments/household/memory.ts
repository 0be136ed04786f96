// What the agent and its updaters share: the memory's format, and how a command is generalised.
import { jsonIn, type State } from "rigline";

/** The part of an observation that is used. It holds the same facts as the text. */
export interface Seen {
  readonly text: string;
  readonly data: {
    readonly valid_actions: readonly string[];
    readonly holding: { readonly name: string; readonly conditions: readonly string[] } | null;
  };
}

export type Memory = {
  /** For each kind of move: how often it was on offer on the way to a win, and how often it was made. */
  habits: Record<string, { offered: number; made: number }>;
  /** The commands that won, by an episode's first observation. */
  answers: Record<string, string[]>;
};

export const MEMORY_FILE = "memory.json";

export function memoryIn(state: State): Memory {
  return (jsonIn(state, MEMORY_FILE) as Memory | undefined) ?? { habits: {}, answers: {} };
}

const wordsOf = (text: string): string[] =>
  text
    .toLowerCase()
    .replace(/s\b/g, "")
    .match(/[a-z]+/g) ?? [];

/**
 * What a command is, with the names taken out. In the task "put a hot egg on the desk", "heat red egg"
 * is "heat <named>", whatever the house. Nothing here knows what any verb does.
 */
export function kindOf(command: string, { text, data }: Seen, played: readonly string[]): string {
  const task = wordsOf(text.match(/^Task:.*/m)?.[0] ?? "");
  const mark = (words: readonly string[]) =>
    task.includes(wordsOf(words.join(" ")).at(-1) ?? "") ? "<named>" : "<other>";
  const [verb, ...rest] = command.split(" ");
  const move = rest.length > 0 ? `${verb} ${mark(rest)}` : verb;
  const held = data.holding;
  const hand = held
    ? [held.name, ...held.conditions].map((word) => mark([word])).join(" ")
    : "nothing";
  return `${move} | ${played.includes(command) ? "again" : "new"} | holding ${hand}`;
}
