// What a policy is shown of the lanes.

import { takeRows } from "../core/batch.js";
import type { LaneStep, Query } from "../policies/policy.js";
import { at } from "../util/arrays.js";
import type { EpisodeEnding } from "./episode.js";
import type { Lanes } from "./lanes.js";

/** The parts of a query that the lanes do not decide. */
type Asker = Pick<
  Query,
  "episodeStarts" | "randoms" | "signal" | "validActions" | "fault" | "giveUp" | "stop"
>;

export function queryOn(lanes: Lanes, active: readonly number[], asker: Asker): Query {
  // Spreading `asker` would cost more than a step of a cheap environment.
  const { episodeStarts, randoms, signal, validActions, fault, giveUp, stop } = asker;
  return {
    episodeStarts,
    randoms,
    signal,
    validActions,
    fault,
    giveUp,
    stop,
    description: lanes.description,
    lanes: active,
    observations: takeRows(lanes.observations, active),
    actionMasks: lanes.actionMasks(active),
    tools: (row) => lanes.tools(at(active, row)),
    takesWholeReply: (row) => lanes.takesWholeReply(at(active, row)),
    taskText: (row) => lanes.frame.taskTexts[at(active, row)],
    handedOff: (row) => lanes.frame.handOffs[at(active, row)] !== undefined,
    latest: (row) => latestStep(lanes, at(active, row)),
  };
}

export function latestStep(lanes: Lanes, lane: number, ending?: EpisodeEnding): LaneStep {
  const { frame } = lanes;
  const { seed = 0n, task, set, hookSeed } = lanes.unfinished(lane).plan;
  const terminated = ending?.terminated === true;
  return {
    task: { seed, id: task },
    set,
    hookSeed,
    observations: takeRows(lanes.observations, [lane]),
    reward: ending?.fault ? 0 : at(frame.rewards, lane),
    terminated,
    // After a fault's replay, or where a budget ended the episode, the frame may have neither flag.
    truncated: ending !== undefined && (!terminated || frame.truncated[lane] !== 0),
    info: at(frame.infos, lane),
    actionMask: lanes.actionMask(lane),
    blocked: frame.blocked[lane],
    handOff: frame.handOffs[lane],
    result: ending?.result,
    fault: ending?.fault,
  };
}
