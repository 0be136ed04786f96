// Stores what the trainer played: counts and samples for people to look at, and the next round's journal.

import { tryOrUndefined } from "../core/errors.js";
import type { Json } from "../core/json.js";
import { type Episode, factsOf, type SampleFilter, type Unfinished } from "../lanes/episode.js";
import type { RolloutSampler } from "../lanes/rollout.js";
import type { Trace } from "../lanes/traces/trace.js";
import { packSample, type Sample } from "../store/episodes.js";
import type { EvaluationRow, FailedRound } from "../store/measurements.js";
import type { Store } from "../store/store.js";
import { sum } from "../util/arrays.js";
import { getOrSet } from "../util/cache.js";
import { TrainingClock } from "./clock.js";
import { type CountedCurriculum, EpochCounts } from "./counts.js";
import type { TrainingJournal } from "./journal.js";
import type { Epoch } from "./lesson.js";
import { type FirstSamples, SampleChoice, type SampleSource } from "./sample-choice.js";

/** After a save there is a pause of this many times its length, so saving costs training little. */
const PAUSE_FACTOR = 200;
const MAX_PAUSE_MS = 1000;
const RETRY_MS = 20;
/** Storing the journal would slow a trainer who ends more episodes than this between two saves. */
const FAST_EPISODES = 2000;
/** So only one in this many saves stores such a trainer's journal. */
const FAST_SAVES = 10;
/** Once an epoch's first samples are taken, the trainer gives one in this time. */
const OCCASIONAL_MS = 10_000;
const MAX_SAMPLE_BYTES = 1_000_000;
/** An episode rarely outlives more epochs than this. If it does, its epoch's counts start again. */
const EPOCHS_IN_MEMORY = 4;

interface RecordedCurriculum extends CountedCurriculum {
  readonly name: string;
  readonly epoch: Epoch;
  readonly journal: TrainingJournal;
}

export type RoundSamplers = Record<Exclude<SampleSource, "training">, RolloutSampler> & {
  /** Stores the samples, and that the journal has been read. A round that fails does neither. */
  keep(): void;
};

/**
 * Counts a curriculum's training episodes, and keeps a few whole. An episode that it hears of after a
 * pause is saved at once, and any other within a second.
 */
export class History {
  /** It rises with each save. */
  version = 0;
  readonly clock: TrainingClock;
  private readonly counts = new Map<number, EpochCounts>();
  private readonly choice = new SampleChoice();
  private first: (FirstSamples & { readonly epoch: number }) | undefined;
  /** The latest epoch in which a sampled training episode has ended. */
  private sampledEpoch = -1;
  private unsaved: Sample[] = [];
  /** Writes of measurements, which wait here until a save succeeds. */
  private measured: (() => void)[] = [];
  private episodesSinceSave = 0;
  private savesWithoutJournal = 0;
  private isPausing = false;
  private isSaveDue = false;
  private lastSampleAt = 0;
  /** Set on saving, which spares each episode a look at the clock. */
  private isSampleDue = false;

  constructor(
    private readonly curriculum: RecordedCurriculum,
    private readonly store: Store,
  ) {
    this.clock = new TrainingClock(store.measurements.clock(curriculum.name));
    curriculum.journal.restore(store.trainingEpisodes.load(curriculum.name));
  }

  /** Whether `samples` might choose this episode. */
  readonly wantsSample: SampleFilter = (plan) =>
    this.first?.epoch !== this.curriculum.epoch.number ||
    this.isSampleDue ||
    this.first.wants(plan);

  /** For a trainer's lanes. */
  readonly samples: SampleFilter = (plan) => {
    const { number } = this.curriculum.epoch;
    if (this.first?.epoch !== number) {
      this.first = { epoch: number, ...this.choice.firstOf("training") };
      this.countsOf(number);
    }
    if (!this.first.samples(plan) && !this.isSampleDue) return false;
    [this.isSampleDue, this.lastSampleAt] = [false, performance.now()];
    return true;
  };

  record(episodes: readonly Episode[]): void {
    this.episodesSinceSave += episodes.length;
    for (const episode of episodes) {
      const { plan, sample } = episode;
      const { epoch = 0 } = plan;
      this.countsOf(epoch).add(episode);
      if (!sample) continue;
      this.unsaved.push(...this.pack(episode, sample, "training", epoch));
      this.sampledEpoch = epoch;
    }
    this.saveSoon();
  }

  /** For a trainer's lanes. */
  readonly recordUnfinished = (episode: Unfinished): void => {
    this.countsOf(episode.plan.epoch ?? 0).addUnfinished(episode);
    // It may have been one of the epoch's first samples, so those are chosen again.
    if (this.first?.epoch !== this.sampledEpoch) this.first = undefined;
    this.saveSoon();
  };

