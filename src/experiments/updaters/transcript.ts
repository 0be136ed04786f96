import { z } from "zod";
import { textOf } from "../../policies/llm-agent/agent.js";
import { cut, quote } from "../../rigger/designers/llm/quote.js";
import { at, groupBy } from "../../util/arrays.js";
import { counted } from "../../util/text.js";
import type { Step, Trajectory } from "../adapters.js";

/** The option of every updater that shows trajectories to a model. */
export const TRACE_OPTION = { trace_characters: z.int().min(500).default(20_000) };

export function byTask(trajectories: readonly Trajectory[]): Trajectory[][] {
  return [...groupBy(trajectories, ({ taskId }) => taskId).values()];
}

export function taskOf({ taskText, start }: Trajectory): string {
  return taskText ?? textOf(start);
}

export function showTask(trajectory: Trajectory): string {
  return `Task: ${quote(taskOf(trajectory), 2000)}`;
}

export function showOutcome({ success, score, steps, error }: Trajectory): string {
  const outcome = `Outcome: ${success ? "SUCCESS" : "FAILURE"}, with a score of ${score}`;
  const broke = error === undefined ? "" : ` It ended in an error: ${quote(error, 500)}`;
  return `${outcome}, after ${counted(steps.length, "step")}.${broke}`;
}

function showStep({ said, action, observation, refused }: Step, index: number, room: number) {
  return [
    `Step ${index + 1}${refused ? " (refused)" : ""}:`,
    ...(said ? [`said ${quote(said, room)}`] : []),
    `did ${quote(action, room)}`,
    `saw ${quote(textOf(observation), room)}`,
  ].join(" ");
}

/** What the agent saw and did, and its verdict. A long one loses its middle. */
export function showTrajectory(trajectory: Trajectory, characters: number, from = 0): string {
  const room = Math.min(2000, Math.floor(characters / 8));
  const opening = `First observation: ${quote(textOf(trajectory.start), 2 * room)}`;
  const lines = trajectory.steps.map((step, index) => showStep(step, index, room)).slice(from);
  let [head, tail, left] = [0, lines.length, characters - opening.length];
  while (head < tail) {
    const takesTail = lines.length - tail <= head;
    left -= at(lines, takesTail ? tail - 1 : head).length;
    if (left < 0) break;
    if (takesTail) tail--;
    else head++;
  }
  const gap = head < tail ? [`(Steps ${from + head + 1} to ${from + tail} are left out.)`] : [];
  const steps = [...lines.slice(0, head), ...gap, ...lines.slice(tail)];
  return [opening, ...steps, showOutcome(trajectory)].join("\n");
}

/** One task's attempts, which share the room. */
export function showAttempts(attempts: readonly Trajectory[], characters: number): string {
  const room = Math.max(500, characters / attempts.length);
  const shown = attempts.map(
    (each, index) => `Attempt ${index + 1}\n${showTrajectory(each, room)}`,
  );
  return [showTask(at(attempts, 0)), ...shown].join("\n\n");
}

/** A model's earlier words, passed on to another call. */
export function quoteReply(text: string): string {
  return quote(cut(text, 4000), 8000);
}
