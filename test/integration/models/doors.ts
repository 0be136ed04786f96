// A game that even a very small model wins some of the time, so that there is something to contrast.
export default class Doors {
  readonly stepLimit = 1;
  private hasWon = false;

  reset({ random }) {
    const door = random.pick(["front", "back", "side", "cellar"]);
    const text = `Is the ${door} door red or blue? Answer with one word.`;
    return { observation: { text, data: null } };
  }

  step(action) {
    this.hasWon = /blue/i.test(action) && !/\bred\b/i.test(action);
    const observation = { text: `${this.hasWon ? "Right" : "Wrong"}. It is blue.`, data: null };
    return { observation, reward: Number(this.hasWon), terminated: true };
  }

  verify() {
    return this.hasWon;
  }
}
