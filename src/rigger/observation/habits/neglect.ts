import { checkActions } from "../../../core/actions.js";
import { writeValue } from "../../../core/batch.js";
import { type Json, show } from "../../../core/json.js";
import type { Space } from "../../../core/spaces.js";
import { isWritten } from "../../../core/spaces.js";
import type { Task } from "../../../core/tasks.js";
import { isWin } from "../../../lanes/episode.js";
import { type Policy, pacingOf } from "../../../policies/policy.js";
import { at } from "../../../util/arrays.js";
import type { Round } from "../../designer.js";
import { kindOf, spellingOf } from "./actions.js";
import type { Sign } from "./spot.js";
import { watch } from "./watch.js";

/** A lost task that the policy wins once actions of a kind that it never tries are taken for it. */
export interface Neglect {
  readonly task: Task;
  readonly kind: string;
  /** In the task's first episode. */
  readonly sign: Sign;
  readonly win: readonly Json[];
}

/** The steps of one episode at which each kind of action was valid. */
type Offers = Map<string, { step: number; action: Json }[]>;

const MAX_TASKS = 6;
const MAX_KINDS = 6;
const MAX_CITED = 3;

/** One win may be luck. */
const MIN_WINS = 2;

/** An experiment, for environments that list their valid commands. It stops at the first kind that helps. */
export async function findNeglect(round: Round): Promise<Neglect[]> {
  const { description, evidence, player } = round;
  const space = description.actionSpace;
  if (!description.hasValidActions || !isWritten(space)) return [];
  const played = evidence.flatMap(({ rollouts }) =>
    rollouts.flatMap(({ path }) => path?.actions ?? []),
  );
  const tried = new Set(played.map((action) => kindOf(space, action)));
  const losses = evidence
    .flatMap(({ task, successRate, rollouts: [first] }) =>
      successRate === 0 && first?.path
        ? [{ task, set: player.base, actions: first.path.actions }]
        : [],
    )
    .slice(0, MAX_TASKS);
  const offers = losses.map((): Offers => new Map());
  await player.watch(losses, async (lanes, step) => {
    const acting = lanes.filter((lane) => step < at(losses, lane).actions.length);
    for (const [row, valid] of (await player.lanes.validActions(acting)).entries())
      noteOffers(at(offers, at(acting, row)), space, step, valid ?? []);
  });

  const untried = new Set(
    offers.flatMap((each) => [...each.keys()]).filter((kind) => !tried.has(kind)),
  );
  for (const kind of [...untried].slice(0, MAX_KINDS)) {
    const cases = losses.flatMap((loss, index) => {
      const chances = at(offers, index).get(kind);
      return chances ? [{ ...loss, chances }] : [];
    });
    const rollouts = await watch(round, cases, nudged(round.policy, kind));
    const wins = rollouts.flatMap((rollout, index) =>
      isWin(rollout) ? [{ ...at(cases, index), actions: rollout.path?.actions ?? [] }] : [],
    );
    const stripped = await player.play(
      wins.map((win) => ({
        ...win,
        actions: win.actions.filter((each) => kindOf(space, each) !== kind),
      })),
    );
    const needed = wins.filter((_, index) => stripped[index]?.won === false);
    if (needed.length < Math.min(MIN_WINS, losses.length)) continue;
    return needed.map(({ task, actions, chances }) => {
      const does =
        `passes over every ${show(kind)} action, such as ${show(at(chances, 0).action)}, ` +
        "and wins when those are taken for it";
      const steps = chances.slice(0, MAX_CITED).map(({ step }) => step);
      return { task, kind, win: actions, sign: { does, steps } };
    });
  }
  return [];
}

function noteOffers(offers: Offers, space: Space, step: number, valid: readonly Json[]): void {
  for (const action of valid) {
    const kind = kindOf(space, action);
    const chances = offers.get(kind) ?? [];
    offers.set(kind, chances);
    if (chances.at(-1)?.step !== step) chances.push({ step, action });
  }
}

/** The policy, except that each valid action of this kind is taken for it, once in an episode. */
function nudged(policy: Policy, kind: string): Policy {
  const taken = new Map<number, Set<string>>();
  return {
    ...pacingOf(policy),
    async act(query) {
      const space = query.description.actionSpace;
      const actions = checkActions(space, await policy.act(query), query.lanes);
      for (const [row, valid] of (await query.validActions()).entries()) {
        const lane = at(query.lanes, row);
        const own = (!query.episodeStarts[row] && taken.get(lane)) || new Set<string>();
        taken.set(lane, own);
        const next = valid?.find(
          (action) => kindOf(space, action) === kind && !own.has(spellingOf(space, action)),
        );
        if (next === undefined) continue;
        own.add(spellingOf(space, next));
        writeValue(space, actions, row, next);
      }
      return actions;
    },
  };
}
