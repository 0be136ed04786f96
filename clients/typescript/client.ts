import { type JsonObject, parseObject } from "../../dist/core/json.js";
import {
  type Cancellable,
  type EnvironmentOptions,
  invalid,
  sourceMessages,
  type Tasks,
  tasksMessage,
} from "./arguments.js";
import { type Curriculum, type CurriculumOptions, openCurriculum } from "./curriculum.js";
import {
  type Env,
  type LaneOptions,
  openEnv,
  openVectorEnv,
  type VectorEnv,
  type VectorOptions,
} from "./lanes.js";
import {
  type Description,
  type Evaluation,
  present,
  readDescription,
  readEvaluation,
} from "./results.js";
import { evaluate, type Policy, type ScoringOptions } from "./rollouts.js";
import { type Tls, Transport } from "./transport.js";

export interface ConnectOptions extends Cancellable {
  readonly token?: string | undefined;
  /** `true` trusts the system's authorities. */
  readonly tls?: boolean | Tls | undefined;
}

export interface EvaluateOptions extends EnvironmentOptions, ScoringOptions {
  readonly tasks?: Tasks | undefined;
}

type LookUp = Pick<EnvironmentOptions, "envKwargs" | "signal">;

/** A connection to one server. Every failure is a RiglineError. */
export interface Client {
  readonly address: string;
  describe(env: string, options?: LookUp): Promise<Description>;
  /** An environment's named tasks. One whose tasks are only seeds has none. */
  tasks(env: string, options?: LookUp): Promise<{ id: string; attributes: JsonObject }[]>;
  make(env: string, options?: EnvironmentOptions & LaneOptions): Promise<Env>;
  makeVec(
    env: string,
    lanes: number,
    options?: EnvironmentOptions & VectorOptions,
  ): Promise<VectorEnv>;
  /** Creates a curriculum, or reopens it. */
  curriculum(name: string, options?: CurriculumOptions): Promise<Curriculum>;
  /** Scores a policy, and changes nothing. */
  evaluate(env: string, policy: Policy, options?: EvaluateOptions): Promise<Evaluation>;
  /** Ends every call and stream. */
  close(): void;
}

/** Connects to a running server at "HOST:PORT" or "unix:PATH". */
export async function connect(address: string, options: ConnectOptions = {}): Promise<Client> {
  const token = options.token?.trim();
  if (token !== undefined && !/^[\x20-\x7e]+$/.test(token)) {
    throw invalid("A token must be a string of printable ASCII characters.");
  }
  if (typeof address !== "string" || address === "") {
    throw invalid("An address is HOST:PORT or unix:PATH.");
  }
  const tls = options.tls === true ? {} : options.tls || undefined;
  const transport = new Transport(address, token, tls);
  await transport.greet(options.signal).catch((error) => {
    transport.close();
    throw error;
  });
  return {
    address,
    async describe(env, options = {}) {
      const request = sourceMessages(env, options);
      const response = await transport.call("DescribeEnvironment", request, options.signal);
      return readDescription(response.description);
    },
    async tasks(env, options = {}) {
      const request = sourceMessages(env, options);
      const { tasks } = await transport.call("ListTasks", request, options.signal);
      return tasks.map((task) => ({ id: task.id, attributes: parseObject(task.attributesJson) }));
    },
    make: async (env, options = {}) => openEnv(transport, sourceMessages(env, options), options),
    makeVec: async (env, lanes, options = {}) =>
      openVectorEnv(transport, sourceMessages(env, options), lanes, options),
    curriculum: (name, options = {}) => openCurriculum(transport, name, options),
    async evaluate(env, policy, options = {}) {
      const source = { ...sourceMessages(env, options), tasks: tasksMessage(options.tasks) };
      const { evaluation } = await evaluate(transport, source, policy, options);
      return readEvaluation(present(evaluation));
    },
    close: () => transport.close(),
  };
}
