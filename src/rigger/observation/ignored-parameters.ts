// A misspelt reset option raises no error, and its lessons would all be the plain task.

import type { Random } from "../../core/random.js";
import { sampleAction } from "../../core/sample.js";
import type { Curriculum } from "../../curriculum/curriculum.js";
import { setAt } from "../../curriculum/parameter-sets.js";
import type { ParameterPath } from "../../curriculum/parameters.js";
import { at, range } from "../../util/arrays.js";
import type { WrapperSet } from "../../wrappers/wrapper-set.js";
import type { Played, Player } from "../player.js";

/** The most actions in each comparison. Most parameters show in the first, short one. */
const TRIAL_LENGTHS = [2, 100, 100, 100, 100];

/** Of the steps that the round has left. */
const BUDGET_SHARE = 0.5;

/** Plays the same random actions with each parameter at its easy value and at its target. */
export async function noteIgnoredParameters(
  curriculum: Curriculum,
  path: ParameterPath,
  roundPlayer: Player,
  random: Random,
  note: (text: string) => void,
): Promise<void> {
  const { base, target } = curriculum;
  const { actionSpace } = target.description;
  const player = roundPlayer.within(roundPlayer.budget.left * BUDGET_SHARE);
  const easy = await setAt(base, path.valuesAt(0), target);
  let suspects: { name: string; set: WrapperSet }[] = [];
  for (const name of path.names) {
    // The others stay easy, so that random play gets far enough to meet this one.
    const values = path.valuesAt((each) => Number(each === name));
    const set = await setAt(base, values, target).catch(() => undefined);
    if (set && set.bounds.declared === easy.bounds.declared) suspects.push({ name, set });
  }
  let trials = 0;
  for (const length of TRIAL_LENGTHS) {
    if (suspects.length === 0) return;
    const task = curriculum.drawTask({ set: base }, random);
    const actions = range(length).map(() => sampleAction(actionSpace, undefined, random));
    const sets = [easy, ...suspects.map(({ set }) => set)];
    const scripts = sets.map((set) => ({ task, set, actions, ifMasked: "replace" as const }));
    const [first, ...others] = await player.play(scripts);
    if (!first || others.length < suspects.length) break;
    suspects = suspects.filter((_, index) => isAlike(first, at(others, index)));
    trials++;
  }
  for (const { name, set } of trials > 1 ? suspects : []) {
    const where = set.parameters?.given.options.has(name)
      ? 'reset reads options of that name. If the constructor takes it, use via="kwargs"'
      : "the constructor uses an argument of that name";
    note(
      `The environment seems to ignore the parameter "${name}": in ${trials} episodes of random play, ` +
        `its easy value and its target gave the same observations, rewards and results. Check that ${where}.`,
    );
  }
}

function isAlike(one: Played, other: Played): boolean {
  const outline = ({ observations, rewards, won }: Played) =>
    [observations, rewards, won].join(";");
  return !one.fault && !other.fault && outline(one) === outline(other);
}
