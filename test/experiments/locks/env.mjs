// A lock has three dials, and its colour decides its keys. A wrong key jams it, and shows the right one.

const COLOURS = ["red", "green", "blue", "white"];
const KEYS = ["a", "b", "c"];
const SIZES = { train: 24, val: 24, gate: 16, test: 24, ood: 8 };

/** In everything that belongs to a task outside the train split. */
export const MARKER = "XYZZY";

const TASKS = Object.entries(SIZES).flatMap(([split, size]) =>
  Array.from({ length: size }, (_, number) => {
    const note = split === "train" ? "plain" : MARKER;
    const colour = split === "ood" ? "black" : COLOURS[number % COLOURS.length];
    return { id: `${split}-${note}-${number}`, attributes: { split, colour, note } };
  }),
);

export default class Locks {
  tasks = TASKS;
  stepLimit = 3;

  reset({ task }) {
    this.task = TASKS.find(({ id }) => id === task);
    this.dial = 0;
    return { observation: this.observe(), taskText: `Open ${task}.` };
  }

  step(action) {
    const key = KEYS[this.task.attributes.colour.charCodeAt(this.dial) % KEYS.length];
    if (action !== key) return { observation: this.observe(`It wanted ${key}.`), terminated: true };
    this.dial++;
    return {
      observation: this.observe(),
      reward: Number(this.verify()),
      terminated: this.verify(),
    };
  }

  observe(event = "") {
    const { colour, note } = this.task.attributes;
    return `${colour} ${this.dial}: ${note}. ${event}`;
  }

  verify() {
    return this.dial === 3;
  }

  validActions() {
    return KEYS;
  }

  stateView() {
    return { task: this.task, dial: this.dial };
  }
}
