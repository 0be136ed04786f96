import { z } from "zod";
import type { Batch, TensorColumn } from "../../core/batch.js";
import { castTensor, wordsIn } from "../../core/dtypes.js";
import type { Description, Environment, Start } from "../../core/environment.js";
import type { Frame } from "../../core/frame.js";
import { type Json, type JsonObject, parseObject, show } from "../../core/json.js";
import { freshSeed } from "../../core/random.js";
import { box, discrete } from "../../core/spaces.js";
import { type Provider, parseKwargs } from "../provider.js";
import { NumpyRandom } from "./numpy-random.js";

const GRAVITY = 9.8;
const POLE_MASS = 0.1;
const TOTAL_MASS = POLE_MASS + 1;
const HALF_LENGTH = 0.5;
const POLE_MOMENT = POLE_MASS * HALF_LENGTH;
const FORCE = 10;
const SECONDS_PER_STEP = 0.02;
const MAX_POSITION = 2.4;
const MAX_ANGLE = (12 * 2 * Math.PI) / 360;
const STEP_LIMIT = 500;
const START_SPREAD = 0.05;

const HIGH = [MAX_POSITION * 2, Infinity, MAX_ANGLE * 2, Infinity];

const DESCRIPTION: Description = {
  name: "cartpole",
  observationSpace: box(
    HIGH.map((bound) => -bound),
    HIGH,
    [4],
  ),
  actionSpace: discrete(2),
  stepLimit: STEP_LIMIT,
  successRule: "truncated",
  hasStateView: true,
  hasLightLanes: true,
};

const NONE: JsonObject = {};

const kwargsSchema = z.strictObject({ sutton_barto_reward: z.boolean().default(false) });

export const openCartpole: Provider = (ref, laneCount) =>
  new Cartpole(laneCount, parseKwargs(kwargsSchema, ref).sutton_barto_reward);

/** CartPole-v1, batched: the same dynamics, limits, rewards and seeds. */
class Cartpole implements Environment {
  readonly description = DESCRIPTION;
  /** Position, velocity, angle and angular velocity for each lane. */
  private readonly states: Float64Array;
  private readonly steps: Uint16Array;
  private readonly generators: (NumpyRandom | undefined)[];

  constructor(
    laneCount: number,
    private readonly suttonBartoReward: boolean,
  ) {
    this.states = new Float64Array(laneCount * 4);
    this.steps = new Uint16Array(laneCount);
    this.generators = new Array(laneCount).fill(undefined);
  }

  reset(lanes: readonly number[], starts: readonly Start[], frame: Frame): void {
    const observed = (frame.observations[0] as TensorColumn).data as Float32Array;
    for (const [row, lane] of lanes.entries()) {
      const { seed, options } = starts[row] as Start;
      const { low = -START_SPREAD, high = START_SPREAD } = options ? parseObject(options) : NONE;
      if (typeof low !== "number" || typeof high !== "number" || !(low <= high)) {
        frame.fail(
          lane,
          `cartpole's reset options "low" and "high" must be numbers with low <= high, not ${show(low)} and ${show(high)}.`,
        );
        continue;
      }
      const known = this.generators[lane];
      const generator = known ?? new NumpyRandom(seed ?? freshSeed());
      if (known && seed !== undefined) known.reseed(seed);
      this.generators[lane] = generator;
      this.steps[lane] = 0;
      for (let place = lane * 4; place < lane * 4 + 4; place++) {
        observed[place] = this.states[place] = generator.uniform(low, high);
      }
    }
  }

  step(lanes: readonly number[], actions: Batch, frame: Frame): void {
    const { states, steps } = this;
    const pushes = wordsIn(castTensor(actions[0] as TensorColumn, "int64").data);
    const observed = (frame.observations[0] as TensorColumn).data as Float32Array;
    for (let row = 0; row < lanes.length; row++) {
      const lane = lanes[row] as number;
      const place = lane * 4;
      const velocity = states[place + 1] as number;
      const angle = states[place + 2] as number;
      const spin = states[place + 3] as number;
      const force = (2 * (pushes[2 * lane] as number) - 1) * FORCE;
      const cos = Math.cos(angle);
      const sin = Math.sin(angle);
      // The order of operations is Gymnasium's, so that each result rounds the same way.
      const pull = (force + POLE_MOMENT * (spin * spin) * sin) / TOTAL_MASS;
      const inertia = HALF_LENGTH * (4 / 3 - (POLE_MASS * (cos * cos)) / TOTAL_MASS);
      const spinUp = (GRAVITY * sin - cos * pull) / inertia;
      const speedUp = pull - (POLE_MOMENT * spinUp * cos) / TOTAL_MASS;
      const position = (states[place] as number) + SECONDS_PER_STEP * velocity;
      const tilt = angle + SECONDS_PER_STEP * spin;
      observed[place] = states[place] = position;
      observed[place + 1] = states[place + 1] = velocity + SECONDS_PER_STEP * speedUp;
      observed[place + 2] = states[place + 2] = tilt;
      observed[place + 3] = states[place + 3] = spin + SECONDS_PER_STEP * spinUp;

      const fell = Math.abs(position) > MAX_POSITION || Math.abs(tilt) > MAX_ANGLE;
      const step = (steps[lane] as number) + 1;
      steps[lane] = step;
      frame.terminated[lane] = fell ? 1 : 0;
      frame.truncated[lane] = step >= STEP_LIMIT ? 1 : 0;
      frame.rewards[lane] = this.suttonBartoReward ? (fell ? -1 : 0) : 1;
    }
  }

  stateViews(lanes: readonly number[]): Json[] {
    return lanes.map((lane) => {
      const [position = 0, velocity = 0, angle = 0, spin = 0] = this.states.subarray(lane * 4);
      return { position, velocity, angle, angular_velocity: spin };
    });
  }

  close(): void {}
}
