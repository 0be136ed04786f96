import type { EnvironmentRef } from "../../core/environment.js";
import { RiglineError } from "../../core/errors.js";
import type { CodeFingerprint } from "../../util/code-fingerprint.js";
import { decodeDescription } from "../../wire/space.js";
import type { Fingerprinted } from "../fingerprint/environment.js";
import { openAgents } from "./agents.js";
import { GymnasiumEnvironment } from "./gymnasium.js";
import { withIsolation } from "./isolation.js";
import type { WorkerPool } from "./pool.js";
import { WorkerGroup } from "./worker-group.js";

/** Only the worker that loads an id can tell which kind of environment it is. */
export async function openPython(
  pool: WorkerPool,
  ref: EnvironmentRef,
  laneCount: number,
  renderMode?: string,
): Promise<Fingerprinted> {
  const workers = new WorkerGroup(pool, ref, renderMode);
  try {
    const { loaded, agentJson } = await workers.load(laneCount);
    const more = { fingerprint: () => fingerprintOf(pool, workers) };
    if (loaded) {
      const description = withIsolation(decodeDescription(loaded), workers.isolation);
      return Object.assign(new GymnasiumEnvironment(workers, description), more);
    }
    if (agentJson)
      return Object.assign(await openAgents(workers, agentJson, laneCount, renderMode), more);
    throw new RiglineError("fault", `The Python worker did not describe ${ref.id}.`);
  } catch (error) {
    await workers.close();
    throw error;
  }
}

async function fingerprintOf(pool: WorkerPool, workers: WorkerGroup): Promise<CodeFingerprint> {
  const { id, kwargs: kwargsJson, pythonCallable, stepTimeout } = workers.ref;
  const load = { environment: { id, kwargsJson, pythonCallable }, fingerprint: true };
  const { loaded } = await workers.withWorkerForAnotherCopy((worker) =>
    worker.load(load, pool.deadlines(stepTimeout)),
  );
  return JSON.parse(loaded?.metadataJson ?? "");
}
