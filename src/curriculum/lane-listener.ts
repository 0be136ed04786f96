import type { LaneListener } from "../lanes/trainer-lanes.js";
import type { Curriculum } from "./curriculum.js";

const MAX_LOSSES = 4;

/** Tells a curriculum what a trainer does on its lanes, besides the episodes that are published. */
export function listenerFor(curriculum: Curriculum): LaneListener {
  const { journal, history, base } = curriculum;
  return {
    plainSet: base,
    onOpen(trainer) {
      journal.trainers.add(trainer);
      history?.clock.tick();
    },
    onClose: (trainer) => journal.trainers.delete(trainer),
    onUnfinished(episode) {
      journal.countSteps(episode);
      history?.recordUnfinished(episode);
    },
    wantsSample: history?.wantsSample,
    // A witness is replayed with no reset options, so it could not repeat an episode that had some.
    wantsActions: ({ set, options }) =>
      curriculum.wantsWins && set.hash === base.hash && options === undefined,
    onWin: ({ plan: { seed = 0n, task: id }, steps }, readActions) =>
      journal.wins.offer({ seed, id }, steps, readActions),
    onLoss({ plan: { seed = 0n, task: id }, terminated }, readActions) {
      if (journal.firstLosses.length < MAX_LOSSES)
        journal.firstLosses.push({ task: { seed, id }, actions: readActions(), terminated });
    },
  };
}
