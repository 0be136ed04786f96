import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

/** A step whose action names a file lasts until that file exists. */
export default class Gated {
  reset() {
    return { observation: "ready" };
  }

  async step(action) {
    while (action.startsWith("/") && !existsSync(action)) await sleep(5);
    return { observation: `did ${action}`, info: { length: action.length } };
  }
}
