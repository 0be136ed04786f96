import {
  canonicalJson,
  contentHash,
  isList,
  isObject,
  type Json,
  type JsonObject,
  show,
} from "../../core/json.js";
import type { TaskSelection } from "../../core/tasks.js";
import { storedLessonsSchema } from "../../curriculum/definition.js";
import type { Store } from "../../store/store.js";
import { groupBy, sum } from "../../util/arrays.js";
import { lruCache } from "../../util/cache.js";
import { counted, shorten } from "../../util/text.js";
import { giveWay } from "../../util/turns.js";
import { parametersTextIn } from "../../wrappers/parameters.js";
import type { LessonKind } from "./api.js";
import { plainValue } from "./values.js";

const KINDS = ["stage", "contract", "chain"] as const;
/** The rigger puts these round a start along a win, which is still counted as a Stage. */
const START_LIMITS: readonly unknown[] = ["max_steps", "require_before", "clip_reward"];
const CACHED_SETS = 20_000;
const MAX_CHANGES = 500;

/** `base` is the curriculum's own wrappers. A model may have written the others badly. */
export function kindOf(wrappers: Json, base: readonly Json[]): LessonKind {
  const added = isList(wrappers) ? wrappers.slice(base.length) : [];
  const isStaged = isObject(added[0]) && "stage" in added[0];
  const own = added.filter((each) => !(isStaged && START_LIMITS.includes(hookIn(each)?.use)));
  const [kind, another] = KINDS.filter((each) => own.some((one) => isObject(one) && each in one));
  const isAtTargets = parametersTextIn(wrappers) === parametersTextIn(base);
  if (added.length === 0) return isAtTargets ? "plain" : "parameters";
  if (added.length === 1 && prefixShareIn(added) !== undefined) return "prefix";
  return kind && !another && isAtTargets ? kind : "mixed";
}

function hookIn(wrapper: Json | undefined): JsonObject | undefined {
  return isObject(wrapper) && isObject(wrapper.contract) ? wrapper.contract : undefined;
}

/** How much of a solution the outermost of these wrappers gives, if it is a prefix. */
export function prefixShareIn(wrappers: readonly Json[]): number | undefined {
  const { use, share } = hookIn(wrappers.at(-1)) ?? {};
  return use === "give_prefix" && typeof share === "number" ? share : undefined;
}

export type LessonChange = ReturnType<Lessons["changes"]>["changes"][number];

interface Lesson {
  readonly wrapperSet: string;
  readonly tasks?: TaskSelection | undefined;
  /** Of the epoch's weight. */
  readonly share: number;
}

export function lessonsIn(stored: Json): Lesson[] {
  const lessons = storedLessonsSchema.parse(stored);
  const total = sum(lessons.map(({ weight }) => weight));
  return lessons.map(({ weight, ...lesson }) => ({ ...lesson, share: weight / total }));
}

/** Describes stored lessons. */
export class Lessons {
  private readonly kinds = lruCache<LessonKind>(CACHED_SETS);

  constructor(private readonly store: Store) {}

  async mixOf(stored: Json, base: readonly Json[]): Promise<Record<LessonKind, number>> {
    const baseHash = contentHash(base);
    const mix = { plain: 0, parameters: 0, stage: 0, prefix: 0, contract: 0, chain: 0, mixed: 0 };
    for (const { wrapperSet, share } of lessonsIn(stored)) {
      const key = `${baseHash} ${wrapperSet}`;
      const kind = this.kinds.get(key) ?? kindOf(this.store.wrapperSet(wrapperSet), base);
      this.kinds.set(key, kind);
      mix[kind] += share;
      await giveWay();
    }
    return mix;
  }

  /** Those that were kept come last, and are the first to be left out of a long list. */
  changes(before: Json, after: Json, base: readonly Json[]) {
    const pairs = pairUp(lessonsIn(before), lessonsIn(after));
    const view = (lesson: Lesson | undefined) => (lesson ? this.view(lesson, base) : null);
    return {
      changes: pairs
        .slice(0, MAX_CHANGES)
        .map(([change, was, now]) => ({ change, before: view(was), after: view(now) })),
      changesLeftOut: Math.max(0, pairs.length - MAX_CHANGES),
    };
  }

  private view({ wrapperSet, tasks, share }: Lesson, base: readonly Json[]) {
    const wrappers = this.store.wrapperSet(wrapperSet) as Json[];
    return {
      wrapperSet,
      kind: kindOf(wrappers, base),
      wrappers: wrappers.map(plainValue),
      /** In words, such as "seed 7" or "fresh tasks". */
      tasks: tasks ? showSelection(tasks) : (boundTaskOf(wrappers) ?? "fresh tasks"),
      share,
    };
  }
}

/** `replaced`: the same tasks have other wrappers. `kept`: only its share may differ. */
type Change = "added" | "removed" | "replaced" | "kept";
type Pair = readonly [Change, Lesson | undefined, Lesson | undefined];

function pairUp(before: readonly Lesson[], after: readonly Lesson[]): Pair[] {
  const tasksOf = ({ tasks }: Lesson) => canonicalJson((tasks ?? null) as Json);
  const [was, now] = [new Set(before), new Set(after)];
  const match = (change: Change, keyOf: (lesson: Lesson) => string | undefined) => {
    const waiting = groupBy([...was], keyOf);
    return [...now].flatMap((lesson): Pair[] => {
      const old = waiting.get(keyOf(lesson) as string)?.shift();
      if (!old) return [];
      was.delete(old);
      now.delete(lesson);
      return [[change, old, lesson]];
    });
  };
  const kept = match("kept", (lesson) => `${lesson.wrapperSet} ${tasksOf(lesson)}`);
  // Lessons on fresh tasks have nothing in common for one to replace another.
  const replaced = match("replaced", (lesson) => lesson.tasks && tasksOf(lesson));
  return [
    ...[...now].map((lesson): Pair => ["added", undefined, lesson]),
    ...replaced,
    ...[...was].map((lesson): Pair => ["removed", lesson, undefined]),
    ...kept,
  ];
}

function showSelection(tasks: TaskSelection): string {
  if ("filter" in tasks) return `tasks with ${show(tasks.filter)}`;
  if ("ids" in tasks) {
    const { ids } = tasks;
    return ids.length === 1
      ? String(ids[0])
      : shorten(`${counted(ids.length, "task")}: ${ids.join(", ")}`);
  }
  const ranges = tasks.seeds.map(([first, last]) =>
    first === last ? `${first}` : `${first} to ${last}`,
  );
  const isOne = ranges.length === 1 && !ranges[0]?.includes(" ");
  return shorten(`${isOne ? "seed" : "seeds"} ${ranges.join(", ")}`);
}

function boundTaskOf(wrappers: readonly Json[]): string | undefined {
  for (const wrapper of wrappers) {
    const { task, seed } = isObject(wrapper) && isObject(wrapper.stage) ? wrapper.stage : {};
    if (task !== undefined || seed !== undefined) return String(task ?? `seed ${seed}`);
  }
  return undefined;
}
