// Where a curriculum's lessons stood in each epoch, and what its steps were spent on.

import { contentHash, parseJson, show } from "../../core/json.js";
import { taskLabel } from "../../core/tasks.js";
import type { Definition } from "../../curriculum/definition.js";
import type { Cost } from "../../rigger/report.js";
import type { Store } from "../../store/store.js";
import type { EpisodeTally } from "../../store/tallies.js";
import { groupBy, range, sum } from "../../util/arrays.js";
import { getOrSet, lruCache } from "../../util/cache.js";
import { mapInTurns } from "../../util/turns.js";
import type { CurriculumViews } from "./curricula.js";
import { lessonsIn } from "./lessons.js";
import { endsOf, type LevelFamily, type LevelLesson, levelLessonsOf } from "./levels.js";
import { countsOf } from "./rates.js";

/** A longer run shows evenly spaced epochs. */
const MAX_EPOCHS = 40;
const MAX_TASKS = 24;
/** Wins differ in length, so their chart together rounds each start up to this many parts. */
const PARTS = 10;
const CACHED_COSTS = 10_000;

export type FrontierView = Awaited<ReturnType<FrontierViews["view"]>>;

/** The lessons at one level. A list, because a view holds thousands. */
export type Spot = readonly [
  value: number,
  weight: number,
  successes: number,
  episodes: number,
  faults: number,
];

/** One path from easy lessons to the plain task. */
export interface Track {
  readonly family: LevelFamily;
  /** A task or a parameter. Null for all of a family's tasks together, whose values are shares. */
  readonly name: string | null;
  readonly easy: number;
  readonly target: number;
  /** The names of a parameter's levels, which its values count. */
  readonly labels?: readonly string[] | undefined;
  readonly epochs: readonly { readonly epoch: number; readonly spots: readonly Spot[] }[];
}

type Counts = ReturnType<typeof countsOf>;
type Weighed = { value: number; weight: number; success: Partial<Counts> | null };
type Digest = ReturnType<typeof digestOf>;
type Column = Digest & { readonly epoch: number; readonly plain: Counts };

export class FrontierViews {
  private readonly digests = lruCache<Digest>(4 * MAX_EPOCHS);
  private readonly costs = lruCache<Partial<Cost>>(CACHED_COSTS);

  constructor(
    private readonly store: Store,
    private readonly curricula: CurriculumViews,
  ) {}

  async view(name: string) {
    const { definition, lastEpoch } = this.curricula.find(name);
    const stored = (epoch: number) => this.curricula.epoch(name, epoch);
    const totals = this.store.tallies.totals(name);
    // A power of two keeps the same epochs, and so their digests, as the run grows.
    const stride = 2 ** Math.max(0, Math.ceil(Math.log2(lastEpoch / MAX_EPOCHS)));
    const rounds = range(lastEpoch).map((index) => index + 1);
    const shown = rounds.filter((epoch) => (epoch - 1) % stride === 0 || epoch === lastEpoch);
    const columns = await mapInTurns(shown, (epoch) => ({
      epoch,
      plain: countsOf(totals.filter((each) => each.epoch === epoch - 1 && !each.isWrapped)),
      ...getOrSet(this.digests, `${epoch} ${name}`, () => digestOf(stored(epoch), definition)),
    }));
    const costs = await mapInTurns(rounds, (epoch) =>
      getOrSet(this.costs, `${epoch} ${name}`, () => stored(epoch).report?.cost ?? {}),
    );
    const made = columns.filter(({ isRound }) => isRound);
    const wins = winTracks(made);
    const questions = await this.questionTracks(name, made);
    return {
      lastEpoch,
      stride,
      tracks: [
        ...parameterTracks(made, definition),
        ...pooled(made, "start", [0, 1], (each) => Math.ceil(each.difficulty * PARTS) / PARTS),
        ...wins.tracks,
        ...pooled(made, "prefix", [1, 0], ({ value }) => value),
        ...questions.tracks,
      ],
      tasksLeftOut: { start: wins.leftOut, prefix: questions.leftOut, parameters: 0 },
      steps: {
        ...stepsOf(totals, costs),
        failed: sum(this.store.measurements.failedRounds(name).map(({ steps }) => steps)),
      },
    };
  }

  /** The store counts a question's episodes with and without a prefix, but not for each length. */
  private async questionTracks(name: string, columns: readonly Column[]) {
    const { tasks, leftOut } = heaviest(columns.flatMap(({ questions }) => questions));
    const byEpoch = await mapInTurns(tasks.length > 0 ? columns : [], ({ epoch, questions }) => ({
      epoch,
      questions: groupBy(questions, ({ task }) => task),
      tallies: this.store.tallies.byTask(name, epoch - 1),
    }));
    const tracks = tasks.map((task): Track => {
      const epochs = byEpoch.flatMap(({ epoch, questions, tallies }) => {
        const own = questions.get(task) ?? [];
        const success = countsOf(tallies.filter((each) => each.task === task && each.isWrapped));
        const [most] = own.toSorted((a, b) => b.weight - a.weight);
        const spots = own.map((each) => ({ ...each, success: each === most ? success : null }));
        return most ? [{ epoch, spots: spotsOf(spots) }] : [];
      });
      return { family: "prefix", name: task, easy: 1, target: 0, epochs };
    });
    return { tracks, leftOut };
  }
}

