import { type Json, parseJson, stringifyJson } from "../core/json.js";
import type { Task } from "../core/tasks.js";
import type { Episode } from "../lanes/episode.js";
import type { Rollout } from "../lanes/rollout.js";
import { wellFormed } from "../util/text.js";
import type {
  EpisodeEnding,
  EpisodeEnding__Output,
} from "../wire/generated/rigline/v1/EpisodeEnding.js";
import type {
  FollowerEpisode,
  FollowerEpisode__Output,
} from "../wire/generated/rigline/v1/FollowerEpisode.js";
import type {
  SharedRollout,
  SharedRollout__Output,
} from "../wire/generated/rigline/v1/SharedRollout.js";
import type { EpisodeResult } from "../wrappers/bare.js";
import type { WrapperSet } from "../wrappers/wrapper-set.js";

type Ending = Pick<Episode, "steps" | "terminated" | "result" | "fault">;

export function encodeEpisode(episode: Episode): FollowerEpisode {
  const { set, seed = 0n, task, epoch, isPicked } = episode.plan;
  return {
    wrapperSet: set.hash,
    seed: String(seed),
    task,
    epoch,
    isPicked,
    replayedSteps: episode.replayed,
    ending: encodeEnding(episode),
  };
}

/** Its lane means nothing on the lead, so it is 0. */
export function decodeEpisode(message: FollowerEpisode__Output, set: WrapperSet): Episode {
  const { seed, task, epoch, isPicked, replayedSteps, ending } = message;
  return {
    lane: 0,
    plan: { set, seed: BigInt(seed), task, epoch, isPicked },
    replayed: replayedSteps,
    ...decodeEnding(ending),
  };
}

export function encodeRollout(rollout: Rollout): SharedRollout {
  const { replayed, actionsPrint, path } = rollout;
  return {
    ending: encodeEnding(rollout),
    replayedSteps: replayed,
    actionsPrint,
    pathJson: path && stringifyJson(path as unknown as Json),
  };
}

export function decodeRollout(message: SharedRollout__Output, task: Task): Rollout {
  const { ending, replayedSteps, actionsPrint, pathJson } = message;
  const path = pathJson === "" ? undefined : (parseJson(pathJson) as unknown as Rollout["path"]);
  return { ...decodeEnding(ending), task, replayed: replayedSteps, actionsPrint, path };
}

function encodeEnding({ steps, terminated, result, fault }: Ending): EpisodeEnding {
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

function decodeEnding(message: EpisodeEnding__Output | null): Ending {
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
