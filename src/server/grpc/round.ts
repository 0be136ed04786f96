import type { Lead } from "../../cluster/lead.js";
import { invalid, RiglineError } from "../../core/errors.js";
import { withAnySignal } from "../../core/signals.js";
import type { RoundProgress } from "../../curriculum/events.js";
import { Meter } from "../../llm/meter.js";
import type { Report } from "../../rigger/report.js";
import type * as pb from "../../wire/generated/messages.js";
import { restrictionFor } from "../access/held-out.js";
import type { Context } from "../context.js";
import { type Conversation, converse } from "./conversation.js";
import { redactHeldOut } from "./curriculum-access.js";
import { encodeReport } from "./responses.js";
import { roundKey } from "./retry-keys.js";

type Call = Parameters<pb.CurriculumServiceHandlers["EndEpoch"]>[0];

/** A server with no curriculum never loads it. */
export const loadRigger = () => import("../../rigger/rigger.js");

export function serveRound(context: Context, lead: Lead, call: Call): void {
  const withdrawn = new AbortController();
  call.on("data", ({ cancel }: pb.EndEpochRequest__Output) => cancel && withdrawn.abort());
  converse<pb.EndEpochStart__Output, pb.EndEpochResponse>(context, call, (start, conversation) =>
    withAnySignal([conversation.signal, withdrawn.signal], (signal) =>
      runRound(context, lead, start, conversation, signal),
    ),
  );
}

async function runRound(
  context: Context,
  lead: Lead,
  start: pb.EndEpochStart__Output,
  conversation: Conversation<pb.EndEpochResponse>,
  signal: AbortSignal,
): Promise<pb.EndEpochResponse> {
  const { curricula, events, languageModels, role } = context;
  const { deterministic } = start;
  const answer = (report: Report) => ({ report: redactHeldOut(encodeReport(report), role) });
  if (start.baseline && !start.policy)
    throw invalid("A baseline is compared with a policy, so give a policy too.");
  const { endEpoch } = await loadRigger();
  const curriculum = await curricula.get(start.curriculum);
  const key = await roundKey(context, start, curriculum);
  // Checked before the round is queued, or cancelling a retry would wrongly report that nothing was stored.
  const earlier = curriculum.startedBy(key, "rigger");
  if (earlier) return answer(earlier.report as Report);
  const meter = new Meter({
    tokens: start.maxTokens === undefined ? undefined : Number(start.maxTokens),
  });
  await lead.collect(curriculum);
  const shared = lead.share(curriculum, signal);
  let hasBegun = false;
  const round = endEpoch(curriculum, {
    ...restrictionFor(context, curriculum),
    languageModels,
    meter,
    policy: start.policy
      ? await conversation.policy(start.policy, { deterministic, meter })
      : undefined,
    baseline: start.baseline
      ? await conversation.policy(start.baseline, { deterministic, baseline: true, meter })
      : undefined,
    maxSteps: start.maxSteps === undefined ? undefined : Number(start.maxSteps),
    signal,
    key,
    rollOut: shared.rollOut,
    onProgress(progress: RoundProgress) {
      hasBegun = true;
      conversation.send({ progress });
      events.next({ type: "rigger", curriculum: curriculum.name, progress });
    },
  });
  if (start.acknowledge) conversation.send({ progress: { phase: "waiting" } });
  return new Promise((resolve, reject) => {
    const cancelled = new RiglineError("cancelled", "The round was cancelled.");
    // A round that has begun may have stored its epoch already, so only it can say how it ended.
    signal.addEventListener("abort", () => hasBegun || reject(cancelled));
    round
      .finally(() => shared.end())
      .then((report) => lead.spread().then(() => resolve(answer(report))))
      .catch((error) => reject(signal.aborted ? cancelled : error));
  });
}
