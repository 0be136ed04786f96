/** A walk to the top of a slope. Only the seed's own action climbs, and any other slips back. */
export default class Slope {
  observationSpace = { kind: "discrete", n: 9 };
  actionSpace = { kind: "discrete", n: 3 };
  stepLimit = 20;

  reset({ random }) {
    this.up = random.below(3);
    this.height = 0;
    return { observation: 0 };
  }

  step(action) {
    this.height = Math.max(0, this.height + (action === this.up ? 1 : -1));
    return { observation: this.height, terminated: this.height === 8 };
  }

  verify() {
    return this.height === 8;
  }
}
