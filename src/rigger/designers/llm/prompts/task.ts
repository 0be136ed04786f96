import type { Json } from "../../../../core/json.js";
import type { Settings } from "../../../../curriculum/definition.js";
import { isWin } from "../../../../lanes/episode.js";
import { counted } from "../../../../util/text.js";
import type { Tally } from "../../../validation/protocol.js";
import type { Actions } from "../../../wins/win-store.js";
import type { Dossier } from "../dossier.js";
import type { Attempt } from "../memory.js";
import { quote } from "../quote.js";
import { showEpisode } from "./episode.js";
import { type Prompt, showFrames } from "./images.js";

export interface Brief {
  readonly dossier: Dossier;
  readonly knownWin: Actions | undefined;
  readonly attempts: { readonly own: readonly Attempt[]; readonly others: readonly Attempt[] };
  readonly settings: Settings;
  /** The policy's episodes on all of the round's tasks. */
  readonly overall: Tally;
}

/** Every part has a limit, so the whole has one, whatever the environment. */
export function taskPrompt({ dossier, knownWin, attempts, settings, overall }: Brief): Prompt {
  const { evidence, episodes, taskText } = dossier;
  const { task, rollouts, successRate } = evidence;
  const verdict =
    successRate < settings.band_low
      ? "It is too hard: ease it."
      : successRate > settings.band_high
        ? "It is mastered: harden it."
        : "It is in the band: keep it there, and aim at the flaw.";
  const titled = episodes.map((episode, index) => [`Episode ${index + 1}`, episode] as const);
  const text = [
    `# Task ${task.id === undefined ? `with seed ${task.seed}` : quote(task.id, 200)}`,
    `The policy won ${rollouts.filter(isWin).length} of ${counted(rollouts.length, "episode")}. ${verdict}`,
    `On all the tasks of this round, it won ${overall.wins} of ${overall.count}.`,
    ...given("Task text", taskText, 1500),
    ...given("First observation", episodes[0]?.moments[0]?.observation, 1500),
    ...showState("at the start", dossier),
    ...given("A known win from the start", knownWin, 3000),
    ...titled.flatMap(([title, episode]) => showEpisode(title, episode)),
    ...showAttempts("Your earlier attempts on this task", attempts.own),
    ...showAttempts("Your latest attempts on other tasks", attempts.others),
  ].join("\n");
  return { text, images: showFrames(Object.fromEntries(titled)) };
}

export function showState(when: string, state: { stateView: Json; validActions: Json }): string[] {
  return [
    ...given(`State view ${when}, which the policy does not see`, state.stateView, 4000),
    ...given(`Valid actions ${when}`, state.validActions, 20_000),
  ];
}

function given(label: string, value: Json | undefined, characters: number): string[] {
  return value === undefined || value === null ? [] : [`${label}: ${quote(value, characters)}`];
}

function showAttempts(title: string, attempts: readonly Attempt[]): string[] {
  const lines = attempts.map(
    ({ epoch, wrappers, isAccepted, reason }) =>
      `For epoch ${epoch}, ${isAccepted ? "accepted" : "rejected"}: ${quote(wrappers, 800)} ${quote(reason, 400)}`,
  );
  return lines.length > 0 ? [`\n## ${title}`, ...lines] : [];
}
