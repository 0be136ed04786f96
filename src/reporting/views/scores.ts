// A curriculum's held-out scores. Every view and export takes them from here, so that all agree.

import type { StoredEvaluation } from "../../curriculum/evaluate.js";
import { type Report, totalSteps } from "../../rigger/report.js";
import { scoreWithFaultsAsLosses } from "../../rigger/stored-report.js";
import type { Store } from "../../store/store.js";
import { groupBy, range, sum } from "../../util/arrays.js";
import { lruCache } from "../../util/cache.js";
import { giveWay } from "../../util/turns.js";
import type { HeldOutScore, Rate, TrainingCost } from "./api.js";
import { rateIn } from "./rates.js";

const CACHED_EPOCHS = 50_000;

/** An epoch's start. One that no round started has no score, and cost nothing. */
type EpochStart = { startedAt: number; heldOut: Rate | null; steps: number; tokens: number };

export type EvaluationSummary = StoredEvaluation & {
  readonly epoch: number;
  readonly evaluatedAt: string;
  /** What training had cost when it began. */
  readonly after: TrainingCost;
};

/** The designer's and LLM policies'. `money` is null if a model without prices was called. */
export function usageOf(report: Partial<Report> | undefined) {
  const usage = report?.usage;
  return usage
    ? { tokens: usage.inputTokens + usage.outputTokens, money: usage.cost ?? null }
    : { tokens: 0, money: 0 };
}

export class HeldOutScores {
  private readonly starts = lruCache<EpochStart>(CACHED_EPOCHS);

  constructor(private readonly store: Store) {}

  /** The scores and the calls of `curriculum.evaluate`, each oldest first. */
  async of(name: string, lastEpoch: number, { withLessons = false } = {}) {
    const { measurements, tallies } = this.store;
    const rows = groupBy(measurements.evaluations(name, { withLessons }), ({ epoch }) => epoch);
    const trained = groupBy(tallies.totals(name), ({ epoch }) => epoch);
    const progress = measurements.rounds(name);
    const failed = groupBy(measurements.failedRounds(name), ({ epoch }) => epoch);
    const scores: HeldOutScore[] = [];
    const evaluations: EvaluationSummary[] = [];
    let [riggerSteps, tokens, earlierSteps] = [0, 0, 0];
    const createdAt = this.start(name, 0).startedAt;
    for (const epoch of range(lastEpoch + 1)) {
      await giveWay();
      const start = this.start(name, epoch);
      riggerSteps += start.steps;
      tokens += start.tokens;
      // An older store knows only the episodes of earlier epochs, and the time since the first.
      const { trainerSteps, seconds } = progress.get(epoch) ?? {
        trainerSteps: earlierSteps,
        seconds: (start.startedAt - createdAt) / 1000,
      };
      const cost = { steps: trainerSteps + riggerSteps, tokens, seconds };
      if (start.heldOut) scores.push({ ...start.heldOut, ...cost, epoch, source: "round" });
      const failedBy = (time: number, unit: "steps" | "tokens") =>
        sum((failed.get(epoch) ?? []).map((each) => (each.seconds <= time ? each[unit] : 0)));
      for (const row of rows.get(epoch) ?? []) {
        const results = row.results as StoredEvaluation;
        const after = {
          steps: row.trainerSteps + riggerSteps + failedBy(row.seconds, "steps"),
          tokens: tokens + failedBy(row.seconds, "tokens"),
          seconds: row.seconds,
        };
        evaluations.push({ ...results, epoch, evaluatedAt: row.evaluatedAt, after });
        const rate = rateIn(results.heldOut);
        if (rate) scores.push({ ...rate, ...after, epoch, source: "evaluate" });
      }
      riggerSteps += failedBy(Infinity, "steps");
      tokens += failedBy(Infinity, "tokens");
      earlierSteps += sum((trained.get(epoch) ?? []).map((each) => each.steps + each.replayed));
    }
    return { scores, evaluations };
  }

  /** The last of the scores, without reading the rounds before it. */
  latest(name: string, lastEpoch: number): Omit<HeldOutScore, keyof TrainingCost> | null {
    const evaluated = this.store.measurements
      .evaluations(name)
      .flatMap(({ epoch, results }) => {
        const rate = rateIn((results as StoredEvaluation).heldOut);
        return rate ? [{ ...rate, epoch, source: "evaluate" as const }] : [];
      })
      .toSorted((a, b) => a.epoch - b.epoch)
      .at(-1);
    for (let epoch = lastEpoch; epoch > (evaluated?.epoch ?? 0); epoch--) {
      const { heldOut } = this.start(name, epoch);
      if (heldOut) return { ...heldOut, epoch, source: "round" };
    }
    return evaluated ?? null;
  }

  private start(name: string, epoch: number): EpochStart {
    const key = `${epoch} ${name}`;
    const known = this.starts.get(key);
    if (known) return known;
    const parts = this.store.partsOfReport(name, epoch, ["heldOut", "cost", "usage"]);
    const report = (parts ?? {}) as Partial<Report>;
    const { heldOut, cost } = report;
    const start = {
      startedAt: Date.parse(this.store.epochStart(name, epoch)?.startedAt ?? ""),
      heldOut: rateIn(heldOut && scoreWithFaultsAsLosses(heldOut)),
      steps: cost ? totalSteps(cost) : 0,
      tokens: usageOf(report).tokens,
    };
    this.starts.set(key, start);
    return start;
  }
}
