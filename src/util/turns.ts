// The server has one thread, so long synchronous work must yield to the event loop regularly.

const MIN_TURN_MS = 0.5;
const MAX_TURN_MS = 8;
/** A turn lasts this share of the time that other work took since the last one, so neither starves. */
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

/** Like `map`, for many items, and one at a time where `each` waits. */
export async function mapInTurns<Item, Result>(
  items: readonly Item[],
  each: (item: Item, index: number) => Result | Promise<Result>,
): Promise<Result[]> {
  const results: Result[] = [];
  for (const [index, item] of items.entries()) {
    const turn = giveWay();
    if (turn) await turn;
    const result = each(item, index);
    results.push(result instanceof Promise ? await result : result);
  }
  return results;
}

/** The same for work that gives no results, on items that may be made as it goes. */
export async function eachInTurns<Item>(
  items: Iterable<Item>,
  each: (item: Item) => void,
): Promise<void> {
  for (const item of items) {
    const turn = giveWay();
    if (turn) await turn;
    each(item);
  }
}

function nextTurn(): Promise<void> {
  const asked = performance.now();
  return new Promise((resolve) =>
    setImmediate(() => {
      const now = performance.now();
      const earned = (now - asked) * SHARE;
      turnEnds = now + Math.min(MAX_TURN_MS, Math.max(MIN_TURN_MS, earned));
      resolve();
    }),
  );
}
