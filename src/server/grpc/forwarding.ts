import { createHash } from "node:crypto";
import type { Writable } from "node:stream";
import type { ServiceError } from "@grpc/grpc-js";
import { type Channel, LeadLost } from "../../cluster/channel.js";
import type { Follower } from "../../cluster/follower.js";
import type { Link } from "../../cluster/link.js";
import type { EpochSnapshot } from "../../cluster/messages.js";
import { contentHash, parseJson } from "../../core/json.js";
import { definitionSchema, storedLessonsSchema } from "../../curriculum/definition.js";
import type { Models } from "../../policies/onnx/registry.js";
import { lruCache } from "../../util/cache.js";
import type * as pb from "../../wire/generated/messages.js";
import type { Role } from "../access/roles.js";
import type { Context } from "../context.js";
import { errorMessage, unary } from "./calls.js";
import { isNameAlone } from "./curriculum-access.js";
import { encodeLesson } from "./responses.js";

const OPENINGS_KEPT = 256;

/** A follower's CurriculumService. It forwards calls to the lead, and answers reads from its own copy while the lead is unreachable. */
export function forwardingService(
  follower: Follower,
  { models, role }: Context,
): pb.CurriculumServiceHandlers {
  const { link } = follower;
  const openings = lruCache<true>(OPENINGS_KEPT);

  const ask = async <Response>(method: string, request: object, known?: () => Response) => {
    if (known && !link.live) return known();
    try {
      const channel = await link.channel();
      return await channel.unary<Response>(`CurriculumService.${method}`, request, role);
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
    Draw: unary((request) => ask("Draw", request)),
    Grade: unary((request) => ask("Grade", request)),
    Observe: unary((request) => ask("Observe", request)),
    ListDemonstrations: (call) => void relayDemonstrations(link, role, call),
    EndEpoch: (call) => void relayRound(link, role, models, call),
  };
}

/** A client names models that this server holds, so the lead is sent them. */
async function onLead(ref: pb.PolicyRef__Output | null, models: Models, channel: Channel) {
  if (ref?.kind !== "model") return ref;
  const { bytes: onnx } = await models.get(ref.model ?? "");
  const uploaded = await channel.unary<{ model: string }>("PolicyService.UploadPolicy", {
    onnx,
  });
  return { ...ref, ...uploaded };
}

function encodeEpoch({ number, lessonsJson, wrapperSetsJson, startedAt }: EpochSnapshot): pb.Epoch {
  const sets = new Map(
    wrapperSetsJson.map((text) => parseJson(text)).map((data) => [contentHash(data), data]),
  );
  const lessons = storedLessonsSchema
    .parse(parseJson(lessonsJson))
    .map(({ wrapperSet: hash, ...rest }) =>
      encodeLesson({ ...rest, set: { hash, data: sets.get(hash) ?? [] } }),
    );
  return { number, lessons, startedAt };
}

function summaryOf({ curriculum: name, definitionJson, number: epoch }: EpochSnapshot) {
  return { name, environment: definitionSchema.parse(parseJson(definitionJson)).env.id, epoch };
}

type Call<Name extends "ListDemonstrations" | "EndEpoch"> = Parameters<
  pb.CurriculumServiceHandlers[Name]
>[0];
type Downstream = Writable & { readonly cancelled: boolean };

/** A failure is sent as an error message within the stream. */
async function relayDemonstrations(link: Link, role: Role, call: Call<"ListDemonstrations">) {
  try {
    const channel = await link.channel();
    passBack(
      channel,
      channel.read("CurriculumService.ListDemonstrations", call.request, role),
      call,
    );
  } catch (error) {
    fail(call, error);
  }
}

async function relayRound(link: Link, role: Role, models: Models, call: Call<"EndEpoch">) {
  let upstream: ReturnType<Channel["converse"]> | undefined;
  try {
    const channel = await link.channel();
    upstream = channel.converse("CurriculumService.EndEpoch", role);
    passBack(channel, upstream, call);
    for await (const request of call.iterator({ destroyOnReturn: false })) {
      const { start }: pb.EndEpochRequest__Output = request;
      if (start) {
        start.policy = await onLead(start.policy, models, channel);
        start.baseline = await onLead(start.baseline, models, channel);
      }
      upstream.write(request);
    }
    upstream.end();
  } catch (error) {
    fail(call, error);
    upstream?.cancel();
  }
}

function passBack(channel: Channel, upstream: ReturnType<Channel["read"]>, call: Downstream): void {
  const cancel = () => upstream.cancel();
  upstream.on("data", (response) => isOpen(call) && !call.write(response) && upstream.pause());
  upstream.on("error", (error: ServiceError) => fail(call, channel.explain(error)));
  // A failed call ends too, and its error must be written first.
  upstream.on("end", () => setImmediate(() => isOpen(call) && call.end()));
  call.on("drain", () => upstream.resume());
  call.on("cancelled", cancel);
  call.on("error", cancel);
  if (call.cancelled) cancel();
}

function isOpen(call: Downstream): boolean {
  return !call.cancelled && !call.destroyed && !call.writableEnded;
}

function fail(call: Downstream, error: unknown): void {
  if (!isOpen(call)) return;
  call.write({ error: errorMessage(error) });
  call.end();
}
