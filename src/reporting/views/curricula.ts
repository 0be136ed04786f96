// The views of curricula: their list, and each one by epoch.

import { notFound } from "../../core/errors.js";
import { type Json, show } from "../../core/json.js";
import type { TaskSelection } from "../../core/tasks.js";
import { type Definition, parseSettings } from "../../curriculum/definition.js";
import type { EpochOrigin } from "../../curriculum/events.js";
import { type Report, totalSteps } from "../../rigger/report.js";
import { withFaultsAsLosses } from "../../rigger/stored-report.js";
import { type Interval, trialsBehind } from "../../stats/intervals.js";
import type { FailedRound } from "../../store/measurements.js";
import type { PastEpoch, Store } from "../../store/store.js";
import type { EpisodeTally } from "../../store/tallies.js";
import { at, groupBy, range, sum, sumOfKnown } from "../../util/arrays.js";
import { lruCache } from "../../util/cache.js";
import { suggest } from "../../util/text.js";
import { giveWay } from "../../util/turns.js";
import type { HeldOutScore, Rate } from "./api.js";
import type { ComparedRun } from "./comparison.js";
import { Lessons } from "./lessons.js";
import { countsOf, rateIn, type TrainingRates, trainingRates } from "./rates.js";
import { HeldOutScores, usageOf } from "./scores.js";
import { columnOf, labelOf, MAX_EPOCHS, type TaskMapColumn, taskMapOf } from "./task-map.js";
import { plainValue } from "./values.js";

const CACHED_EPOCHS = 10_000;
const MAX_EVALUATIONS = 100;
const CACHED_COLUMNS = 3 * MAX_EPOCHS;

export type CurriculumView = Awaited<ReturnType<CurriculumViews["view"]>>;

/** The round that started an epoch, whose report has the same number, and the training and evaluations that followed. */
export type EpochSummary = ReturnType<typeof summaryOf> &
  TrainingRates & {
    epoch: number;
    /** On held-out tasks, by the epoch's last call of `curriculum.evaluate`. */
    evaluated: HeldOutScore | null;
  };
export type EpochSpend = EpochSummary["spent"];

/** What the views need of a stored epoch, which never changes. */
type Digest = Awaited<ReturnType<typeof digestOf>>;

/** A stored epoch, with the report of the round that started it. */
type ReadEpoch = Omit<PastEpoch, "report"> & { readonly report: Report | undefined };

export class CurriculumViews {
  readonly lessons: Lessons;
  readonly scores: HeldOutScores;
  private readonly digests = lruCache<Digest>(CACHED_EPOCHS);
  private readonly rates = lruCache<{ state: string; rates: TrainingRates }>(CACHED_EPOCHS);
  private readonly columns = lruCache<{ state: string; column: TaskMapColumn }>(CACHED_COLUMNS);

  constructor(private readonly store: Store) {
    this.lessons = new Lessons(store);
    this.scores = new HeldOutScores(store);
  }

  /** With the rates of the latest epoch that was trained on, and the latest held-out score. */
  list() {
    const { store } = this;
    return store.curricula().map(({ name, environment, epoch }) => {
      const { startedAt, lessons } = this.epoch(name, epoch);
      const totals = store.tallies
        .totals(name)
        .filter(({ episodes, faults }) => episodes + faults > 0);
      const latest = totals.filter((tally) => tally.epoch === totals.at(-1)?.epoch);
      return {
        name,
        environment,
        epoch,
        startedAt,
        lessons: (lessons as Json[]).length,
        training: this.trainingIn(name, latest, this.definitionOf(name).tasks).training,
        heldOut: this.scores.latest(name, epoch),
      };
    });
  }

  /** Every curriculum, as a run to compare. */
  async runs(): Promise<ComparedRun[]> {
    const runs: ComparedRun[] = [];
    for (const { name, epoch } of this.store.curricula()) {
      const { scores } = await this.scores.of(name, epoch);
      runs.push({ name, definition: this.definitionOf(name), scores });
    }
    return runs;
  }

