import { sourceWith } from "../../support/rig.js";

const MOVES = [
  [1, 0],
  [0, 1],
  [-1, 0],
  [0, -1],
];
const within = (value, low, high) => Math.max(low, Math.min(high, value));
const vector = (length) => ({ kind: "box", low: -100, high: 100, shape: [length] });

/** Keeps all that changes in `state`, so that it can be restored. */
class Restorable {
  snapshot() {
    return { ...this.state };
  }
  restore(state) {
    this.state = { ...state };
  }
  verify() {
    return this.state.hasWon === true;
  }
}

/** Three things to pick up in order, with slips. The observation has two clocks and some noise. */
class Errands extends Restorable {
  observationSpace = vector(7);
  actionSpace = { kind: "discrete", n: 5 };
  stepLimit = 100;
  reset({ random }) {
    this.random = random;
    this.state = { x: random.below(3), y: random.below(3), held: 0, time: 0 };
    return this.show();
  }
  step(chosen) {
    const { state, random } = this;
    const action = random.next() < 0.1 ? random.below(4) : chosen;
    const [dx, dy] = MOVES[action] ?? [0, 0];
    [state.x, state.y] = [within(state.x + dx, 0, 7), within(state.y + dy, 0, 7)];
    if (action === 4 && `${state.x},${state.y}` === ["6,6", "1,5", "6,1"][state.held]) state.held++;
    state.time++;
    state.hasWon = state.held === 3;
    return { ...this.show(), terminated: state.hasWon };
  }
  show() {
    const { x, y, held, time } = this.state;
    const noise = [this.random.normal(), this.random.below(4)];
    return { observation: [x / 7, y / 7, held, time / 100, Math.sin(time), ...noise] };
  }
}

const SWITCHBACK = ["#######", "#.....#", "#####.#", "#.....#", "#.#####", "#.....#", "#######"];
const isWall = (x, y) => SWITCHBACK[Math.floor(y)][Math.floor(x)] === "#";

/** A puck with noisy thrust in a switchback maze. */
class Switchback extends Restorable {
  observationSpace = vector(4);
  actionSpace = { kind: "box", low: -1, high: 1, shape: [2] };
  stepLimit = 200;
  reset({ random }) {
    this.random = random;
    this.state = { x: 1.2 + random.next() / 2, y: 1.5, u: 0, v: 0 };
    return this.show();
  }
  step([pushX, pushY]) {
    const { state, random } = this;
    state.u = 0.8 * state.u + 0.05 * (pushX + 0.3 * random.normal());
    state.v = 0.8 * state.v + 0.05 * (pushY + 0.3 * random.normal());
    if (isWall(state.x + state.u, state.y)) state.u = 0;
    state.x += state.u;
    if (isWall(state.x, state.y + state.v)) state.v = 0;
    state.y += state.v;
    state.hasWon = Math.hypot(state.x - 5.5, state.y - 5.5) < 0.4;
    return { ...this.show(), terminated: state.hasWon };
  }
  show() {
    const { x, y, u, v } = this.state;
    return { observation: [x, y, u, v] };
  }
}

/** The same, which cannot be restored. */
class ReplayedSwitchback extends Switchback {
  snapshot = undefined;
}

/** The same, with its position in the info alone. */
class BlindSwitchback extends Switchback {
  observationSpace = { kind: "dict", spaces: { speed: vector(2) } };
  show() {
    const { x, y, u, v } = this.state;
    return { observation: { speed: [u, v] }, info: { puck: { place: [x, y] } } };
  }
}

/** Thirty moves, each named by a random sign. A wrong one ends the episode. */
class Signs extends Restorable {
  observationSpace = vector(2);
  actionSpace = { kind: "discrete", n: 3 };
  stepLimit = 50;
  reset({ random }) {
    this.random = random;
    this.state = { place: 0, sign: random.below(3) };
    return { observation: [0, this.state.sign] };
  }
  step(action) {
    const isRight = action === this.state.sign;
    const place = this.state.place + Number(isRight);
    this.state = { place, sign: this.random.below(3), hasWon: place === 30 };
    return { observation: [place, this.state.sign], terminated: !isRight || place === 30 };
  }
}

/** The sign names one of 200 moves, which only a policy that reads it finds quickly. */
class ManySigns extends Signs {
  actionSpace = { kind: "discrete", n: 200 };
}

