// Opens what a run needs. Whatever can be refused is refused here, before anything is spent.

import { randomUUID } from "node:crypto";
import { setMaxListeners } from "node:events";
import { join } from "node:path";
import pLimit from "p-limit";
import { RiglineError } from "../../core/errors.js";
import { invalidAt, under, underAsync } from "../../core/input/located.js";
import { contentHash, isObject, type Json } from "../../core/json.js";
import { parseSettings } from "../../curriculum/definition.js";
import { Meter } from "../../llm/meter.js";
import type { LanguageModel, LanguageModels, ModelRef } from "../../llm/model.js";
import { mayBeTrained } from "../../llm/models.js";
import { lockFolder } from "../../store/lock.js";
import { allFinished } from "../../util/arrays.js";
import { partsOf } from "../../util/code-fingerprint.js";
import { counted } from "../../util/text.js";
import type { Setting, Updater } from "../adapters.js";
import { type AdapterChoice, ownModelOf, withoutModule } from "../config/choices.js";
import { located, type TaskEntry, tasksFingerprint } from "../config/tasks.js";
import type { Experiment, Method } from "../load.js";
import { type Planned, type PlanOptions, type Prepared, withPlans } from "../prepare.js";
import { checkState } from "../state.js";
import { canaryWarning, isMarked } from "./canary.js";
import { EpisodeRunner } from "./episodes.js";
import { ExperimentJournal } from "./journal.js";
import { OnLanes } from "./on-lanes.js";
import { RecordBook } from "./record-book.js";
import type { RunContext } from "./run-context.js";
import { readState, Snapshots } from "./snapshots.js";
import { Spending } from "./spending.js";
import { ViewRunner } from "./views.js";

export interface ExperimentProgress {
  readonly run: string;
  readonly phase: string;
  readonly done: number;
  readonly total: number;
  /** The run's updates so far, and how many are planned. */
  readonly update: number;
  readonly updates: number;
}

export interface SessionOptions {
  /** The experiment's folder, in place of the config's. */
  readonly data?: string | undefined;
  /** Resumes although code or data has changed, or the model may have been trained. */
  readonly acceptChanges?: boolean | undefined;
  readonly signal?: AbortSignal | undefined;
  onProgress?(progress: ExperimentProgress): void;
  warn?(text: string): void;
}

/** A method's agent, checked and ready. */
export type Rollouts = Awaited<ReturnType<ExperimentSession["rollouts"]>>;

export class ExperimentSession {
  readonly data: string;
  private readonly closers: (() => unknown)[] = [];
  private readonly warned = new Set<string>();
  private opened: ExperimentJournal | undefined;
  /** A model that may be trained is taken to stay the same for one session. */
  private readonly id = randomUUID();

  constructor(
    readonly prepared: Prepared,
    private readonly options: SessionOptions,
  ) {
    this.data = options.data ?? prepared.experiment.config.data;
  }

  readonly warn = (text: string): void => {
    if (!this.warned.has(text)) this.options.warn?.(text);
    this.warned.add(text);
  };

  get acceptsChanges(): boolean {
    return this.options.acceptChanges === true;
  }

  /** The first use makes the folder, and keeps other processes out of it. */
  get journal(): ExperimentJournal {
    if (this.opened) return this.opened;
    this.closers.push(lockFolder(this.data));
    const journal = new ExperimentJournal(this.data);
    this.closers.push(() => journal.close());
    this.opened = journal;
    return journal;
  }

  async rollouts({ method, plan }: Planned, model = method.model ?? {}) {
    const { experiment, target, tasks, languageModels, environmentCode } = this.prepared;
    const adapter = await underAsync(method.at("agent"), () => method.agent.create(this.setting));
    this.closers.push(() => adapter.close?.());
    const open = (other?: ModelRef) => languageModels.open(other ?? model, trialMeter(method));
    const used = adapter.needsModel ? under(method.at("model"), () => open()) : undefined;
    const modelName = used?.name ?? ownModelOf(method.agent) ?? model.model ?? null;
    const files = method.state
      ? under(method.at("state"), () => readState(method.state as string))
      : [];
    const initial = new Map([...((await adapter.initial?.()) ?? []), ...files]);
    checkState(initial);
    const locate = (ids: readonly string[]) =>
      [...new Set(ids)].map((id) =>
        located(tasks.entries.get(id) as TaskEntry, experiment.config.task_index),
      );
    const { final, ...others } = plan.views;
    const train = locate(plan.train_batches.flat());
    const all = locate([
      ...train.map(({ id }) => id),
      ...Object.values({ ...final, ...others }).flatMap((ids) => ids ?? []),
    ]);
    const marked = train.filter(isMarked).map(({ id }) => id);
    if (marked.length > 0) this.warn(canaryWarning(marked));
    const { ref, config, document } = experiment;
    const fingerprint = {
      ...environmentCode,
      ...partsOf("the agent", await method.agent.fingerprint(adapter)),
      ...(config.task_index && (await tasksFingerprint(locate(Object.values(tasks.pools).flat())))),
    };
    const named = [
      modelName ?? defaultModelOf(method.agent) ?? null,
      used?.settings ?? model.url ?? null,
    ];
    const unpickled = ref && { ...ref, pythonCallable: undefined };
    const settings = contentHash([
      unpickled ?? null,
      withoutModule(method.agent),
      ...named,
    ] as Json);
    // The key is true by default, so only one that the user wrote says that the model is fixed.
    const isFixed = isObject(document.data) && document.data.cache === true;
    const callsModel = used !== undefined || named[0] !== null;
    const isTrainable = !isFixed && (model.url !== undefined || (callsModel && isAtUrl(open)));
    const ready = {
      initial,
      model,
      modelName,
      /** A digest of the environment's, the agent's and the model's names and options. */
      settings,
      /** The code and data of the environment, the agent and the tasks. */
      fingerprint,
      mayBeTrained: isTrainable,
      /** Stands for the three above. Episodes are shared only within one world. */
      world: contentHash([settings, fingerprint, isTrainable ? this.id : null]),
      /** The world of a run that was stored without a fingerprint. */
      worldWithCode: contentHash([ref ?? null, method.agent.identity, ...named] as Json),
    };
    if ("run" in adapter) {
      if (method.rigger)
        throw invalidAt(method.at("rigger"), "it needs an agent that plays on Rigline's lanes.");
      await underAsync(method.at("agent"), () => adapter.check?.(all));
      return { ...ready, runner: adapter };
    }
    if (!target)
      throw invalidAt(method.at("agent"), "this agent plays an environment, so give env.");
    const runner = new OnLanes(adapter, target, this.warn);
    this.closers.push(() => runner.close());
    await underAsync(method.at("agent"), async () => {
      const policy = await runner.policy(structuredClone(initial), open);
      await policy.check?.(target.description);
    });
    return { ...ready, runner };
  }

