import { isObject, type Json } from "../../../../core/json.js";
import { counted } from "../../../../util/text.js";
import { compact, quote, withoutInternals } from "../quote.js";
import type { Moment, Transcript } from "../transcripts.js";

export function showEpisode(title: string, transcript: Transcript): string[] {
  const { outcome, fault, actions, reasoning, moments } = transcript;
  const lines = [`\n## ${title}: ${outcome}, after ${counted(actions.length, "step")}`];
  let last: Moment | undefined;
  for (const moment of moments) {
    const { step, reward, failure, isUnchanged, rendering } = moment;
    if (last && step > last.step + 1) {
      const between = actions.slice(last.step, step - 1).map(compact);
      lines.push(`Actions ${last.step + 1} to ${step - 1}: ${quote(between, 4000)}`);
    }
    if (last) {
      const thought = reasoning?.[step - 1];
      if (thought) lines.push(`The policy thought: ${quote(thought, 1000)}`);
      const seen = isUnchanged
        ? "no change"
        : quote(news(moment.observation, last.observation), 600);
      const marks = `${failure ? `, ${failure}` : ""}${reward === 0 ? "" : `, reward ${compact(reward)}`}`;
      lines.push(
        `Step ${step}: ${quote(compact(actions[step - 1] ?? null), 150)}${marks} -> ${seen}`,
      );
    }
    if (rendering !== null && rendering !== last?.rendering)
      lines.push(`Drawn: ${quote(rendering, 600)}`);
    last = moment;
  }
  if (fault) lines.push(`Its fault: ${quote(withoutInternals(fault), 1000)}`);
  return lines;
}

/** For an episode that may start elsewhere than the task that the model has read. */
export function showWithStart(title: string, transcript: Transcript): string[] {
  const start = transcript.moments
    .slice(0, 1)
    .map(({ observation }) => `First observation: ${quote(observation, 1500)}`);
  return showEpisode(title, transcript).toSpliced(1, 0, ...start);
}

/** Of an agent's observation, only the lines of text that the last one shown lacked. */
function news(observation: Json, before: Json): Json {
  const linesOf = (value: Json) =>
    isObject(value) && typeof value.text === "string" && "data" in value
      ? value.text.split("\n")
      : [];
  const old = new Set(linesOf(before));
  const fresh = linesOf(observation).filter((line) => line !== "" && !old.has(line));
  return fresh.length > 0 ? fresh.join("\n") : observation;
}
