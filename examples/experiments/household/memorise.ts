// The control: it stores each win, for that one task.
import { type Updater, withJson } from "rigline";
import { MEMORY_FILE, memoryIn, type Seen } from "./memory.js";

export default (): Updater => ({
  attempts: 4,
  update({ state, trajectories }) {
    const memory = memoryIn(state);
    for (const { success, start, steps } of trajectories) {
      const { text } = start as unknown as Seen;
      if (success) memory.answers[text] ??= steps.map(({ action }) => String(action));
    }
    return { state: withJson(state, MEMORY_FILE, memory) };
  },
});
