// Runs the rigger's own validator on tasks that the policy wins by a known chance.

import { batchOf, readValue } from "../dist/core/batch.js";
import type { EnvironmentSource } from "../dist/core/environment.js";
import { Random } from "../dist/core/random.js";
import { parseSettings, type Settings } from "../dist/curriculum/definition.js";
import type { ResetArguments } from "../dist/envs/single/interface.js";
import { lift } from "../dist/envs/single/lift.js";
import { Budget } from "../dist/lanes/budget.js";
import { Lanes } from "../dist/lanes/lanes.js";
import { Meter } from "../dist/llm/meter.js";
import type { Policy } from "../dist/policies/policy.js";
import { Player } from "../dist/rigger/player.js";
import { Validator } from "../dist/rigger/validation/validator.js";
import { at, range, sum } from "../dist/util/arrays.js";
import { WrapperSet } from "../dist/wrappers/wrapper-set.js";

export interface Errors {
  /** Of the candidates outside the band, and of those inside it. */
  readonly falseAccepts: number;
  readonly falseRejections: number;
  /** The policy's, for each candidate. */
  readonly rollouts: number;
  readonly coverage: number;
}

const [LOSING, WINNING] = [0, 1];

/** It shows the task's number, and one action in a thousand wins, so random play does not. */
class Lottery {
  readonly observationSpace = { kind: "discrete", n: 1_000_000 } as const;
  readonly actionSpace = { kind: "discrete", n: 1000 } as const;
  readonly stepLimit = 1;
  private won = false;

  reset({ seed }: ResetArguments) {
    this.won = false;
    return { observation: Number(seed) };
  }

  step(action: number) {
    this.won = action === WINNING;
    return { observation: 0, terminated: true };
  }

  verify(): boolean {
    return this.won;
  }
}

const environments: EnvironmentSource = {
  open: (_, lanes) => lift({ name: "lottery", build: () => new Lottery() }, lanes, undefined),
  describe: async (ref) => (await environments.open(ref, 1)).description,
};

/** The candidates take the rates in turn. */
export async function simulate(
  protocol: Settings["protocol"],
  rates: readonly number[],
  candidates: number,
): Promise<Errors> {
  const rateOf = (task: number) => at(rates, task % rates.length);
  const policy: Policy = {
    async act({ description, observations, randoms }) {
      const actions = randoms.map((random, row) => {
        const task = Number(readValue(description.observationSpace, observations, row));
        return random.next() < rateOf(task) ? WINNING : LOSING;
      });
      return batchOf(description.actionSpace, actions);
    },
  };
  const settings = parseSettings({ protocol });
  const lanes = await Lanes.open(environments, { id: "lottery" }, 256, { forRollouts: true });
  const player = new Player(lanes, new WrapperSet(lanes.description), new Budget(), undefined);
  const validator = new Validator(player, {
    ...{ policy, settings, random: new Random(0n), meter: new Meter() },
    ...{ baseline: undefined, signal: undefined, isDeterministic: false },
    drawTask: (_, random) => ({ seed: BigInt(random.below(candidates)) }),
  });
  const judgements = await validator.validate(
    range(candidates).map((task) => ({
      task: { seed: BigInt(task) },
      wrappers: [],
      witness: [WINNING],
    })),
  );
  await lanes.close();

  const judged = judgements.map(({ status, candidate: { rollouts, interval = [0, 0] } }, task) => ({
    rollouts,
    isAccepted: status === "accepted",
    isInside: rateOf(task) >= settings.band_low && rateOf(task) <= settings.band_high,
    isCovered: interval[0] <= rateOf(task) && rateOf(task) <= interval[1],
  }));
  const mean = (values: readonly (number | boolean)[]) => sum(values.map(Number)) / values.length;
  return {
    falseAccepts: mean(judged.filter((each) => !each.isInside).map((each) => each.isAccepted)),
    falseRejections: mean(judged.filter((each) => each.isInside).map((each) => !each.isAccepted)),
    rollouts: mean(judged.map((each) => each.rollouts)),
    coverage: mean(judged.map((each) => each.isCovered)),
  };
}
