import { at } from "../../../../core/arrays.js";
import { isWin, type Rollout } from "../../../../evaluation/rollouts.js";
import { Stage } from "../../../../wrappers/stage.js";
import type { Round } from "../../../designer.js";
import type { Sighting } from "../../../habits/habits.js";
import { watch } from "../../../habits/watch.js";
import type { Proposal } from "../../../validator.js";
import type { Actions } from "./family.js";

/** A task that a habit loses, and actions that win it. */
export interface Case {
  readonly sighting: Sighting;
  readonly witness: Actions;
}

/** Counts of replayed actions: after `lost` the policy loses, and after `won` it wins. */
interface Edge extends Case {
  lost: number;
  won: number;
  loss: Rollout | undefined;
}

const MOST_CASES = 6;

/**
 * A lesson on the very step that a habit gets wrong. Such a policy wins each rung of a ladder always or
 * never, so no rung lies in the band. This pairs the last start that it loses with the next, which it wins.
 */
export async function teachEdges(round: Round, cases: readonly Case[]): Promise<void> {
  const edges = (await findEdges(round, cases.slice(0, MOST_CASES))).filter(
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
  const edges = cases.map(
    (each): Edge => ({ ...each, lost: 0, won: each.witness.length, loss: undefined }),
  );
  const isFound = ({ lost, won }: Edge) => won - lost === 1;
  const middleOf = ({ lost, won }: Edge) => (lost + won) >> 1;
  for (let open = edges; ; ) {
    open = open.filter((edge) => !isFound(edge));
    if (open.length === 0) return edges.filter(isFound);
    const starts = open.map((edge) => ({
      task: edge.sighting.task,
      set: round.player.staged(edge.witness.slice(0, middleOf(edge))),
    }));
    const rollouts = await watch(round, starts);
    open = open.filter((edge, index) => {
      if (!rollouts[index] || at(rollouts, index).fault) return false;
      const rollout = at(rollouts, index);
      Object.assign(
        edge,
        isWin(rollout) ? { won: middleOf(edge) } : { lost: middleOf(edge), loss: rollout },
      );
      return true;
    });
  }
}

function startAfter({ sighting, witness }: Case, replayed: number): Proposal {
  const wrappers = [new Stage({ actions: witness.slice(0, replayed) })];
  return { task: sighting.task, wrappers, witness: witness.slice(replayed) };
}
