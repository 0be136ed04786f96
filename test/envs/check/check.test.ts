import { describe, expect, test } from "vitest";
import { checkEnvironment } from "../../../src/envs/check/check.js";
import { catalog } from "../../support/drive.js";
import { sourceOf } from "../support.js";

/** A sound environment: ten steps along a line, to end on the right. */
class Walk {
  observationSpace = { kind: "box", low: -20, high: 20, shape: [] };
  actionSpace = { kind: "discrete", n: 4 };
  stepLimit = 10;
  reset({ random }) {
    this.random = random;
    this.place = -random.next();
    return { observation: this.place };
  }
  step(action) {
    this.place += action * this.random.next() - 0.5;
    return { observation: this.place, invalid: action === 3 };
  }
  verify() {
    return this.place > 0;
  }
  validActions() {
    return [0, 1, 2];
  }
  stateView() {
    return { place: this.place };
  }
}

/** A Walk with some members replaced. They can call the originals as `sound`. */
const walkWith = (changes) => () => Object.assign(new Walk(), changes);
const sound = Walk.prototype;

async function failuresOf(source, ref = { id: "walk" }) {
  const { checks } = await checkEnvironment(source, ref, { episodes: 2 });
  const failed = checks.filter((check) => check.status === "failed");
  return failed.map(({ name, problem, advice }) => `${name}: ${problem} ${advice}`);
}

let ticks = 0;
const oneWalk = new Walk();

const FLAWS = {
  "throws on an action": [
    walkWith({ step: (action) => ({ observation: [0, 0][action].valueOf() }) }),
    /^stepping: On seed 0, at step \d+ \(2\): walk: step\(\) threw TypeError/,
  ],
  "returns an observation of the wrong shape": [
    walkWith({ step: () => ({ observation: [1, 2] }) }),
    /^stepping: .*not in observationSpace: expected a number/,
  ],
  "ignores its seed": [
    walkWith({ step: () => ({ observation: 0, reward: ticks++ }) }),
    /^determinism: On seed 0, at step 1 .*reward was \d+ the first time.*Draw all randomness/,
  ],
  "ignores its seed only past doors that random play seldom opens": [
    walkWith({
      reset() {
        this.place = -7;
        return { observation: this.place };
      },
      step(action) {
        if (action === 0) this.place++;
        const reward = this.place === -1 ? ticks++ : 0;
        return { observation: this.place, reward, terminated: action !== 0 };
      },
    }),
    /^determinism: .*at step 6 \(0\): reward was/,
  ],
  "takes only small seeds": [
    walkWith({
      reset(start) {
        if (start.seed > 99) throw new Error("no such level");
        return sound.reset.call(this, start);
      },
    }),
    /^stepping: On seed \d{7,}, at the reset: .*no such level.*every seed/s,
  ],
  "leaves out of its snapshot what shows only in the verdict": [
    walkWith({
      reset() {
        this.steps = 0;
        return { observation: 0 };
      },
      step() {
        this.steps++;
        return { observation: 0 };
      },
      verify() {
        return this.steps === 10;
      },
      snapshot: () => null,
      restore() {},
    }),
    /^resettability: After a Stage of 8 actions: .*verdict.success was true.*snapshot\(\)/,
  ],
  "gives a success value that is no number": [
    walkWith({
      verify: undefined,
      step: () => ({ observation: 0, info: { is_success: "False" } }),
    }),
    /^verdict: .*info\["is_success"\] is "False"/,
  ],
  "seeds only once": [
    walkWith({
      reset(start) {
        return sound.reset.call(this, { random: this.random ?? start.random });
      },
    }),
    /^determinism: On seed 0, at the reset: observation was .*Seed at every reset/,
  ],
  "shares state between copies": [() => oneWalk, /^determinism: .*played beside it/],
  "keeps a change after its end": [
    walkWith({
      worn: 0,
      step(action) {
        return { ...sound.step.call(this, action), reward: this.worn++ };
      },
    }),
    /^resettability: .*reward was 0 the first time, and 10 the second.*follows a played episode/,
  ],
  "tidies up only at its end": [
    walkWith({
      steps: 0,
      step(action) {
        this.steps = (this.steps + 1) % 10;
        return { ...sound.step.call(this, action), reward: this.steps };
      },
    }),
    /^resettability: .*in the middle of another/,
  ],
  "cannot reset mid-episode": [
    walkWith({
      steps: 0,
      reset(start) {
        if (this.steps % 10 !== 0) throw new Error("still running");
        return sound.reset.call(this, start);
      },
      step(action) {
        this.steps++;
        return sound.step.call(this, action);
      },
    }),
    /^resettability: .*reset\(\) threw Error: still running/,
  ],
  "leaves its Box": [
    walkWith({ observationSpace: { kind: "box", low: -1, high: 0, shape: [] } }),
    /^spaces: .*outside its space: .* is out of range.*Widen/,
  ],
  "lists an action outside the space": [
    walkWith({ validActions: () => [0, 4] }),
    /^spaces: .*a listed action does not fit: 4 is out of range/,
  ],
  "lists only an invalid action": [
    walkWith({ validActions: () => [3] }),
    /^spaces: On seed 0, at step 1 \(3\): the action was listed as valid, but step calls it invalid/,
  ],
  "lists one invalid action among many, at the start only": [
    walkWith({
      actionSpace: { kind: "discrete", n: 40 },
      step(action) {
        this.place = 1;
        return { observation: 0, invalid: action === 3 };
      },
      validActions() {
        return this.place < 0 ? [...new Array(40).keys()] : [0];
      },
    }),
    /^spaces: On seed 0, at the reset: 3 is listed as valid there, but step calls it invalid/,
  ],
  "has no verdict": [
    walkWith({ verify: undefined }),
    /^verdict: .*nothing says whether.*--success/,
  ],
  "never ends and has no verdict": [
    walkWith({ verify: undefined, stepLimit: undefined, step: () => ({ observation: 0 }) }),
    /^verdict: .*no end and no verdict after 200 steps/,
  ],
  "starts won": [
    walkWith({ verify: () => true }),
    /^verdict: On seed 0, at the reset: .*already won/,
  ],
  "starts won by its info": [
    walkWith({
      verify: undefined,
      reset: () => ({ observation: 0, info: { is_success: true } }),
      step: () => ({ observation: 0, info: { is_success: false } }),
    }),
    /^verdict: .*already won/,
  ],
  "has a state view that draws random numbers": [
    walkWith({
      stateView() {
        return this.random.next() < 2;
      },
    }),
    /^verdict: .*at step \d.*observation was .*Inspecting the environment changed its episode/,
  ],
  "has a state view that reads a clock": [
    walkWith({ stateView: () => ({ time: ticks++ }) }),
    /^verdict: .*at the reset: stateView.time was/,
  ],
};

