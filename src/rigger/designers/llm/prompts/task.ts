import { isObject, type Json } from "../../../../core/json.js";
import type { Settings } from "../../../../curriculum/definition.js";
import { isWin } from "../../../../lanes/episode.js";
import { counted } from "../../../../util/text.js";
import type { Tally } from "../../../validation/protocol.js";
import type { Actions } from "../../../wins/win-store.js";
import type { Dossier, Moment, ShownEpisode } from "../dossier.js";
import type { Attempt } from "../memory.js";
import { compact, quote } from "../quote.js";

export interface Brief {
  readonly dossier: Dossier;
  readonly knownWin: Actions | undefined;
  readonly attempts: { readonly own: readonly Attempt[]; readonly others: readonly Attempt[] };
  readonly settings: Settings;
  /** The policy's episodes on all of the round's tasks. */
  readonly overall: Tally;
}

/** Every part has a limit, so the whole has one, whatever the environment. */
export function taskPrompt({ dossier, knownWin, attempts, settings, overall }: Brief): string {
  const { evidence, episodes, taskText, stateView, validActions } = dossier;
  const { task, rollouts, successRate } = evidence;
  const verdict =
    successRate < settings.band_low
      ? "It is too hard: ease it."
      : successRate > settings.band_high
        ? "It is mastered: harden it."
        : "It is in the band: keep it there, and aim at the flaw.";
  const given = (label: string, value: Json | undefined, characters: number) =>
    value === undefined || value === null ? [] : [`${label}: ${quote(value, characters)}`];
  return [
    `# Task ${task.id === undefined ? `with seed ${task.seed}` : quote(task.id, 200)}`,
    `The policy won ${rollouts.filter(isWin).length} of ${counted(rollouts.length, "episode")}. ${verdict}`,
    `On all the tasks of this round, it won ${overall.wins} of ${overall.count}.`,
    ...given("Task text", taskText, 1500),
    ...given("First observation", episodes[0]?.moments[0]?.observation, 1500),
    ...given("State view at the start, which the policy does not see", stateView, 4000),
    ...given("Valid actions at the start", validActions, 1000),
    ...given("A known win from the start", knownWin, 3000),
    ...episodes.flatMap(showEpisode),
    ...showAttempts("Your earlier attempts on this task", attempts.own),
    ...showAttempts("Your latest attempts on other tasks", attempts.others),
  ].join("\n");
}

function showEpisode({ outcome, actions, moments }: ShownEpisode, index: number): string[] {
  const lines = [`\n## Episode ${index + 1}: ${outcome}, after ${counted(actions.length, "step")}`];
  let last: Moment | undefined;
  for (const moment of moments) {
    const { step, reward, isInvalid, isUnchanged } = moment;
    if (last && step > last.step + 1) {
      const between = actions.slice(last.step, step - 1).map(compact);
      lines.push(`Actions ${last.step + 1} to ${step - 1}: ${quote(between, 400)}`);
    }
    if (last) {
      const seen = isUnchanged
        ? "no change"
        : quote(news(moment.observation, last.observation), 450);
      const marks = `${isInvalid ? ", invalid" : ""}${reward === 0 ? "" : `, reward ${compact(reward)}`}`;
      lines.push(
        `Step ${step}: ${quote(compact(actions[step - 1] ?? null), 150)}${marks} -> ${seen}`,
      );
    }
    last = moment;
  }
  return lines;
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

function showAttempts(title: string, attempts: readonly Attempt[]): string[] {
  const lines = attempts.map(
    ({ epoch, wrappers, isAccepted, reason }) =>
      `For epoch ${epoch}, ${isAccepted ? "accepted" : "rejected"}: ${quote(wrappers, 800)} ${quote(reason, 400)}`,
  );
  return lines.length > 0 ? [`\n## ${title}`, ...lines] : [];
}
