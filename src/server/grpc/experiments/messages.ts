import { z } from "zod";
import { messageOf, unavailable } from "../../../core/errors.js";
import { parseWith, under } from "../../../core/input/located.js";
import { parseObject, stringifyJson } from "../../../core/json.js";
import type { Trajectory } from "../../../experiments/adapters.js";
import { checkState, type State } from "../../../experiments/state.js";
import type { CodeFingerprint } from "../../../util/code-fingerprint.js";
import type * as pb from "../../../wire/generated/messages.js";

export type AdapterReply = pb.AdapterAnswer__Output;

/** Sends a query and waits for its answer. The query is made when its turn comes. */
export type Ask<Query = pb.RunExperimentResponse> = (query: () => Query) => Promise<AdapterReply>;

interface Line<Query> {
  send(query: Query): void;
  hear(): Promise<{ readonly answer?: AdapterReply | null | undefined }>;
}

/** If the client leaves or breaks the protocol, the agent is not to blame, so the run stops without a score. */
export function asker<Query>(line: Line<Query>): Ask<Query> {
  let last: Promise<unknown> = Promise.resolve();
  return (query) => {
    const asked = last.then(async () => {
      line.send(query());
      const { answer } = await line.hear().catch((error) => {
        throw unavailable(`An adapter's client has gone: ${messageOf(error)}`);
      });
      return answer ?? unexpected("an `answer`");
    });
    last = asked;
    return asked;
  };
}

export function unexpected(wanted: string): never {
  throw unavailable(`An adapter's client should have sent ${wanted}.`);
}

const fingerprintSchema = z.record(z.string(), z.string());

export function decodeFingerprint({ fingerprintJson }: pb.ClientAdapter__Output): CodeFingerprint {
  const given = parseObject(fingerprintJson, "An adapter's fingerprint");
  return under(["fingerprint_json"], () => parseWith(fingerprintSchema, given, "invalid_argument"));
}

export function encodeState(state: State): pb.State {
  return { files: [...state].map(([name, content]) => ({ name, content })) };
}

export function decodeState(message: pb.State__Output | null | undefined): State {
  const state = new Map(message?.files.map(({ name, content }) => [name, content]));
  checkState(state);
  return state;
}

export function encodeTrajectories(trajectories: readonly Trajectory[]): string {
  const written = trajectories.map(({ taskId, taskText, steps, error, ...same }) => ({
    task_id: taskId,
    task_text: taskText ?? null,
    ...same,
    steps: steps.map(({ action, said = null, observation, reward, refused = false }) => {
      return { action, said, observation, reward, refused };
    }),
    error: error ?? null,
  }));
  return stringifyJson(written);
}