describe("the checker", () => {
  test("passes a sound environment, and counts what it played", async () => {
    const report = await checkEnvironment(sourceOf(walkWith({})), { id: "walk" });
    expect(report.checks.map((check) => check.status)).toEqual(new Array(5).fill("passed"));
    expect(report).toMatchObject({ episodes: 5, ended: 5, steps: 50 });
  });

  test.each(["cartpole", "game24", "household", "gym:FrozenLake-v1"])("passes %s", async (id) => {
    expect(await failuresOf(catalog, { id })).toEqual([]);
  });

  test.each(Object.keys(FLAWS))("fails just one check of an environment that %s", async (flaw) => {
    const [build, message] = FLAWS[flaw];
    expect(await failuresOf(sourceOf(build))).toEqual([expect.stringMatching(message)]);
  });

  test("takes a success rule in place of a verifier, even one that no steps would meet", async () => {
    const ref = { id: "walk", success: { return_at_least: -1 } };
    expect(await failuresOf(sourceOf(walkWith({ verify: undefined })), ref)).toEqual([]);
  });

  test("fails a success rule whose key no episode has", async () => {
    const ref = { id: "walk", success: { info: "solvd" } };
    expect(await failuresOf(sourceOf(walkWith({})), ref)).toEqual([
      expect.stringMatching(/^verdict: No episode had the info key .*solvd/),
    ]);
  });

  test("passes an environment with no limit that is silent until it is won", async () => {
    const silent = walkWith({
      verify: undefined,
      stepLimit: undefined,
      reset({ seed }) {
        this.isEasy = seed === 1;
        return { observation: 0 };
      },
      step() {
        const win = { terminated: true, info: { is_success: true } };
        return { observation: 0, ...(this.isEasy && win) };
      },
    });
    expect(await failuresOf(sourceOf(silent))).toEqual([]);
  });

  test("passes snapshots that hold all the state", async () => {
    const saves = walkWith({
      snapshot() {
        return this.place;
      },
      restore(place) {
        this.place = place;
      },
    });
    expect(await failuresOf(sourceOf(saves))).toEqual([]);
  });

  test("skips what it cannot judge after a failure", async () => {
    const { checks } = await checkEnvironment(sourceOf(FLAWS["ignores its seed"][0]), {
      id: "walk",
    });
    expect(checks.find((check) => check.name === "resettability").status).toBe("skipped");
  });
});
