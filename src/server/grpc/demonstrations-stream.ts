import { once } from "node:events";
import { batchOf } from "../../core/batch.js";
import { stringifyJson } from "../../core/json.js";
import { wellFormed } from "../../util/text.js";
import { encodeBatch } from "../../wire/batch.js";
import type { CurriculumServiceHandlers } from "../../wire/generated/rigline/v1/CurriculumService.js";
import { encodeDescription } from "../../wire/space.js";
import { environmentsFor } from "../access/held-out.js";
import type { Context } from "../context.js";
import { errorMessage } from "./calls.js";

type Call = Parameters<CurriculumServiceHandlers["ListDemonstrations"]>[0];

export async function streamDemonstrations(context: Context, call: Call): Promise<void> {
  const cancelled = new AbortController();
  const { signal } = cancelled;
  const cancel = () => cancelled.abort();
  call.on("cancelled", cancel).on("error", cancel);
  try {
    const { since, assisted, lucky } = call.request;
    const { demonstrations } = await import("../../rigger/demonstrations.js");
    const curriculum = await context.curricula.get(call.request.curriculum);
    const { description } = curriculum.target;
    call.write({ description: encodeDescription(description) });
    const warn = (text: string) => void call.write({ warning: wellFormed(text) });
    const environments = environmentsFor(context, curriculum);
    const options = { since, assisted, lucky, signal, warn, environments };
    for await (const found of demonstrations(curriculum, options)) {
      const demonstration = {
        task: found.task.id,
        seed: String(found.task.seed),
        wrappersJson: stringifyJson(found.set.data),
        assisted: found.assisted,
        epoch: found.epoch,
        observations: encodeBatch(found.observations),
        actions: encodeBatch(batchOf(description.actionSpace, found.actions)),
        rewards: [...found.rewards],
      };
      if (!call.write({ demonstration })) await once(call, "drain", { signal });
    }
  } catch (error) {
    if (!signal.aborted) call.write({ error: errorMessage(error) });
  }
  if (!signal.aborted) call.end();
}