  async updater({ method, plan }: Planned): Promise<Updater> {
    const { languageModels } = this.prepared;
    const updater = await underAsync(method.at("updater"), () =>
      method.updater.create(this.setting),
    );
    this.closers.push(() => updater.close?.());
    const planned = plan.train_batches.length * method.updates_per_batch;
    if ((updater.updates ?? planned) !== planned) {
      const problem = `it makes ${counted(updater.updates ?? 0, "update")}, but the plan has ${planned}.`;
      throw invalidAt(method.at("updater"), problem);
    }
    const meter = trialMeter(method);
    if (updater.needsModel) {
      under(method.at("updater"), () =>
        languageModels.open(method.updater_model ?? method.model ?? {}, meter),
      );
    }
    const { designer, llm = {} } = parseSettings(method.designer);
    if (designer === "llm") under(method.at("rigger"), () => languageModels.open(llm, meter));
    return updater;
  }

  /** `id` is the run's folder, under the experiment's. */
  start(id: string, { method, plan }: Planned, { runner, model, modelName, world }: Rollouts) {
    const { experiment, tasks, languageModels } = this.prepared;
    const { data, journal, warn, options } = this;
    const spending = new Spending(journal, id, method.budget);
    const updates = plan.train_batches.length * method.updates_per_batch;
    // Not from `AbortSignal.any`, which Node would keep for ever, with the lanes that listen to it.
    const stopped = new AbortController();
    for (const signal of [spending.signal, options.signal]) {
      if (signal?.aborted) stopped.abort(signal.reason);
      signal?.addEventListener("abort", () => stopped.abort(signal.reason));
    }
    const run: RunContext = {
      ...{ model, modelName, world },
      id,
      data,
      folder: join(data, id),
      experiment: experiment.name,
      config: experiment.config,
      method,
      tasks,
      plan,
      journal,
      snapshots: new Snapshots(data),
      spending,
      languageModels: withoutReplyCache(languageModels),
      signal: stopped.signal,
      progress: (phase, done, total) =>
        options.onProgress?.({ run: id, phase, done, total, update: book.updates, updates }),
      warn,
    };
    // Each lane listens, and so does each run.
    setMaxListeners(0, run.signal, spending.signal, options.signal ?? run.signal);
    const book = new RecordBook(run);
    const episodes = new EpisodeRunner(run, runner);
    return { run, book, episodes, views: new ViewRunner(run, episodes, book) };
  }

  async close(): Promise<void> {
    const oneAtATime = pLimit(1);
    const newestFirst = this.closers.splice(0).reverse();
    await allFinished(newestFirst.map((close) => oneAtATime(close)));
  }

  private get setting(): Setting {
    const { folder, config } = this.prepared.experiment;
    return { folder, python: config.python };
  }
}

/** Plans an experiment, and closes all that `work` opens for it. */
export function withSession<T>(
  experiment: Experiment,
  options: PlanOptions & SessionOptions,
  work: (session: ExperimentSession) => Promise<T>,
): Promise<T> {
  return withPlans(experiment, options, (prepared) => {
    const session = new ExperimentSession(prepared, options);
    return work(session).finally(() => session.close());
  });
}

/** A cached reply is free and repeats an earlier draw, so it would favour later methods and hide a model's noise. */
function withoutReplyCache(models: LanguageModels): LanguageModels {
  return {
    open(ref, meter) {
      const model = models.open(ref, meter);
      return {
        name: model.name,
        call: (request) => model.call({ ...request, sample: undefined }),
        embed: (texts, signal) => model.embed(texts, signal),
      };
    },
  };
}

/** An agent that calls a model itself may name one that Rigline cannot open. */
function isAtUrl(open: () => LanguageModel): boolean {
  try {
    return mayBeTrained(open());
  } catch (error) {
    if (error instanceof RiglineError) return false;
    throw error;
  }
}

/** Opening a model on it calls nothing, and refuses a limit on cost where the prices are unknown. */
function trialMeter({ budget, train_budget }: Method): Meter {
  return new Meter({ cost: budget?.cost ?? train_budget?.cost });
}

/** A user's module may call the default model without saying so. */
export function defaultModelOf({ identity }: AdapterChoice<unknown>, needsModel = false) {
  return needsModel || identity.module ? process.env.RIGLINE_MODEL : undefined;
}

/** Work that a spent cap has stopped fails in many ways. Each is told as the cap. */
export function blameCap({ spending }: RunContext, error: unknown): unknown {
  return spending.signal.aborted && error instanceof RiglineError ? spending.signal.reason : error;
}
