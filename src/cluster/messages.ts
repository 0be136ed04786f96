import { notFound } from "../core/errors.js";
import { type Json, type JsonObject, parseJson, show, stringifyJson } from "../core/json.js";
import type { Task } from "../core/tasks.js";
import { storedLessonsSchema } from "../curriculum/definition.js";
import type { Episode } from "../lanes/episode.js";
import type { Rollout } from "../lanes/rollout.js";
import type { Store } from "../store/store.js";
import { wellFormed } from "../util/text.js";
import type * as pb from "../wire/generated/messages.js";
import type { EpisodeResult } from "../wrappers/bare.js";
import type { WrapperSet } from "../wrappers/wrapper-set.js";

type Ending = Pick<Episode, "steps" | "terminated" | "result" | "fault">;

export function encodeEpisode(episode: Episode): pb.FollowerEpisode {
  const { set, seed = 0n, task, epoch, isPicked } = episode.plan;
  return {
    wrapperSet: set.hash,
    seed: String(seed),
    task,
    epoch,
    isPicked,
    replayedSteps: episode.replayed,
    cuts: episode.cuts,
    ending: encodeEnding(episode),
  };
}

/** Its lane means nothing on the lead, so it is 0. */
export function decodeEpisode(message: pb.FollowerEpisode__Output, set: WrapperSet): Episode {
  const { seed, task, epoch, isPicked, replayedSteps, cuts, ending } = message;
  return {
    lane: 0,
    plan: { set, seed: BigInt(seed), task, epoch, isPicked },
    replayed: replayedSteps,
    cuts,
    ...decodeEnding(ending),
  };
}

export function encodeRollout(rollout: Rollout): pb.SharedRollout {
  const { replayed, actionsPrint, path } = rollout;
  return {
    ending: encodeEnding(rollout),
    replayedSteps: replayed,
    actionsPrint,
    pathJson: path && stringifyJson(path as unknown as Json),
  };
}

export function decodeRollout(message: pb.SharedRollout__Output, task: Task): Rollout {
  const { ending, replayedSteps, actionsPrint, pathJson } = message;
  const path = pathJson === "" ? undefined : (parseJson(pathJson) as unknown as Rollout["path"]);
  return { ...decodeEnding(ending), task, replayed: replayedSteps, actionsPrint, path };
}

function encodeEnding({ steps, terminated, result, fault }: Ending): pb.EpisodeEnding {
  if (!result) {
    const cause = wellFormed(fault?.cause ?? "");
    return {
      steps,
      terminated,
      fault: { code: fault?.kind === "outage" ? "unavailable" : fault?.code, message: cause },
    };
  }
  const { verdict, envReturn, endedItself, hasJudge, isLostByDefault, legs } = result;
  return {
    steps,
    terminated,
    ...verdict,
    envReturn,
    endedItself,
    hasJudge,
    lostByDefault: isLostByDefault,
    legsJson: legs && stringifyJson(legs as unknown as Json),
  };
}

function decodeEnding(message: pb.EpisodeEnding__Output | null): Ending {
  const { steps = 0, terminated = false } = message ?? {};
  if (!message || message.fault) {
    const code = message?.fault?.code === "stage_refused" ? "stage_refused" : "fault";
    const cause = message?.fault?.message ?? "A follower did not say how the episode ended.";
    const kind = message?.fault?.code === "unavailable" ? "outage" : "error";
    return { steps, terminated, fault: { code, cause, kind } };
  }
  const { success, score, envReturn, endedItself, hasJudge, lostByDefault, legsJson } = message;
  const result: EpisodeResult = {
    verdict: success === undefined ? undefined : { success, score },
    envReturn,
    endedItself,
    hasJudge,
    isLostByDefault: lostByDefault,
    legs: legsJson === "" ? undefined : (parseJson(legsJson) as unknown as EpisodeResult["legs"]),
  };
  return { steps, terminated, result };
}

export type EpochSnapshot = pb.EpochSnapshot__Output;

/** Read from the store alone, so that a follower's joining loads no environment on the lead. */
export function snapshotOf(store: Store, name: string, number?: number): EpochSnapshot {
  const row = store.epoch(name, number);
  if (!row) {
    const missing = number === undefined ? "no curriculum" : `no epoch ${number} of`;
    throw notFound(`The lead has ${missing} ${show(name)}.`);
  }
  const hashes = new Set(storedLessonsSchema.parse(row.lessons).map((each) => each.wrapperSet));
  // Witnesses can be many, and only the rigger reads them.
  const definition = { ...(store.curriculum(name) as JsonObject), witnesses: [] };
  return {
    curriculum: name,
    definitionJson: stringifyJson(definition),
    number: row.number,
    origin: row.origin,
    lessonsJson: stringifyJson(row.lessons),
    wrapperSetsJson: [...hashes].map((hash) => stringifyJson(store.wrapperSet(hash))),
    startedAt: store.epochStart(name, row.number)?.startedAt ?? "",
  };
}
