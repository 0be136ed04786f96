// Action 1 walks right, and place 4 wins. Action 2 crashes. With `drifting`, no two copies start alike.
export default class {
  observationSpace = { kind: "discrete", n: 100 };
  actionSpace = { kind: "discrete", n: 3 };
  stepLimit = 8;

  constructor({ drifting, harmless }) {
    this.drifting = drifting;
    if (drifting) this.observationSpace.n = 2 ** 41;
    this.harmless = harmless;
  }

  reset() {
    this.place = 0;
    this.noise = this.drifting ? Math.floor(Math.random() * 2 ** 40) : 0;
    return { observation: 0 };
  }

  step(action) {
    if (action === 2 && !this.harmless) throw new Error("the wall fell");
    this.place += action === 1 ? 1 : 0;
    const terminated = this.place === 4;
    return { observation: this.place + this.noise, reward: Number(terminated), terminated };
  }

  verify() {
    return this.place === 4;
  }

  render() {
    return `\u001b[1m${".".repeat(this.place)}@`;
  }
}