function digestOf(stored: ReturnType<CurriculumViews["epoch"]>, definition: Definition) {
  const lessons = levelLessonsOf(stored, definition);
  const all = lessonsIn(stored.lessons);
  const plainSet = contentHash(definition.wrappers);
  const prefixes = new Map(
    lessons.flatMap((each) => (each.family === "prefix" ? [[each.wrapperSet, each.value]] : [])),
  );
  const questions = all.flatMap(({ wrapperSet, tasks, share }) => {
    const value = prefixes.get(wrapperSet);
    if (value === undefined || !tasks || "filter" in tasks) return [];
    const labels =
      "ids" in tasks ? tasks.ids : tasks.seeds.map(([seed]) => taskLabel({ seed: BigInt(seed) }));
    return labels.map((task) => ({ task, value, weight: share / labels.length }));
  });
  const plainWeight = sum(all.map((each) => (each.wrapperSet === plainSet ? each.share : 0)));
  return { isRound: stored.report !== undefined, lessons, questions, plainWeight };
}

function spotsOf(lessons: readonly Weighed[]): Spot[] {
  const spots = [...groupBy(lessons, ({ value }) => value)].map(([value, same]): Spot => {
    const total = (key: keyof Counts) => sum(same.map(({ success }) => success?.[key] ?? 0));
    const weight = Number(sum(same.map((each) => each.weight)).toPrecision(3));
    return [value, weight, total("successes"), total("episodes"), total("faults")];
  });
  return spots.filter(([, weight]) => weight > 0);
}

const weighed = ({ weight, success }: LevelLesson, value: number): Weighed => ({
  value,
  weight,
  success: success && { ...success, faults: success.faults ?? 0 },
});

/** A family's lessons from its first epoch on, with the plain task at the target. */
function pooled(
  columns: readonly Column[],
  family: LevelFamily,
  [easy, target]: readonly [number, number],
  valueIn: (lesson: LevelLesson) => number,
): Track[] {
  const isOwn = (lesson: LevelLesson) => lesson.family === family;
  const first = columns.findIndex(({ lessons }) => lessons.some(isOwn));
  if (first < 0) return [];
  const epochs = columns.slice(first).map(({ epoch, lessons, plain, plainWeight }) => ({
    epoch,
    spots: spotsOf([
      ...lessons.filter(isOwn).map((each) => weighed(each, valueIn(each))),
      { value: target, weight: plainWeight, success: plain },
    ]),
  }));
  return [{ family, name: null, easy, target, epochs }];
}

function parameterTracks(columns: readonly Column[], { parameters = {} }: Definition): Track[] {
  return Object.entries(parameters).flatMap(([name, parameter]) => {
    const labels = parameter.levels?.map((each) => show(parseJson(each)).replace(/^"(.*)"$/, "$1"));
    const valueIn = (lesson: LevelLesson) => lesson.parameters?.[name] ?? 0;
    const tracks = pooled(columns, "parameters", endsOf(parameter), valueIn);
    return tracks.map((track) => ({ ...track, name, labels }));
  });
}

function winTracks(columns: readonly Column[]) {
  const starts = columns.flatMap(({ epoch, lessons }) =>
    lessons.flatMap(({ task, ...each }) =>
      each.family === "start" && task !== null ? [{ ...each, task, epoch }] : [],
    ),
  );
  const { tasks, leftOut } = heaviest(starts);
  const tracks = tasks.map((task): Track => {
    const own = starts.filter((each) => each.task === task);
    const epochs = [...groupBy(own, ({ epoch }) => epoch)].map(([epoch, lessons]) => ({
      epoch,
      spots: spotsOf(lessons.map((each) => weighed(each, each.value))),
    }));
    return { family: "start", name: task, easy: 0, target: own.at(-1)?.actions ?? 1, epochs };
  });
  return { tracks, leftOut };
}

/** The tasks that have had the most weight over all epochs. */
function heaviest(lessons: readonly { task: string; weight: number }[]) {
  const all = [...groupBy(lessons, ({ task }) => task)]
    .map(([task, own]) => ({ task, weight: sum(own.map(({ weight }) => weight)) }))
    .sort((a, b) => b.weight - a.weight);
  const tasks = all.slice(0, MAX_TASKS).map(({ task }) => task);
  return { tasks, leftOut: all.length - tasks.length };
}

/** Over the whole run. */
function stepsOf(totals: readonly EpisodeTally[], costs: readonly Partial<Cost>[]) {
  const played = (isWrapped: boolean) =>
    sum(totals.map((each) => (each.isWrapped === isWrapped ? each.steps : 0)));
  const spent = (key: keyof Cost) => sum(costs.map((cost) => cost[key] ?? 0));
  return {
    plain: played(false),
    lessons: played(true),
    replayed: sum(totals.map(({ replayed }) => replayed)),
    observe: spent("observe"),
    search: spent("search"),
    validate: spent("validate"),
    heldOut: spent("heldOut"),
  };
}
