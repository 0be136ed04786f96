// Sorts curricula into methods, each of which is one or more runs that differ only in their seed.

import { contentHash, type Json } from "../../core/json.js";
import { type Definition, parseSettings } from "../../curriculum/definition.js";
import { at, groupBy } from "../../util/arrays.js";
import type { HeldOutScore } from "./api.js";

export interface ComparedRun {
  readonly name: string;
  /** Set where the runs come from several data folders. */
  readonly folder?: string | undefined;
  readonly definition: Definition;
  /** Oldest first. */
  readonly scores: readonly HeldOutScore[];
}

export type ComparisonView = ReturnType<typeof comparisonOf>;
export type ComparedMethod = ComparisonView["methods"][number];

/** What a run is called among those of several folders. */
export function nameIn(folder: string | undefined, name: string): string {
  return folder === undefined ? name : `${folder}/${name}`;
}

/** Methods come in the order of their first runs, and the controls last. */
export function comparisonOf(all: readonly ComparedRun[]) {
  const scored = all.filter(({ scores }) => scores.length > 0);
  const groups = [...groupBy(scored, methodKey).values()].flatMap(splitRepeatedSeeds);
  const tasks = [...new Set(scored.map(taskKey))];
  const names = namesOf(groups);
  const methods = groups.map((runs, index) => {
    const first = at(runs, 0);
    return {
      name: at(names, index),
      environment: first.definition.env.id,
      /** Methods have the same number if their held-out tasks, and the rules on them, are the same. */
      task: tasks.indexOf(taskKey(first)),
      isControl: first.definition.settings.designer === "none",
      runs: runs.map(({ folder, name, scores }) => ({ name: nameIn(folder, name), scores })),
    };
  });
  return {
    methods: methods.toSorted((a, b) => Number(a.isControl) - Number(b.isControl)),
    /** The curricula that have no held-out score. */
    unscored: all.flatMap(({ folder, name, scores }) =>
      scores.length > 0 ? [] : nameIn(folder, name),
    ),
  };
}

function taskKey({ definition: { env, wrappers, heldOut } }: ComparedRun): string {
  const { id, kwargs, success, maxEpisodeSteps } = env;
  return contentHash({ id, kwargs, success, maxEpisodeSteps, wrappers, heldOut } as Json);
}

/** Rigline cannot see the learner, so only a name can say that two runs share one. */
function methodKey(run: ComparedRun): string {
  const { tasks, parameters, witnesses, settings } = run.definition;
  const method = {
    tasks,
    parameters,
    settings: parseSettings(settings),
    hasWins: witnesses.length > 0,
  };
  return contentHash([withoutSeed(run.name, run), taskKey(run), method] as Json);
}

/** Two runs with one seed differ in something else, for which their folders stand. */
function splitRepeatedSeeds(runs: ComparedRun[]): ComparedRun[][] {
  const repeatsSeed = (some: readonly ComparedRun[]) =>
    new Set(some.map(({ definition }) => String(definition.seed))).size < some.length;
  if (!repeatsSeed(runs)) return [runs];
  return [...groupBy(runs, (run) => withoutSeed(run.folder ?? "", run)).values()].flatMap((same) =>
    repeatsSeed(same) ? same.map((run) => [run]) : [same],
  );
}

/** "rigged-3", "rigged_s3" and "rigged/seed=3" all give "rigged", if the run's seed is 3. */
function withoutSeed(text: string, { definition }: ComparedRun): string {
  const seed = new RegExp(
    `[-_ /]?(seed[-_ =]?|(?<![a-z])s)?(?<![\\d.])0*${definition.seed}(?![\\d.])`,
    "gi",
  );
  const last = [...text.matchAll(seed)].at(-1);
  return last ? text.slice(0, last.index) + text.slice(last.index + last[0].length) : text;
}

/** The shortest names that tell the methods apart. */
function namesOf(groups: readonly ComparedRun[][]): string[] {
  const choices = groups.map((runs) => {
    const first = at(runs, 0);
    const shorten = (text: string) => (runs.length > 1 ? withoutSeed(text, first) : text);
    const name = shorten(first.name);
    const inFolder = nameIn(first.folder && shorten(first.folder), name);
    return [name, inFolder, runs.map((run) => nameIn(run.folder, run.name)).join(", ")];
  });
  const isOwn = (name: string, length: number) =>
    name !== "" && choices.filter((other) => other[length] === name).length === 1;
  return choices.map((own) => own.find(isOwn) ?? at(own, 2));
}
