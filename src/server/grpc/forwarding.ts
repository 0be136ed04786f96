import { createHash } from "node:crypto";
import { type Channel, LeadLost } from "../../cluster/channel.js";
import type { Follower } from "../../cluster/follower.js";
import type { EpochSnapshot } from "../../cluster/snapshot.js";
import { contentHash, parseJson } from "../../core/json.js";
import { definitionSchema, storedLessonsSchema } from "../../curriculum/definition.js";
import type { Models } from "../../policies/onnx/registry.js";
import { lruCache } from "../../util/cache.js";
import type { CurriculumServiceHandlers } from "../../wire/generated/rigline/v1/CurriculumService.js";
import type { Epoch } from "../../wire/generated/rigline/v1/Epoch.js";
import type { PolicyRef__Output } from "../../wire/generated/rigline/v1/PolicyRef.js";
import type { Context } from "../context.js";
import { unary } from "./calls.js";
import { isNameAlone } from "./curriculum-access.js";
import { relayConversation, relayResponses } from "./relay.js";
import { encodeLesson } from "./responses.js";

const OPENINGS_KEPT = 256;

/** A follower's CurriculumService. It forwards calls to the lead, and answers reads from its own copy while the lead is unreachable. */
export function forwardingService(
  follower: Follower,
  { models, role }: Context,
): CurriculumServiceHandlers {
  const { link } = follower;
  const openings = lruCache<true>(OPENINGS_KEPT);

  const ask = async <Response>(method: string, request: object, known?: () => Response) => {
    if (known && !link.live) return known();
    try {
      const channel = await link.channel();
      return await channel.unary<object, Response>(`CurriculumService.${method}`, request, role);
    } catch (error) {
      if (known && error instanceof LeadLost) return known();
      throw error;
    }
  };
  const lastEpoch = (name: string, number?: number) => {
    const snapshot = follower.snapshots.find(({ curriculum }) => curriculum === name);
    if (!snapshot || (number ?? snapshot.number) !== snapshot.number) return undefined;
    return () => ({ epoch: encodeEpoch(snapshot) });
  };

  return {
    OpenCurriculum: unary(async (request) => {
      // Only the lead can check a request, but one that it has accepted changes nothing the next time.
      const key = createHash("sha256").update(JSON.stringify(request)).digest("hex");
      const isHarmless = openings.get(key) || isNameAlone(request);
      const known = isHarmless ? lastEpoch(request.name) : undefined;
      const response = await ask("OpenCurriculum", request, known);
      openings.set(key, true);
      return response;
    }),
    ListCurricula: unary((request) =>
      ask("ListCurricula", request, () => ({ curricula: follower.snapshots.map(summaryOf) })),
    ),
    GetEpoch: unary((request) => {
      const known = lastEpoch(request.curriculum, request.number);
      // The lead alone has reports, and leaving one out would say that there is none.
      return ask("GetEpoch", request, request.number === undefined ? known : undefined);
    }),
    SetLessons: unary((request) => ask("SetLessons", request)),
    Rollback: unary((request) => ask("Rollback", request)),
    ExportCurriculum: unary((request) => ask("ExportCurriculum", request)),
    ImportCurriculum: unary((request) => ask("ImportCurriculum", request)),
    ListDemonstrations: (call) =>
      void relayResponses({ link, role }, "CurriculumService.ListDemonstrations", call),
    EndEpoch: (call) =>
      void relayConversation(
        { link, role },
        "CurriculumService.EndEpoch",
        call,
        async (request, channel) => {
          if (!request.start) return request;
          const policy = await onLead(request.start.policy, models, channel);
          const baseline = await onLead(request.start.baseline, models, channel);
          return { ...request, start: { ...request.start, policy, baseline } };
        },
      ),
  };
}

/** A client names models that this server holds, so the lead is sent them. */
async function onLead(ref: PolicyRef__Output | null, models: Models, channel: Channel) {
  if (ref?.kind !== "model") return ref;
  const { bytes: onnx } = await models.get(ref.model ?? "");
  const uploaded = await channel.unary<object, { model: string }>("PolicyService.UploadPolicy", {
    onnx,
  });
  return { ...ref, ...uploaded };
}

function encodeEpoch({ number, lessonsJson, wrapperSetsJson }: EpochSnapshot): Epoch {
  const sets = new Map(
    wrapperSetsJson.map((text) => parseJson(text)).map((data) => [contentHash(data), data]),
  );
  const lessons = storedLessonsSchema
    .parse(parseJson(lessonsJson))
    .map(({ wrapperSet: hash, ...rest }) =>
      encodeLesson({ ...rest, set: { hash, data: sets.get(hash) ?? [] } }),
    );
  return { number, lessons };
}

function summaryOf({ curriculum: name, definitionJson, number: epoch }: EpochSnapshot) {
  return { name, environment: definitionSchema.parse(parseJson(definitionJson)).env.id, epoch };
}
