import {
  contentHash,
  definedFields,
  isObject,
  type Json,
  type JsonObject,
  stringifyJson,
} from "../../core/json.js";
import { isToolCall } from "../../core/membership.js";
import type { Trace, TraceStep } from "./trace.js";

/** An episode as the agent saw it. An exported win lacks the observation after its last action. */
export type Transcript = Pick<Trace, "env" | "task" | "seed" | "wrappers"> & {
  readonly result?: Partial<Trace["result"]>;
  readonly start: { readonly observation: Json };
  readonly steps: readonly (Pick<TraceStep, "action" | "reward"> & Partial<TraceStep>)[];
};

export interface AgentFacts {
  readonly name: string;
  readonly version: string;
  readonly model_name?: string | undefined;
}

/** The episode in Harbor's Agent Trajectory Interchange Format. That has no rewards, so `extra` does. */
export function atifOf(episode: Transcript, agent: AgentFacts): JsonObject {
  const { env, task, seed, wrappers, start, result } = episode;
  const opening = { source: "user", message: textOf(start.observation) };
  const steps = [opening, ...episode.steps.flatMap(stepsOf)];
  const { success, score, legs } = result ?? {};
  const fault = episode.steps.at(-1)?.fault;
  const extra = definedFields({
    env,
    task,
    seed: String(seed),
    wrappers,
    success,
    score,
    legs,
    fault,
  });
  return {
    schema_version: "ATIF-v1.7",
    session_id: contentHash([extra, steps]),
    agent: definedFields({ ...agent }),
    steps: steps.map((step, index) => ({ step_id: index + 1, ...step })),
    final_metrics: { total_steps: steps.length },
    extra,
  };
}

/** After a hand-off, the observation is the next instruction, and so a user's message. */
function stepsOf(step: Transcript["steps"][number], index: number): JsonObject[] {
  const { action, observation, reward, said, blocked, hand_off, fault } = step;
  const call = isToolCall(action) ? action : undefined;
  const id = call && `call_${index + 1}`;
  const seen = observation === undefined || fault !== undefined ? undefined : textOf(observation);
  const content = hand_off === undefined ? seen : undefined;
  const acting = definedFields({
    source: "agent",
    message: said ?? (call ? "" : textOf(action)),
    tool_calls: call && [
      { tool_call_id: id ?? "", function_name: call.name, arguments: call.arguments ?? {} },
    ],
    observation:
      content === undefined
        ? undefined
        : { results: [definedFields({ source_call_id: id, content })] },
    extra: definedFields({
      reward,
      blocked,
      action: said === undefined || call ? undefined : action,
    }),
  });
  if (hand_off === undefined || seen === undefined) return [acting];
  return [acting, { source: "user", message: seen, extra: { hand_off } }];
}

function textOf(value: Json): string {
  const text = isObject(value) ? value.text : value;
  return typeof text === "string" ? text : stringifyJson(value);
}
