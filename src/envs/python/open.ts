import type { Environment, EnvironmentRef } from "../../core/environment.js";
import { messageOf, RiglineError } from "../../core/errors.js";
import { FaultError, faultKindOf } from "../../core/frame.js";
import {
  type Json,
  type JsonObject,
  parseJson,
  parseObject,
  stringifyJson,
} from "../../core/json.js";
import type { Seed } from "../../core/random.js";
import { at } from "../../util/arrays.js";
import type { CodeFingerprint } from "../../util/code-fingerprint.js";
import { decodeDescription } from "../../wire/space.js";
import type { Fingerprinted } from "../fingerprint/environment.js";
import type { Copy, ResetArguments } from "../single/interface.js";
import { lift } from "../single/lift.js";
import { GymnasiumEnvironment } from "./gymnasium.js";
import { withIsolation } from "./isolation.js";
import { PythonMembers } from "./members.js";
import type { WorkerPool } from "./pool.js";
import { kindOfException, type PythonWorker } from "./worker.js";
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
      const description = withIsolation(
        { ...decodeDescription(loaded), rebuildsCopies: true },
        workers.isolation,
      );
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

/** As worker.proto has it. `lift` checks the members that a copy declares. */
interface Declaration
  extends Pick<
    Copy,
    "tools" | "tasks" | "stepLimit" | "rolloutLanes" | "takesWholeReply" | "warnings"
  > {
  readonly methods: readonly string[];
  readonly takesAnyTool: boolean;
  readonly defaultParameters?: JsonObject;
}

/** Agent environments in Python workers: each lane's copy is a proxy that forwards its calls. */
async function openAgents(
  workers: WorkerGroup,
  declarationJson: string,
  laneCount: number,
  renderMode: string | undefined,
): Promise<Environment> {
  const { methods, takesAnyTool, defaultParameters, ...declared } = parseObject(
    declarationJson,
  ) as object as Declaration;
  const proxies: ReturnType<typeof proxy>[] = [];
  const workerOfLane: PythonWorker[] = [];
  const members = new PythonMembers(workers, (lane) => workerOfLane[lane]);
  const build = (lane: number, kwargs = "") => {
    proxies[lane] = proxy(workers, lane, methods, kwargs, (worker) => {
      workerOfLane[lane] = worker;
      members.sendChanges(worker, [lane]);
    });
    return { ...declared, ...proxies[lane] } as Copy;
  };
  const source = {
    name: workers.ref.id,
    build,
    takesKwargs: true,
    keepsDeadlines: true,
    takesAnyTool,
  };
  const lifted = await lift(source, laneCount, renderMode);
  const [reset, close] = [lifted.reset.bind(lifted), lifted.close.bind(lifted)];
  return Object.assign(lifted, {
    description: withIsolation({ ...lifted.description, defaultParameters }, workers.isolation),
    members,
    async reset(lanes, starts, frame) {
      workers.throwIfCrashLooping(new Set(lanes.map((lane) => workers.slotOf(lane))));
      await reset(lanes, starts, frame);
    },
    async reseed(lanes, seeds, frame) {
      const reseedOne = (lane: number, row: number) =>
        proxies[lane]
          ?.reseed(at(seeds, row))
          .catch((error) => frame.fail(lane, messageOf(error), "fault", faultKindOf(error)));
      await Promise.all(lanes.map(reseedOne));
    },
    abandon: () => workers.preventReuse(),
    async close() {
      // The group closes the copies itself, and does not wait long for one that is stuck.
      await workers.close();
      await close();
    },
  } satisfies Partial<Environment>);
}

function proxy(
  workers: WorkerGroup,
  lane: number,
  methods: readonly string[],
  kwargs: string,
  beforeReset: (worker: PythonWorker) => void,
) {
  /** A dead worker stays here, to report why it died. */
  let laneWorker: PythonWorker | undefined;
  const call = async (method: string, argument: Json = null): Promise<Json> => {
    try {
      const previous = laneWorker;
      if (method === "reset") {
        laneWorker = await workers.workerFor([lane]);
        beforeReset(laneWorker);
      }
      const worker = laneWorker;
      if (!worker) throw new Error("This copy of the environment has not been reset.");
      const reply = await worker.ask({
        call: { lane, method, argumentJson: stringifyJson(argument) },
      });
      if (worker !== previous) worker.trackDescendants();
      if (method === "reset" || method === "step") workers.slotOf(lane).noteAnswer(worker);
      return parseJson(reply.answerJson ?? "null");
    } catch (error) {
      const [kind, cause] = [faultKindOf(error), messageOf(error)];
      throw new FaultError(kind === "error" ? kindOfException(cause) : kind, cause);
    }
  };
  return {
    ...Object.fromEntries(
      methods.map((method) => [method, (argument?: Json) => call(method, argument)]),
    ),
    reset: ({ seed, task, options }: ResetArguments): unknown =>
      call("reset", {
        seed: seed ?? null,
        task: task ?? null,
        options,
        kwargs: workers.kwargsForReset(lane, kwargs),
      }),
    step: (action: Json): unknown => call("step", action),
    reseed: (seed: Seed) => call("reseed", seed),
    async close() {
      // A worker that has died has no copy left to close.
      if (workers.isClosed) return;
      if (laneWorker) workers.noteDiscardedCopy(laneWorker);
      await call("close").catch(() => {});
    },
  };
}