  async view(name: string) {
    const { definition, settings, lastEpoch } = this.find(name);
    const totals = groupBy(this.store.tallies.totals(name), ({ epoch }) => epoch);
    const digests: Digest[] = [];
    for (const epoch of range(lastEpoch + 1))
      digests.push(await this.digest(name, epoch, definition.wrappers));
    const { scores, evaluations } = await this.scores.of(name, lastEpoch);
    const evaluated = new Map(
      scores.filter(({ source }) => source === "evaluate").map((score) => [score.epoch, score]),
    );
    const failed = this.store.measurements.failedRounds(name);
    const epochs: EpochSummary[] = [];
    for (const [epoch, digest] of digests.entries()) {
      const own = totals.get(epoch) ?? [];
      const rates = this.trainingIn(name, own, definition.tasks);
      epochs.push({
        epoch,
        ...summaryOf(digest, own),
        ...rates,
        evaluated: evaluated.get(epoch) ?? null,
      });
      await giveWay();
    }
    const columns: TaskMapColumn[] = [];
    for (const { epoch, training } of epochs.slice(-MAX_EPOCHS)) {
      columns.push(this.column(name, epoch, training?.episodes ?? 0, at(digests, epoch)));
      await giveWay();
    }
    return {
      name,
      environment: definition.env.id,
      designer: settings.designer,
      band: [settings.band_low, settings.band_high] as Interval,
      wrappers: definition.wrappers.map(plainValue),
      epochs,
      /** Oldest first. The last is the headline. */
      scores,
      /** The latest calls of `curriculum.evaluate`, newest first. */
      evaluations: evaluations
        .slice(-MAX_EVALUATIONS)
        .reverse()
        .map(({ heldOut, lessons, policy = null, ...rest }) => ({
          ...rest,
          policy,
          heldOut: rateIn(heldOut),
        })),
      evaluationsLeftOut: Math.max(0, evaluations.length - MAX_EVALUATIONS),
      ...(await taskMapOf(columns)),
      /** Rounds that failed included. */
      spent: totalOf([...epochs.map(({ spent }) => spent), ...failed.map(spendOf)]),
    };
  }

  find(name: string) {
    const all = this.store.curricula();
    const listed = all.find((each) => each.name === name);
    if (!listed) {
      const names = all.map((each) => each.name);
      throw notFound(`There is no curriculum ${show(name)}.${suggest(name, names)}`);
    }
    const definition = this.definitionOf(name);
    return { definition, settings: parseSettings(definition.settings), lastEpoch: listed.epoch };
  }

  /** The epoch must exist. */
  epoch(name: string, number: number): ReadEpoch {
    const stored = this.store.pastEpoch(name, number) as PastEpoch;
    const report = stored.report as Report | undefined;
    return { ...stored, report: report && withFaultsAsLosses(report) };
  }

  /** From the latest round up to the one that started this epoch. */
  heldOutBy(name: string, epoch: number): Rate | null {
    const number = this.store.latestRound(name, epoch);
    if (number === undefined) return null;
    const known = this.digests.get(`${number} ${name}`);
    return known ? known.round.heldOut : rateIn(this.epoch(name, number).report?.heldOut);
  }

  private definitionOf(name: string) {
    return this.store.curriculum(name) as unknown as Definition;
  }

  /** Takes one epoch's totals. Its tallies by task are read again only when those have grown. */
  private trainingIn(
    name: string,
    totals: readonly EpisodeTally[],
    chosen: TaskSelection | undefined,
  ): TrainingRates {
    const epoch = totals[0]?.epoch;
    if (epoch === undefined) return { training: null, trainingPlain: null };
    const [key, state] = [`${epoch} ${name}`, JSON.stringify(countsOf(totals))];
    const known = this.rates.get(key);
    if (known?.state === state) return known.rates;
    const rates = trainingRates(totals, this.store.tallies.byTask(name, epoch), chosen);
    this.rates.set(key, { state, rates });
    return rates;
  }

