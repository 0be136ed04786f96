// Applies the scheduler's rule to single questions. A question is a group, with a row for each length
// of its prefix. What is known of all the questions together is the prior for its curve.

import { partsGiven, SHARE_STEPS } from "../../core/solution.js";
import type { QuestionTally } from "../../curriculum/question-log.js";
import type { SchedulerSettings } from "../../curriculum/scheduler-settings.js";
import { at, range, sum } from "../../util/arrays.js";
import { getOrSet } from "../../util/cache.js";
import { Frontier } from "./frontier.js";
import type { Question, QuestionRow } from "./question-table.js";
import { noteProgress, weigh } from "./scheduler.js";
import { newGroup, type Row } from "./table.js";

/** A whole solution counts as this many e-folds of difficulty on the scheduler's logistic curve. */
const SOLUTION_LENGTH = 2;

/** A question that is won this often with no help gets no prefix. */
const NEEDS_NO_HELP = 0.5;

/** Half a solution is level 1, where a curve is expected to lie until there is evidence. */
export function levelWith(parts: number): number {
  return Math.exp(SOLUTION_LENGTH * (0.5 - parts / SHARE_STEPS));
}

export function needsNoHelp({ rows }: Question): boolean {
  const [, episodes = 0, wins = 0] = rows.find(([parts]) => parts === 0) ?? [];
  return episodes >= 1 && wins >= NEEDS_NO_HELP * episodes;
}

/** The counts fade by the pass, and not by the epoch, or they would be gone before a question came up again. */
function remainder({ pass }: Question, passes: number, { patience }: SchedulerSettings): number {
  return 0.5 ** (Math.floor(passes - pass) / patience);
}

/** The question as a round finds it, before it adds the outcomes of a newer policy. */
export function faded(question: Question, passes: number, settings: SchedulerSettings): Question {
  const factor = settings.decay * remainder(question, passes, settings);
  const rows = question.rows
    .map((row) => scaled(row, factor))
    .filter(([, episodes]) => episodes > 0);
  return { ...question, rows, pass: passes };
}

const NO_ROW: QuestionRow = [0, 0, 0, 0, 0];

export function withTally(question: Question, tally: QuestionTally, memory: number): Question {
  const { cuts, pass, best, idleEpochs, played = 0, win } = question;
  const parts = partsGiven(tally.help[1] / SHARE_STEPS, cuts);
  const old = question.rows.find((row) => row[0] === parts) ?? NO_ROW;
  const episodes = old[1] + tally.episodes;
  const row: QuestionRow = [
    parts,
    episodes,
    old[2] + tally.wins,
    old[3] + tally.score,
    old[4] + tally.partial,
  ];
  const rows = question.rows
    .filter((each) => each !== old)
    .concat([scaled(row, Math.min(1, memory / episodes))]);
  // Every field is named, since a spread is slow over 100,000 questions.
  return { cuts, rows, pass, best, idleEpochs, played: played + tally.episodes, win };
}

/** Counts are rounded, which keeps the store small. That must not make the variance negative. */
function scaled(row: QuestionRow, factor: number): QuestionRow {
  const episodes = rounded(row[1] * factor);
  const score = rounded(row[3] * factor);
  const most = episodes > 0 ? Math.floor(100 * score * (1 - score / episodes)) / 100 : 0;
  return [
    row[0],
    episodes,
    rounded(row[2] * factor),
    score,
    Math.min(rounded(row[4] * factor), most),
  ];
}

function rounded(value: number): number {
  return Math.round(value * 100) / 100;
}

export interface QuestionWeights extends Pick<Question, "best" | "idleEpochs"> {
  /** For each length of prefix that has any weight, in tenths. */
  readonly rows: readonly { readonly parts: number; readonly weight: number }[];
  readonly total: number;
}

/** Most questions have had the same outcomes as many others, and those are weighed once. */
export class QuestionWeigher {
  private readonly known = new Map<string, QuestionWeights>();

  constructor(
    private readonly settings: SchedulerSettings,
    private readonly priorCentre: number,
    private readonly passes: number,
  ) {}

  weigh(question: Question): QuestionWeights {
    const { cuts, rows, best, idleEpochs, played } = question;
    const factor = remainder(question, this.passes, this.settings);
    const key = `${cuts} ${factor} ${best} ${idleEpochs} ${played} ${rows}`;
    return getOrSet(this.known, key, () => this.weighAfresh(question, factor));
  }

  private weighAfresh(question: Question, factor: number): QuestionWeights {
    const { settings } = this;
    const { cuts, best, idleEpochs = 0, played = 0 } = question;
    const shares = range(SHARE_STEPS + 1).map((parts) => parts / SHARE_STEPS);
    // From the easiest to the hardest, which has no prefix.
    const lengths = [...new Set(shares.map((share) => partsGiven(share, cuts)))].reverse();
    const rows = lengths.map((length): Row => {
      const counted = question.rows.find(([parts]) => parts === length) ?? [];
      const [, episodes = 0, wins = 0, score = 0, partial = 0] = counted.map(
        (each) => each * factor,
      );
      const counts = { episodes, wins, score, partial, steps: episodes, replayed: 0 };
      return { level: levelWith(length), counts, lessons: [] };
    });
    const group = { ...newGroup("question", "prefix", false), rows, best, idleEpochs };
    const frontier = new Frontier(group, settings, this.priorCentre);
    noteProgress(new Map([[group, frontier]]), () => played, settings);
    const offered = settings.prefixes && !needsNoHelp(question) ? rows : rows.slice(-1);
    const weighted = weigh(group, offered, frontier, settings)
      .filter(({ share }) => share > 0)
      .map(({ row, share }) => ({
        parts: at(lengths, rows.indexOf(row)),
        weight: share,
      }));
    return {
      rows: weighted,
      total: sum(weighted.map(({ weight }) => weight)),
      best: group.best === undefined ? undefined : rounded(group.best),
      idleEpochs: rounded(group.idleEpochs),
    };
  }
}
