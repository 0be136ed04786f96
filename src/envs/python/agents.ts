import type { Environment } from "../../core/environment.js";
import { messageOf } from "../../core/errors.js";
import { FaultError, faultKindOf } from "../../core/frame.js";
import { type Json, parseJson, parseObject, stringifyJson } from "../../core/json.js";
import type { Seed } from "../../core/random.js";
import { at } from "../../util/arrays.js";
import type { Copy, ResetArguments } from "../single/interface.js";
import { lift } from "../single/lift.js";
import { withIsolation } from "./isolation.js";
import type { Worker } from "./worker.js";
import { kindOfException } from "./worker.js";
import type { Crew } from "./worker-group.js";

/** As worker.proto has it. `lift` checks the members that a copy declares. */
interface Declaration
  extends Pick<Copy, "tools" | "tasks" | "stepLimit" | "rolloutLanes" | "warnings"> {
  readonly methods: readonly string[];
  readonly takesAnyTool: boolean;
}

/** Agent environments in Python workers: each lane's copy is a stand-in that forwards its calls. */
export async function openAgents(
  crew: Crew,
  declarationJson: string,
  laneCount: number,
  renderMode: string | undefined,
): Promise<Environment> {
  const { methods, takesAnyTool, ...declared } = parseObject(
    declarationJson,
  ) as object as Declaration;
  const standIns: ReturnType<typeof standIn>[] = [];
  const build = (lane: number) => {
    standIns[lane] = standIn(crew, lane, methods);
    return { ...declared, ...standIns[lane] } as Copy;
  };
  const source = { name: crew.ref.id, build, keepsDeadlines: true, takesAnyTool };
  const lifted = await lift(source, laneCount, renderMode);
  const [reset, close] = [lifted.reset.bind(lifted), lifted.close.bind(lifted)];
  return Object.assign(lifted, {
    description: withIsolation(lifted.description, crew.isolation),
    async reset(lanes, starts, frame) {
      crew.requireHope(new Set(lanes.map((lane) => crew.seatOf(lane))));
      await reset(lanes, starts, frame);
    },
    async reseed(lanes, seeds, frame) {
      const reseedOne = (lane: number, row: number) =>
        standIns[lane]
          ?.reseed(at(seeds, row))
          .catch((error) => frame.fail(lane, messageOf(error), "fault", faultKindOf(error)));
      await Promise.all(lanes.map(reseedOne));
    },
    abandon: () => crew.abandon(),
    async close() {
      // The crew closes the copies itself, and does not wait long for one that is stuck.
      await crew.close();
      await close();
    },
  } satisfies Partial<Environment>);
}

function standIn(crew: Crew, lane: number, methods: readonly string[]) {
  /** It stays when it dies, to give the cause. */
  let holder: Worker | undefined;
  const call = async (method: string, argument: Json = null): Promise<Json> => {
    try {
      const previous = holder;
      if (method === "reset") holder = await crew.workerFor([lane]);
      const worker = holder;
      if (!worker) throw new Error("This copy of the environment has not been reset.");
      const reply = await worker.ask({
        call: { lane, method, argumentJson: stringifyJson(argument) },
      });
      if (worker !== previous) worker.survey();
      if (method === "reset" || method === "step") crew.seatOf(lane).noteAnswer(worker);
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
      call("reset", { seed: seed ?? null, task: task ?? null, options }),
    step: (action: Json): unknown => call("step", action),
    reseed: (seed: Seed) => call("reseed", seed),
    async close() {
      // A worker that has died has no copy left to close.
      if (crew.isClosed) return;
      if (holder) crew.noteDiscardedCopy(holder);
      await call("close").catch(() => {});
    },
  };
}
