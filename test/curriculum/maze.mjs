/** Action 1 walks towards the end. The constructor takes the map, and a reset takes the length. */
export default class Maze {
  observationSpace = { kind: "discrete", n: 2 };
  actionSpace = { kind: "discrete", n: 2 };
  stepLimit = 10;

  constructor({ map }) {
    this.map = map;
  }

  reset({ options: { length } }) {
    this.left = length;
    return { observation: 0, info: { map: this.map, length } };
  }

  step(action) {
    this.left -= action;
    return { observation: 1, terminated: this.left === 0 };
  }

  verify() {
    return this.left === 0;
  }
}
