// The server has one thread. Long work that never waits takes turns on it with the streams.

const SHORTEST_TURN_MS = 0.5;
const LONGEST_TURN_MS = 8;
/** A turn is this share of what the streams took since the last, so a busy server starves neither. */
const SHARE = 0.25;

let turnEnds = 0;
let queue: Promise<void> = Promise.resolve();

/**
 * Call it between the steps of long work. All such work shares one turn for each pass of the event
 * loop, so ten rounds hold a stream up no longer than one does.
 */
export function giveWay(): Promise<void> | undefined {
  if (performance.now() < turnEnds) return undefined;
  queue = queue.then(nextTurn);
  return queue;
}

function nextTurn(): Promise<void> {
  const asked = performance.now();
  return new Promise((resolve) =>
    setImmediate(() => {
      const now = performance.now();
      const earned = (now - asked) * SHARE;
      turnEnds = now + Math.min(LONGEST_TURN_MS, Math.max(SHORTEST_TURN_MS, earned));
      resolve();
    }),
  );
}
