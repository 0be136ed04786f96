import { mergeMap } from "rxjs";
import { z } from "zod";
import type { Space } from "../../core/spaces.js";
import { at } from "../../util/arrays.js";
import { type HookBatch, stockHook } from "../hook.js";
import { badWrapper } from "../options.js";
import { BLOCKS, blockOptions } from "./blocking.js";
import { keyAt, keyOf } from "./matching.js";

interface Settings {
  readonly reason: string;
  readonly reward: number | undefined;
  readonly space: Space;
}

export const blockInvalid = stockHook({
  name: "block_invalid",
  options: z
    .strictObject(blockOptions)
    .describe("Blocks actions that the environment does not list as valid now."),
  // The reason lists no valid action, since those could name what another hook redacts.
  prepare({ reason = "this action is not valid now", reward }, description): Settings {
    if (description.hasValidActions) return { reason, reward, space: description.actionSpace };
    throw badWrapper([], `${description.name} does not list its valid actions.`);
  },
}).runs({
  ...BLOCKS,
  onAction: mergeMap(async (batch: HookBatch<Settings, never>) => {
    const lists = await batch.validActions(batch.lanes);
    for (const [row, lane] of batch.lanes.entries()) {
      const valid = lists[row];
      if (!valid) continue;
      const { reason, reward, space } = at(batch.episodes, lane).settings;
      const key = keyAt(space, batch.actions, lane);
      if (!valid.some((action) => keyOf(space, action) === key)) batch.block(lane, reason, reward);
    }
    return batch;
  }),
});