/** A combination lock, where a wrong digit leads back to the start. Its noise depends on the actions. */
class Lock extends Restorable {
  observationSpace = vector(4);
  actionSpace = { kind: "discrete", n: 4 };
  stepLimit = 100;
  reset({ random }) {
    this.random = random;
    this.code = Array.from({ length: 20 }, () => random.below(4));
    this.state = { place: 0 };
    return { observation: this.show(0) };
  }
  step(action) {
    for (let draws = 0; draws < action; draws++) this.random.next();
    const { place: last } = this.state;
    const place = action === this.code[last] ? last + 1 : this.afterMistake(last);
    this.state = { place, hasWon: place === 20 };
    return { observation: this.show(place), terminated: place === 20 };
  }
  afterMistake() {
    return 0;
  }
  show(place) {
    return [place / 20, ...this.noise()];
  }
  noise() {
    return [this.random.normal(), this.random.below(5), this.random.below(5)];
  }
}

class OneHotLock extends Lock {
  observationSpace = vector(24);
  show(place) {
    return [...Array.from({ length: 21 }, (_, each) => Number(each === place)), ...this.noise()];
  }
}

/** Its lights are as seldom on as the parts of a one-hot position, but mean nothing. */
class FlickeringLock extends Lock {
  observationSpace = vector(13);
  afterMistake(place) {
    return Math.max(0, place - 1);
  }
  noise() {
    return Array.from({ length: 12 }, () => Number(this.random.next() < 0.05));
  }
}

/** A bright square on a dark screen must reach the far corner. The middle of the screen costs a life. */
class Screen extends Restorable {
  observationSpace = { kind: "box", low: 0, high: 255, shape: [32, 32], dtype: "uint8" };
  actionSpace = { kind: "discrete", n: 4 };
  stepLimit = 80;
  reset() {
    this.state = { x: 0, y: 0, lives: 100 };
    return this.show();
  }
  step(action) {
    const { state } = this;
    const [dx, dy] = MOVES[action];
    [state.x, state.y] = [within(state.x + dx, 0, 9), within(state.y + dy, 0, 9)];
    if (Math.max(Math.abs(state.x - 4.5), Math.abs(state.y - 4.5)) < 3) state.lives--;
    state.hasWon = state.x === 9 && state.y === 9;
    return { ...this.show(), terminated: state.hasWon };
  }
  show() {
    const { x, y, lives } = this.state;
    const isLit = (row, column) => Math.floor(row / 3) === y && Math.floor(column / 3) === x;
    const observation = Array.from({ length: 32 }, (_, row) =>
      Array.from({ length: 32 }, (_, column) => (isLit(row, column) ? 255 : 0)),
    );
    return { observation, info: { lives } };
  }
}

/** Place 6 shows `success`, and the episode goes on. Odd seeds start there. */
class Beacon {
  observationSpace = { kind: "discrete", n: 10 };
  actionSpace = { kind: "discrete", n: 2 };
  stepLimit = 40;
  reset({ seed }) {
    this.place = seed % 2 === 0 ? 0 : 6;
    return this.show();
  }
  step(action) {
    this.place = within(this.place + (action === 1 ? 1 : -1), 0, 9);
    return this.show();
  }
  show() {
    return { observation: this.place, info: { success: this.place === 6 } };
  }
}

/** Its reset has no info, and any first step wins. */
class Gift extends Beacon {
  reset() {
    return { observation: 0 };
  }
  step() {
    return { observation: 0, terminated: true, info: { is_success: true } };
  }
}

/** Seed 0 has a wall that cannot be passed. */
class Corridor extends Restorable {
  observationSpace = { kind: "discrete", n: 2001 };
  actionSpace = { kind: "discrete", n: 2 };
  stepLimit = 30;
  length = 10;
  reset({ seed }) {
    this.end = seed === 0 ? 5 : this.length;
    this.state = { place: 0 };
    return { observation: 0 };
  }
  step(action) {
    const place = within(this.state.place + (action === 1 ? 1 : -1), 0, this.end);
    this.state = { place, hasWon: place === this.length };
    return { observation: place, terminated: this.state.hasWon };
  }
}

class LongCorridor extends Corridor {
  stepLimit = 2010;
  length = 2000;
}

export const source = sourceWith({
  errands: Errands,
  switchback: Switchback,
  replayed: ReplayedSwitchback,
  blind: BlindSwitchback,
  signs: Signs,
  lock: Lock,
  "one-hot-lock": OneHotLock,
  "flickering-lock": FlickeringLock,
  many_signs: ManySigns,
  screen: Screen,
  beacon: Beacon,
  gift: Gift,
  corridor: Corridor,
  long_corridor: LongCorridor,
});
