// Tells a policy that loses by chance, which more plain training can mend, from one that loses
// certain tasks every time, which needs lessons.

import { asOutage, Outage } from "../../core/errors.js";
import { Random } from "../../core/random.js";
import { isWin } from "../../lanes/episode.js";
import { rollOut } from "../../lanes/play-policy.js";
import type { Policy } from "../../policies/policy.js";
import { at, range } from "../../util/arrays.js";
import type { Player } from "../player.js";
import type { LessonTable } from "../scheduler/lesson-table.js";

/** Enough tries for this many wins, if a lost task is as easy as any other. */
const EXPECTED_WINS = 12;
const MAX_TRIES = 48;
const MIN_TRIES = 6;

/** Of the usual success rate. */
const MIN_RELATIVE_SUCCESS = 0.6;

/** Whether tasks that the trainer has just lost are won about as often as others, on another try. */
export async function losesByChance(
  { lanes, base, budget, signal }: Player,
  policy: Policy,
  { plainEntries, plainTally }: LessonTable,
  random: Random,
): Promise<boolean> {
  const lost = plainEntries.filter(({ won }) => !won).reverse();
  if (lost.length === 0 || plainTally.wins === 0) return false;
  const rate = plainTally.wins / plainTally.count;
  const jobs = range(Math.min(MAX_TRIES, Math.ceil(EXPECTED_WINS / rate))).map((index) => ({
    task: at(lost, index % lost.length).task,
    set: base,
    random: new Random(random.seed()),
  }));
  const rollouts = await rollOut(lanes, policy, jobs, { budget, signal }).catch(asOutage);
  if (rollouts instanceof Outage || rollouts.length < MIN_TRIES) return false;
  return rollouts.filter(isWin).length >= MIN_RELATIVE_SUCCESS * rate * rollouts.length;
}
