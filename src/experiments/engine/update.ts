import { messageOf, notAllowed, throwIfCancelled, unavailable } from "../../core/errors.js";
import { isObject, type JsonObject, show, stringifyJson } from "../../core/json.js";
import type { Tool } from "../../core/spaces.js";
import { ModelFailure } from "../../llm/model.js";
import { sum } from "../../util/arrays.js";
import type { Trajectory, Update, Updater } from "../adapters.js";
import { randomFor } from "../config/sampling.js";
import type { RecordCost } from "../records/rows.js";
import { checkState, type State } from "../state.js";
import type { PlayedEpisode } from "./episodes.js";
import { stopsTheRun } from "./faults.js";
import type { RunContext } from "./run-context.js";
import { addCosts, costOfTokens, costOfUsage } from "./spending.js";
import type { ViewRunner } from "./views.js";

export interface UpdateInput {
  readonly snapshot: string;
  readonly trajectories: readonly Trajectory[];
  readonly index: number;
  readonly total: number;
  readonly seen: ReadonlySet<string>;
  readonly tools: readonly Tool[] | undefined;
  again(snapshot: string, ids: readonly string[], label: string): ReturnType<ViewRunner["again"]>;
}

/** Calls the updater once, with copies and with nothing that leads outside the train tasks seen so far. */
export function propose(run: RunContext, updater: Updater, input: UpdateInput) {
  const { journal, snapshots, method, config, signal } = run;
  const { trajectories, index, total, tools } = input;
  return journal.once(`update ${run.id} ${index}`, async () => {
    run.progress("update", 0, 1);
    const account = run.spending.account();
    const replays = new Replays(run, input);
    const state = snapshots.get(input.snapshot);
    const began = performance.now();
    let outcome: { state?: State; metrics?: JsonObject | undefined; error?: string };
    let reported: RecordCost = {};
    try {
      const made = await updater.update({
        state,
        trajectories,
        index,
        total,
        tools: structuredClone(tools),
        seed: randomFor(config.seed, "update", method.run, index).seed(),
        model: (other) =>
          run.languageModels.open(other ?? method.updater_model ?? run.model, account),
        play: (tried, ids) => replays.play(tried, ids),
        signal,
      });
      if (!isObject(made)) throw new Error("An updater must return {state}.");
      const { tokens, costUsd }: Update = made;
      reported = addCosts(tokens ? costOfTokens(tokens) : {}, { cost_usd: costUsd });
      run.spending.charge(reported.total_tokens ?? 0, reported.cost_usd ?? 0);
      checkState(made.state);
      // A summary that cannot be stored is the updater's error too.
      stringifyJson(made.summary ?? null);
      outcome = { state: made.state, metrics: made.summary };
    } catch (error) {
      if (stopsTheRun(error)) throw error;
      if (error instanceof ModelFailure && error.kind === "outage" && config.stop_on_faults) {
        throw unavailable(
          `Update ${index} could not reach its model, so the run stopped. Run it again to retry, ` +
            `or set stop_on_faults: false to skip such updates. ${error.message}`,
        );
      }
      outcome = { error: messageOf(error) };
    } finally {
      await replays.end();
    }
    throwIfCancelled(signal);
    const { episodes } = replays;
    const steps = sum(episodes.map(({ stepCount = 0 }) => stepCount));
    const cost = addCosts(
      costOfUsage(account.usage),
      reported,
      ...episodes.map((episode) => ({ ...episode.cost, wall_time: undefined })),
      { env_steps: steps || undefined, wall_time: (performance.now() - began) / 1000 },
    );
    const { metrics, error } = outcome;
    const snapshot = outcome.state ? snapshots.put(outcome.state) : input.snapshot;
    // `episodes` counts those that the updater asked for itself.
    return { snapshot, metrics, error, episodes: episodes.length, cost };
  });
}

/** The episodes that one update asks for, played one call after another. */
class Replays {
  readonly episodes: PlayedEpisode[] = [];
  private calls = 0;
  private last: Promise<unknown> = Promise.resolve();
  private failure: unknown;
  private hasEnded = false;

  constructor(
    private readonly run: RunContext,
    private readonly input: UpdateInput,
  ) {}

  async play(state: State, ids: readonly string[]): Promise<readonly Trajectory[]> {
    const { seen, index, again } = this.input;
    // An unknown task and a held-out one get the same answer.
    const stranger = ids.find((id) => !seen.has(id));
    if (stranger !== undefined) {
      const problem = `An updater may play only train tasks that it has been given, not ${show(stranger)}.`;
      throw notAllowed(problem);
    }
    if (this.hasEnded) throw notAllowed("This update has ended.");
    checkState(state);
    const snapshot = this.run.snapshots.put(state);
    const label = `update/${index}/${++this.calls}`;
    const result = this.last.then(() => again(snapshot, [...ids], label));
    this.last = result.then(
      ({ episodes }) => this.episodes.push(...episodes),
      (error) => {
        this.failure ??= error;
      },
    );
    return (await result).trajectories;
  }

  /** Trouble in the engine stops the run, even if the updater has caught it. */
  async end(): Promise<void> {
    this.hasEnded = true;
    await this.last;
    if (this.failure) throw this.failure;
  }
}
