import { z } from "zod";
import { at } from "../../util/arrays.js";
import { eachLane, type HookBatch, type HookBehaviour } from "../hook.js";
import { positiveInteger } from "../options.js";

export const bonusOptions = {
  bonus: z.number().describe("What is added to the reward; below 0 for a penalty."),
  times: positiveInteger.optional().describe("The most times in an episode; no limit by default."),
};

export interface Bonus {
  readonly bonus: number;
  readonly times: number;
  earned(step: Pick<HookBatch, "actions" | "frame">, lane: number): boolean;
}

export const payBonus: HookBehaviour<Bonus, number> = {
  onTransition: eachLane((batch, lane, episode) => {
    const { settings, memory: paid = 0 } = episode;
    if (batch.staging || paid >= settings.times || !settings.earned(batch, lane)) return;
    episode.memory = paid + 1;
    batch.frame.rewards[lane] = at(batch.frame.rewards, lane) + settings.bonus;
  }),
};
