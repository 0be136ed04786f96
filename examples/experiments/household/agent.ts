// An agent with no model. With an empty memory it tries commands at random, new ones first.
import { type Agent, eachEpisode } from "rigline";
import { kindOf, memoryIn, type Seen } from "./memory.js";

/** How often a move is guessed to be right, until wins say otherwise. */
const GUESS = { new: 0.2, again: 0.08 };
/** The higher, the more surely it makes the move that has been right most often. */
const RESOLVE = 2;

export default (): Agent => ({
  load(state) {
    const { habits, answers } = memoryIn(state);
    const policy = eachEpisode<Seen>((random) => {
      const played: string[] = [];
      let answer: readonly string[] | undefined;

      const choose = (seen: Seen): string => {
        // It never gives up.
        const commands = seen.data.valid_actions.filter((command) => command !== "done");
        const weights = commands.map((command) => {
          const { made, offered } = habits[kindOf(command, seen, played)] ?? {
            made: 0,
            offered: 0,
          };
          const guess = played.includes(command) ? GUESS.again : GUESS.new;
          return ((made + guess) / (offered + 1)) ** RESOLVE;
        });
        return commands[random.weighted(weights)] as string;
      };

      return (seen) => {
        answer ??= answers[seen.text] ?? [];
        const command = answer[played.length] ?? choose(seen);
        played.push(command);
        return command;
      };
    });
    return { policy: () => policy };
  },
});
