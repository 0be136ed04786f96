import { invalid } from "../../../core/errors.js";
import type { Limits } from "../../../core/input/limits.js";
import type { Update, UpdateRequest, Updater } from "../../../experiments/adapters.js";
import { stopsTheRun } from "../../../experiments/engine/on-lanes.js";
import type { ClientAdapter__Output } from "../../../wire/generated/rigline/v1/ClientAdapter.js";
import type { Play__Output } from "../../../wire/generated/rigline/v1/Play.js";
import type { Played } from "../../../wire/generated/rigline/v1/Played.js";
import type { Updated__Output } from "../../../wire/generated/rigline/v1/Updated.js";
import type { UpdateQuery } from "../../../wire/generated/rigline/v1/UpdateQuery.js";
import { errorMessage } from "../calls.js";
import { decodeObject } from "../requests.js";
import {
  type Ask,
  decodeFingerprint,
  decodeState,
  encodeState,
  encodeTrajectories,
  unexpected,
} from "./messages.js";

/** All that an updater's side is ever sent. */
export type UpdaterQuery = { update: UpdateQuery } | { played: Played };

const MAX_ATTEMPTS = 1000;

async function play(request: UpdateRequest, { state, taskIds }: Play__Output): Promise<Played> {
  try {
    return {
      trajectoriesJson: encodeTrajectories(await request.play(decodeState(state), taskIds)),
    };
  } catch (error) {
    if (stopsTheRun(error)) throw error;
    return { error: errorMessage(error) };
  }
}

function decodeUpdate(updated: Updated__Output, limits: Limits): Update {
  const { inputTokens, cacheTokens, outputTokens, costUsd } = updated;
  if (costUsd !== undefined && !(costUsd >= 0 && costUsd < Infinity))
    throw invalid(`cost_usd cannot be ${costUsd}.`);
  const tokens = {
    input: Number(inputTokens ?? 0),
    cachedInput: Number(cacheTokens ?? 0),
    output: Number(outputTokens ?? 0),
  };
  return {
    state: decodeState(updated.state),
    summary: decodeObject(updated.summaryJson, "An update's summary", limits),
    tokens: (inputTokens ?? outputTokens) === undefined ? undefined : tokens,
    costUsd,
  };
}

export function clientUpdater(
  message: ClientAdapter__Output,
  ask: Ask<UpdaterQuery>,
  limits: Limits,
): Updater {
  const { name: adapter, attempts } = message;
  if (attempts > MAX_ATTEMPTS)
    throw invalid(`An updater may ask for up to ${MAX_ATTEMPTS} attempts, not ${attempts}.`);
  return {
    attempts: attempts || undefined,
    fingerprint: decodeFingerprint(message),
    async update(request) {
      const { state, trajectories, index, total, seed } = request;
      const trajectoriesJson = encodeTrajectories(trajectories);
      let answer = await ask(() => ({
        update: {
          adapter,
          state: encodeState(state),
          trajectoriesJson,
          index,
          total,
          seed: String(seed),
        },
      }));
      while (answer.play) {
        const played = await play(request, answer.play);
        answer = await ask(() => ({ played }));
      }
      if (answer.answer === "error") throw new Error(answer.error);
      return decodeUpdate(answer.updated ?? unexpected("`updated`"), limits);
    },
  };
}
