// faulty.py's Ledger, in the server's own process.
import { appendFileSync } from "node:fs";

const LENGTH = 4;

export default class {
  observationSpace = { kind: "discrete", n: LENGTH + 1 };
  actionSpace = { kind: "discrete", n: 2 ** 30 };

  reset() {
    this.steps = 0;
    return { observation: 0 };
  }

  step(ticket) {
    appendFileSync(`${process.env.FAULTS_FOLDER}/tickets`, `${ticket}\n`);
    return { observation: ++this.steps, reward: 1, terminated: this.steps === LENGTH };
  }

  verify() {
    return this.steps === LENGTH;
  }
}