  /** Call it as a round begins. What the round plays belongs to the epoch that it starts. */
  round(): RoundSamplers {
    const number = this.curriculum.epoch.number + 1;
    const { trainerSteps } = this.progress();
    const kept: Sample[] = [];
    const sampler = (source: SampleSource): RolloutSampler => ({
      samples: this.choice.firstOf(source).samples,
      keep: (episode, trace) => kept.push(...this.pack(episode, trace, source, number)),
    });
    return {
      observe: sampler("observe"),
      validate: sampler("validate"),
      held_out: sampler("held_out"),
      keep: () => {
        const progress = { trainerSteps, seconds: this.clock.tick() };
        const { measurements } = this.store;
        this.measured.push(() => measurements.addRound(this.curriculum.name, number, progress));
        this.unsaved.push(...kept);
        this.save();
      },
    };
  }

  /** The curriculum is as it was before the round, but the run has still paid for it. */
  addFailedRound(spent: Pick<FailedRound, "steps" | "tokens" | "money">): void {
    if (spent.steps + spent.tokens === 0) return;
    const { name, epoch } = this.curriculum;
    const row = { ...spent, epoch: epoch.number, seconds: this.clock.tick() };
    this.measured.push(() => this.store.measurements.addFailedRound(name, row));
    this.save();
  }

  /** Call it as an evaluation begins. It returns the function that stores the results. */
  evaluation(): (results: Json) => void {
    const { name, epoch } = this.curriculum;
    const progress = this.progress();
    return (results) => {
      const evaluatedAt = new Date().toISOString();
      const row: EvaluationRow = { ...progress, epoch: epoch.number, evaluatedAt, results };
      this.measured.push(() => this.store.measurements.addEvaluation(name, row));
      this.save();
    };
  }

  private progress() {
    const { name, journal } = this.curriculum;
    const unsaved = sum([...this.counts.values()].map(({ steps }) => steps));
    const running = sum([...journal.trainers].map(({ runningSteps }) => runningSteps));
    const trainerSteps = this.store.tallies.steps(name) + unsaved + running;
    return { trainerSteps, seconds: this.clock.tick() };
  }

  save(withJournal = true): void {
    const { store, counts, unsaved, curriculum } = this;
    const { name, journal } = curriculum;
    this.unsaved = [];
    this.isSampleDue = performance.now() - this.lastSampleAt > OCCASIONAL_MS;
    const tallies = [...counts.values()].flatMap((each) => each.tallies);
    const change = withJournal ? journal.unsaved() : undefined;
    if (tallies.length + unsaved.length + this.measured.length === 0 && !change) return;
    try {
      store.transactionWithoutSync(() => {
        for (const tally of tallies) store.tallies.add(name, tally);
        for (const sample of unsaved) store.episodes.addSample(sample);
        for (const write of this.measured) write();
        store.measurements.setClock(name, this.clock.tick());
        if (change?.replaces) store.trainingEpisodes.clear(name);
        if (change) store.trainingEpisodes.append(name, change.batch);
      });
    } catch {
      // Training goes on, the server's health names the trouble, and the counts wait for the next save.
      return;
    }
    this.measured = [];
    if (change) journal.markSaved();
    this.version++;
    for (const [epoch, each] of counts) {
      if (epoch > curriculum.epoch.number - EPOCHS_IN_MEMORY) each.clear();
      else counts.delete(epoch);
    }
  }

  private saveSoon(): void {
    this.isSaveDue = true;
    if (this.isPausing) return;
    if (this.store.isCommitting) {
      this.pause(RETRY_MS);
      return;
    }
    const started = performance.now();
    this.isSaveDue = !this.saveWhileTraining();
    this.pause(Math.min(MAX_PAUSE_MS, (performance.now() - started) * PAUSE_FACTOR));
  }

  /** Returns false if the journal is left for a later save. */
  private saveWhileTraining(): boolean {
    const isFast = this.episodesSinceSave > FAST_EPISODES;
    this.episodesSinceSave = 0;
    this.savesWithoutJournal = isFast ? (this.savesWithoutJournal + 1) % FAST_SAVES : 0;
    this.save(this.savesWithoutJournal === 0);
    return this.savesWithoutJournal === 0;
  }

  private pause(ms: number): void {
    this.isPausing = true;
    setTimeout(() => {
      this.isPausing = false;
      if (this.isSaveDue) this.saveSoon();
    }, ms).unref();
  }

  private countsOf(number: number): EpochCounts {
    return getOrSet(this.counts, number, () => {
      const { epoch } = this.curriculum;
      return new EpochCounts(this.curriculum, number, epoch.number === number ? epoch : undefined);
    });
  }

  private pack(episode: Episode, trace: Trace, source: SampleSource, epoch: number): Sample[] {
    const origin = { source, environment: trace.env, curriculum: this.curriculum.name };
    const facts = { ...factsOf(episode, origin), epoch };
    // An observation that cannot be written is no reason to fail its step.
    const sample = tryOrUndefined(() => packSample(facts, trace as Json));
    return sample && sample.gzip.length <= MAX_SAMPLE_BYTES ? [sample] : [];
  }
}
