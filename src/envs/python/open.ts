import type { Environment, EnvironmentRef } from "../../core/environment.js";
import { RiglineError } from "../../core/errors.js";
import { decodeDescription } from "../../wire/space.js";
import { openAgents } from "./agents.js";
import { Crew } from "./crew.js";
import { GymnasiumEnvironment } from "./gymnasium.js";
import type { WorkerPool } from "./pool.js";

/** Only the worker that loads an id can tell which kind of environment it is. */
export async function openPython(
  pool: WorkerPool,
  ref: EnvironmentRef,
  laneCount: number,
  renderMode?: string,
): Promise<Environment> {
  const crew = new Crew(pool, ref, renderMode);
  try {
    const { loaded, agentJson } = await crew.load(Math.min(laneCount, pool.workersPerStream));
    if (loaded) return new GymnasiumEnvironment(crew, decodeDescription(loaded));
    if (agentJson) return await openAgents(crew, agentJson, laneCount, renderMode);
    throw new RiglineError("fault", `The Python worker did not describe ${ref.id}.`);
  } catch (error) {
    await crew.close();
    throw error;
  }
}
