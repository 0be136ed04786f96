import type { Json } from "../../core/json.js";
import type { Random } from "../../core/random.js";
import { Judge, showsSuccess } from "../../core/verdict.js";
import type { Lanes } from "../../lanes/lanes.js";
import { at } from "../../util/arrays.js";
import type { Player } from "../player.js";
import type { Route } from "./archive.js";
import type { Moves } from "./moves.js";

/** Of the steps spent on the task, once the first try has been made. */
const MAX_SHARE = 0.25;

/**
 * Some goals do not end the episode, and the verdict comes at the step limit, which no burst reaches.
 * So from the most promising step seen, this suggests staying put: one action, repeated to the end.
 */
export class Holder {
  private bestReward = 0;
  private route: Route | undefined;
  private spent = 0;

  /** Looks at the step that a lane has just taken, without ending its episode. */
  consider({ frame, ref, description }: Lanes, lane: number, info: string, route: Route): void {
    const rule = new Judge(ref.success, description.successRule).ruleFor(info);
    const readsRewards =
      rule === "positive_reward" || (typeof rule === "object" && "return_at_least" in rule);
    const reward = readsRewards ? at(frame.rewards, lane) : 0;
    if (!showsSuccess(info, rule) && reward <= this.bestReward) return;
    this.bestReward = Math.max(this.bestReward, reward);
    this.route = route;
  }

  /** Whole episodes to try that the budget covers, if there is a promising step and they have not had their share. */
  attempts(player: Player, moves: Moves, spentOnTask: number, random: Random): Json[][] {
    const length = player.lanes.longestEpisode(player.base);
    const affordable = Math.floor(player.budget.left / length);
    if (!this.route || affordable === 0 || this.spent > MAX_SHARE * spentOnTask) return [];
    const actions = this.route.actions();
    this.route = undefined;
    const rest = Math.max(0, length - actions.length);
    const ways = moves.waysToStay(at(actions, actions.length - 1), random).slice(0, affordable);
    this.spent += ways.length * length;
    return ways.map((action) => [...actions, ...new Array<Json>(rest).fill(action)]);
  }
}
