import { afterAll, onTestFinished } from "vitest";
import { batchOf, readValue } from "../../src/core/batch.js";
import { infoText } from "../../src/core/info.js";
import { parseObject } from "../../src/core/json.js";
import { Catalog } from "../../src/envs/catalog.js";
import { Lanes } from "../../src/lanes/lanes.js";
import { fixedPlanner } from "../../src/lanes/planner.js";
import { TrainerLanes } from "../../src/lanes/trainer-lanes.js";
import { compileWrappers, targetOf } from "../../src/wrappers/config/compile.js";

/** Every environment, with Python workers from the checkout's .venv. */
export const catalog = new Catalog({ allowed: ["*"] });
afterAll(() => catalog.close());

/** Opens real lanes for the current test, and shows each answer as one plain row a lane. */
export async function drive(
  env,
  {
    wrappers = [],
    lanes: count = 1,
    autoreset = "disabled",
    record = false,
    source = catalog,
  } = {},
) {
  const ref = typeof env === "string" ? { id: env } : env;
  const target = await targetOf(source, ref);
  const set = await compileWrappers(wrappers, target);
  const lanes = await Lanes.open(source, ref, count, { record });
  onTestFinished(() => lanes.close());
  const trainer = new TrainerLanes(lanes, fixedPlanner(set, target.description, record), autoreset);
  const { observationSpace, actionSpace } = target.description;

  const rowsOf = (steps, chosen) =>
    chosen.map((lane, row) => ({
      observation: readValue(observationSpace, steps.observations, row),
      reward: steps.rewards[row],
      terminated: steps.terminated[row] === 1,
      truncated: steps.truncated[row] === 1,
      info: parseObject(infoText(steps.infos[row])),
      blocked: steps.blocked.find(([each]) => each === lane)?.[1],
      handOff: steps.handOffs.find(([each]) => each === lane)?.[1],
      fault: steps.faults.find((fault) => fault.lane === lane)?.cause,
      plan: steps.started.find((start) => start.lane === lane)?.plan,
      episode: steps.ended.find((episode) => episode.lane === lane),
    }));

  return {
    lanes,
    set,
    description: target.description,
    /** One seed a lane. */
    async reset(seeds, { options = undefined, only = [] } = {}) {
      const chosen = trainer.choose(only);
      const given = seeds.map((seed) => (seed === undefined ? seed : BigInt(seed)));
      return rowsOf(await trainer.reset(chosen, given, options && JSON.stringify(options)), chosen);
    },
    /** One plain action a lane. */
    async step(actions, { only = [] } = {}) {
      const chosen = trainer.choose(only);
      return rowsOf(await trainer.step(chosen, batchOf(actionSpace, actions)), chosen);
    },
  };
}
