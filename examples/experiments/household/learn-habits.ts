// Learns which kinds of move lead to a win, from the agent's own wins.
import { type Trajectory, type Updater, withJson } from "rigline";
import { kindOf, MEMORY_FILE, memoryIn, type Seen } from "./memory.js";

/** A win's moves, less each stretch that led back to something already seen. */
function withoutLoops({ start, steps }: Trajectory) {
  const moves: { seen: Seen; command: string }[] = [];
  let seen = start as unknown as Seen;
  for (const { action, observation } of steps) {
    const view = JSON.stringify(seen.data);
    const earlier = moves.findIndex((move) => JSON.stringify(move.seen.data) === view);
    if (earlier >= 0) moves.length = earlier;
    moves.push({ seen, command: String(action) });
    seen = observation as unknown as Seen;
  }
  return moves;
}

export default (): Updater => ({
  attempts: 4,
  update({ state, trajectories }) {
    const memory = memoryIn(state);
    const wins = trajectories.filter(({ success }) => success);
    for (const win of wins) {
      const played: string[] = [];
      for (const { seen, command } of withoutLoops(win)) {
        const made = kindOf(command, seen, played);
        for (const kind of new Set(
          seen.data.valid_actions.map((each) => kindOf(each, seen, played)),
        )) {
          const habit = memory.habits[kind] ?? { offered: 0, made: 0 };
          memory.habits[kind] = {
            offered: habit.offered + 1,
            made: habit.made + Number(kind === made),
          };
        }
        played.push(command);
      }
    }
    return { state: withJson(state, MEMORY_FILE, memory), summary: { wins: wins.length } };
  },
});