  private async digest(name: string, epoch: number, base: readonly Json[]): Promise<Digest> {
    await giveWay();
    const key = `${epoch} ${name}`;
    const digest =
      this.digests.get(key) ?? (await digestOf(this.epoch(name, epoch), this.lessons, base));
    this.digests.set(key, digest);
    return digest;
  }

  /** It changes only when more of the epoch's episodes end. */
  private column(
    name: string,
    epoch: number,
    episodes: number,
    { validated, observed }: Digest,
  ): TaskMapColumn {
    const [key, state] = [`${epoch} ${name}`, String(episodes)];
    const known = this.columns.get(key);
    if (known?.state === state) return known.column;
    const column = columnOf(epoch, {
      trained: (episodes > 0 ? this.store.tallies.byTask(name, epoch) : []).map((tally) => ({
        ...tally,
        ...countsOf([tally]),
      })),
      validated,
      observed,
    });
    this.columns.set(key, { state, column });
    return column;
  }
}

async function digestOf(row: ReadEpoch, lessons: Lessons, base: readonly Json[]) {
  const { report } = row;
  const { accepted = [], diagnosis } = report ?? {};
  return {
    origin: row.origin as EpochOrigin,
    startedAt: row.startedAt,
    lessons: (row.lessons as Json[]).length,
    /** Shares of the sampling weight, by what a lesson adds to the curriculum's own wrappers. */
    mix: await lessons.mixOf(row.lessons, base),
    /** From the round that started this epoch. */
    round: {
      observed: rateIn(diagnosis?.baseline),
      heldOut: rateIn(report?.heldOut),
      heldOutFaults: report?.heldOut?.faults ?? null,
      /** Replays included. */
      riggerSteps: report ? totalSteps(report.cost) : 0,
      ...usageOf(report),
    },
    observed: (diagnosis?.tasks ?? []).map((each) => ({
      task: labelOf(each),
      wins: each.wins,
      episodes: each.rollouts,
      faults: diagnosis?.baseline.faults ? null : 0,
    })),
    validated: accepted
      .filter(({ kept, onFreshTasks }) => !kept && !onFreshTasks)
      .map(({ successRate = 0, rollouts, faults = 0, interval, ...task }) => ({
        task: labelOf(task),
        wins: Math.round(successRate * rollouts),
        episodes: rollouts,
        faults,
        // The rollouts may repeat one another, which the candidate's own interval allows for.
        trials: interval && trialsBehind(successRate, interval),
      })),
  };
}

function summaryOf(digest: Digest, totals: readonly EpisodeTally[]) {
  const { origin, startedAt, lessons, mix } = digest;
  const { observed, heldOut, heldOutFaults, ...byRigger } = digest.round;
  // Null where no trainer was counted, as in a store from before version 3.
  const total = (key: "faults" | "steps" | "replayed") =>
    sumOfKnown(totals.map((tally) => tally[key]));
  const spent = { trainerSteps: total("steps"), replayedSteps: total("replayed"), ...byRigger };
  return {
    origin,
    startedAt,
    lessons,
    mix,
    faults: total("faults"),
    observed,
    heldOut,
    heldOutFaults,
    spent,
  };
}

function spendOf({ steps, tokens, money }: FailedRound): EpochSpend {
  return { trainerSteps: null, replayedSteps: null, riggerSteps: steps, tokens, money };
}

function totalOf(parts: readonly EpochSpend[]): EpochSpend {
  const total = (key: keyof EpochSpend) => sum(parts.map((part) => part[key] ?? 0));
  return {
    trainerSteps: sumOfKnown(parts.map(({ trainerSteps }) => trainerSteps)),
    replayedSteps: sumOfKnown(parts.map(({ replayedSteps }) => replayedSteps)),
    riggerSteps: total("riggerSteps"),
    tokens: total("tokens"),
    money: parts.some(({ money }) => money === null) ? null : total("money"),
  };
}
