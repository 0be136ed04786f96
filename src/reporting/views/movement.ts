// How an epoch's lessons moved from those of the one before, and what is behind most of the changes.

import type { Direction, Report } from "../../rigger/report.js";
import { groupBy } from "../../util/arrays.js";
import { counted, percent } from "../../util/text.js";
import type { LessonChange } from "./lessons.js";
import { type Level, type LevelFamily, type LevelLesson, meanOf } from "./levels.js";

/** A mean difficulty that changes by a smaller part of itself has not moved. */
const MIN_MOVE = 0.03;

type Move = Direction | "new" | "dropped" | "level";
type Cause = `${LevelFamily} ${Move}` | "hardened" | "designed" | "retired" | "questions";

const trackOf = ({ family, task }: Level) => `${family} ${task}`;

export function directionBetween(before: number, after: number, margin = 0): Direction | null {
  if (Math.abs(after - before) <= margin * Math.max(before, after)) return null;
  return after > before ? "harder" : "easier";
}

export class Movement {
  private readonly before: Map<string, LevelLesson[]>;
  private readonly after: Map<string, LevelLesson[]>;
  private readonly bySet: Map<string, LevelLesson>;

  constructor(before: readonly LevelLesson[], after: readonly LevelLesson[]) {
    this.before = groupBy(before, trackOf);
    this.after = groupBy(after, trackOf);
    this.bySet = new Map([...before, ...after].map((each) => [each.wrapperSet, each]));
  }

  levelOf(lesson: { readonly wrapperSet: string } | null): Level | undefined {
    return lesson ? this.bySet.get(lesson.wrapperSet) : undefined;
  }

  /** For a level that the epoch before did not have: against the mean of those that it had. */
  directionOf(level: Level): Direction | null {
    const old = this.before.get(trackOf(level));
    if (!old || old.some(({ difficulty }) => difficulty === level.difficulty)) return null;
    return directionBetween(meanOf(old, "difficulty"), level.difficulty);
  }

  /** In sentences. The diagnosis is added only where it is what the rigger acted on. */
  explain(changes: readonly LessonChange[], report: Report): string {
    const { summary } = report.diagnosis;
    const changed = changes.filter(({ change }) => change !== "kept");
    const harder = new Set(
      [...report.accepted, ...(report.onTrial ?? [])].flatMap(({ direction, wrapperSet }) =>
        direction === "harder" ? [wrapperSet] : [],
      ),
    );
    const causes = groupBy(changed, (change) => this.causeOf(change, harder));
    const [commonest] = [...causes].sort(([, a], [, b]) => b.length - a.length);
    if (!commonest) return `No lesson was added or removed. ${summary}`.trim();
    const [cause, own] = commonest;
    const share =
      own.length < changed.length &&
      `That accounts for ${own.length} of the ${counted(changed.length, "change")}.`;
    const followsDiagnosis = /(hardened|designed|retired|new|dropped)$/.test(cause);
    return [this.inWords(cause, own), share, followsDiagnosis && summary].filter(Boolean).join(" ");
  }

  private causeOf({ before, after }: LessonChange, harder: ReadonlySet<string>): Cause {
    const level = this.levelOf(after ?? before);
    if (level) return `${level.family} ${this.moveOf(trackOf(level))}`;
    if ((after ?? before)?.kind === "plain") return "questions";
    if (!after) return "retired";
    return harder.has(after.wrapperSet) ? "hardened" : "designed";
  }

  private moveOf(track: string): Move {
    const [old, now] = [this.before.get(track), this.after.get(track)];
    if (!old || !now) return old ? "dropped" : "new";
    const [from, to] = [meanOf(old, "difficulty"), meanOf(now, "difficulty")];
    return directionBetween(from, to, MIN_MOVE) ?? "level";
  }

  private inWords(cause: Cause, changes: readonly LessonChange[]): string {
    const levels = changes.flatMap(({ before, after }) => this.levelOf(after ?? before) ?? []);
    const tracks = [...new Set(levels.map(trackOf))];
    const [from, to] = [this.before, this.after].map((lessons) =>
      meanOf(
        tracks.flatMap((track) => lessons.get(track) ?? []),
        "value",
      ),
    ) as [number, number];
    const wins = counted(tracks.length, "win");
    const starts = `lessons now leave the policy ${to.toFixed(1)} actions on average, in place of ${from.toFixed(1)}.`;
    const way = `lessons now lie ${percent(to)} of the way to the targets on average, in place of ${percent(from)}.`;
    const given = `they now give ${percent(to)} of a solution on average, in place of ${percent(from)}.`;
    const sentences: Record<Cause, string> = {
      "start new": `The rigger began lessons along ${wins}.`,
      "start harder": `The frontier moved back along ${wins}: ${starts}`,
      "start easier": `The frontier moved towards the goal along ${wins}: ${starts}`,
      "start level": `The starts along ${wins} were chosen again, at about the same distance from the goal.`,
      "start dropped": `Lessons no longer start along ${wins}.`,
      "parameters new": "Lessons now use easier values of the parameters.",
      "parameters harder": `The parameters advanced: ${way}`,
      "parameters easier": `Easier values of the parameters gained weight, to be learnt or reviewed: ${way}`,
      "parameters level": "The parameters' values were chosen again, at about the same difficulty.",
      "parameters dropped": "Lessons no longer use easier values of the parameters.",
      "prefix new": "Lessons now give the first part of a solution.",
      "prefix harder": `The prefixes became shorter: ${given}`,
      "prefix easier": `The prefixes became longer: ${given}`,
      "prefix level": "The questions were weighed again, with prefixes of about the same length.",
      "prefix dropped": "Lessons no longer give part of a solution.",
      hardened: "The rigger added lessons that are harder than the plain task.",
      designed: "The designer wrote new lessons.",
      retired: "Earlier lessons were given no more weight.",
      questions: "The tasks were weighed again, by how uncertain their outcomes are.",
    };
    return sentences[cause];
  }
}
