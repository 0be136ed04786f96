import { setTimeout as sleep } from "node:timers/promises";

/** Each step waits for 50 to 500 ms, as on a browser or a remote tool. */
export default class SlowText {
  random = { next: Math.random };

  /** @param {{ random: { next(): number } }} start */
  reset({ random }) {
    this.random = random;
    return { observation: "Ready." };
  }

  async step() {
    await sleep(50 + 450 * this.random.next());
    return { observation: "A line of the page. ".repeat(50) };
  }
}
