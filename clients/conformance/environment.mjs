// The environments of the conformance cases. `game` in env_kwargs picks one.

/** @typedef {import("rigline").SingleEnvironment<any, any>} Environment */

/**
 * Shows `first`, then each action. Its info says what the action was when it arrived.
 * `keys` orders a Dict's, since not every language's maps keep an order.
 * @param {{space: any, first: any, keys?: string[], ends?: boolean}} kwargs @returns {Environment}
 */
function mirror({ space: given, first, keys, ends = false }) {
  const space = keys
    ? { ...given, spaces: Object.fromEntries(keys.map((key) => [key, given.spaces[key]])) }
    : given;
  return {
    observationSpace: space,
    actionSpace: space,
    reset: () => ({ observation: first }),
    step: (action) => ({ observation: action, terminated: ends, info: { got: action } }),
  };
}

const [WIN, LOSE, BREAK] = [1, 2, 3];

/**
 * Counts its steps. The actions are: 0 goes on, 1 wins, 2 loses and 3 throws.
 * @param {{tasks?: any[]}} kwargs @returns {Environment}
 */
function counter({ tasks }) {
  let [count, won] = [0, false];
  return {
    observationSpace: { kind: "discrete", n: 6 },
    actionSpace: { kind: "discrete", n: 4 },
    stepLimit: 5,
    tasks,
    reset({ seed, options }) {
      [count, won] = [0, false];
      return { observation: count, info: seed === undefined ? options : { ...options, seed } };
    },
    step(action) {
      if (action === BREAK) throw new Error("the gears broke");
      won = action === WIN;
      const terminated = won || action === LOSE;
      return { observation: ++count, reward: won ? 1 : -0.25, terminated, info: { count } };
    },
    verify: () => ({ success: won, score: won ? 0.75 : 0.125 }),
  };
}

/** One step, which is won by repeating the observation: the seed modulo 4. @returns {Environment} */
function match() {
  let [target, won] = [0, false];
  return {
    observationSpace: { kind: "discrete", n: 4 },
    actionSpace: { kind: "discrete", n: 4 },
    stepLimit: 1,
    reset({ seed = 0 }) {
      [target, won] = [Number(BigInt(seed) % 4n), false];
      return { observation: target };
    },
    step(action) {
      won = action === target;
      return { observation: target, reward: Number(won), terminated: true };
    },
    verify: () => won,
  };
}

/** @type {Map<string, {opened: Promise<unknown>, open(): void}>} */
const gates = new Map();

/**
 * An agent environment that repeats each action. "wait" answers only once a lane has said "open".
 * @param {{gate?: string}} kwargs @returns {Environment}
 */
function agent({ gate = "" }) {
  if (!gates.has(gate)) {
    let open = () => {};
    const opened = new Promise((resolve) => {
      open = () => resolve(undefined);
    });
    gates.set(gate, { opened, open });
  }
  const parameters = { type: "object", properties: { word: { type: "string" } } };
  return {
    tools: [{ name: "say", parameters }],
    timeoutSeconds: 30,
    reset: () => ({ observation: "Speak." }),
    async step(action) {
      if (action === "open") gates.get(gate)?.open();
      if (action === "wait") await gates.get(gate)?.opened;
      return { observation: { text: "Heard.", data: action } };
    },
  };
}

const GAMES = { mirror, counter, match, agent };

/** @param {any} kwargs */
export default function build(kwargs) {
  return GAMES[/** @type {keyof typeof GAMES} */ (kwargs.game ?? "counter")](kwargs);
}
