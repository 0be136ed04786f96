import { isWin } from "../../../lanes/episode.js";
import type { Rollout } from "../../../lanes/rollout.js";
import { Stage } from "../../../wrappers/stage.js";
import type { Round } from "../../designer.js";
import type { Sighting } from "../../observation/habits/habits.js";
import { watch } from "../../observation/habits/watch.js";
import { LevelSearch } from "../../validation/level-search.js";
import type { Proposal } from "../../validation/validator.js";
import type { Actions } from "../../wins/win-store.js";

/** A task that a habit loses, and actions that win it. */
export interface Case {
  readonly sighting: Sighting;
  readonly witness: Actions;
}

/** Counts of replayed actions: after `lost` the policy loses, and after `won` it wins. */
interface Edge extends Case {
  readonly lost: number;
  readonly won: number;
  readonly loss: Rollout | undefined;
}

const MAX_CASES = 6;

/**
 * A lesson on the very step that a habit gets wrong. Such a policy wins each start along a win always or
 * never, so no start lies in the band. This pairs the last start that it loses with the next, which it wins.
 */
export async function teachEdges(round: Round, cases: readonly Case[]): Promise<void> {
  const edges = (await findEdges(round, cases.slice(0, MAX_CASES))).filter(
    ({ sighting, witness, lost, loss }) => !loss || sighting.explains(loss, witness.slice(lost)),
  );
  const lost = edges.map((edge) => startAfter(edge, edge.lost));
  const won = edges
    .filter((edge) => edge.won < edge.witness.length)
    .map((edge) => startAfter(edge, edge.won));
  if (lost.length === 0 || won.length === 0) return;
  const { band_low: low, band_high: high } = round.validator.settings;
  const odds = (low + high) / (2 - low - high);
  const some = (starts: Proposal[], count: number) =>
    starts.slice(0, Math.max(1, Math.round(count)));
  await round.validator.validateTogether([
    ...some(lost, won.length / odds),
    ...some(won, lost.length * odds),
  ]);
}

/** Leaves out those that the budget did not cover. */
async function findEdges(round: Round, cases: readonly Case[]): Promise<Edge[]> {
  // Level 0 leaves the witness's last action to the policy, and each level above it leaves one more.
  const replayedAt = ({ witness }: Case, level: number) => witness.length - 1 - level;
  const searches = cases.map((each) => ({
    ...each,
    search: new LevelSearch(each.witness.length - 1),
    loss: undefined as Rollout | undefined,
  }));
  for (let open = searches; ; ) {
    open = open.filter(({ search }) => !search.isOver);
    if (open.length === 0) break;
    const starts = open.map((each) => ({
      task: each.sighting.task,
      set: round.player.staged(each.witness.slice(0, replayedAt(each, each.search.level))),
    }));
    const rollouts = await watch(round, starts);
    for (const [index, each] of open.entries()) {
      const rollout = rollouts[index];
      if (!rollout || rollout.fault) each.search.learn("stop");
      else if (isWin(rollout)) each.search.learn("easy");
      else {
        each.search.learn("hard");
        each.loss = rollout;
      }
    }
  }
  return searches.flatMap(({ search: { bracket }, ...edge }) => {
    const [lost, won] = [replayedAt(edge, bracket.hard), replayedAt(edge, bracket.easy)];
    return won - lost === 1 ? [{ ...edge, lost, won }] : [];
  });
}

function startAfter({ sighting, witness }: Case, replayed: number): Proposal {
  const wrappers = [new Stage({ actions: witness.slice(0, replayed) })];
  return { task: sighting.task, wrappers, witness: witness.slice(replayed) };
}
