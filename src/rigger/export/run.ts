import { join } from "node:path";
import { readValue } from "../../core/batch.js";
import { narrow } from "../../core/dtypes.js";
import { type JsonObject, stringifyJson } from "../../core/json.js";
import type { Task } from "../../core/tasks.js";
import type { Curriculum } from "../../curriculum/curriculum.js";
import type { PromptOptions } from "../../policies/llm-agent/agent.js";
import { checkOutput, type WriteText, writeOutput } from "../../store/output.js";
import { type DemonstrationOptions, replayBest } from "../wins/demonstrations.js";
import type { WinStore } from "../wins/win-store.js";
import { chatsOf } from "./chat.js";
import { exportLessons } from "./lessons.js";

/** Of all three formats. Fields may be added within a version. */
const VERSION = 1;

export interface ExportOptions extends Omit<DemonstrationOptions, "since"> {
  readonly wins: WinStore;
  /** How a witness's chat is prompted. */
  readonly voice: PromptOptions;
}

export type Exported = { lessons: number; policy: number; witness: number; chats: number };

/** Writes lessons.json, trajectories.jsonl and, for an agent environment, chat.jsonl. */
export async function exportRun(
  curriculum: Curriculum,
  folder: string,
  options: ExportOptions,
): Promise<Exported> {
  const { ref, description } = curriculum.target;
  const lessons = exportLessons(curriculum, options.assisted === true);
  const exported = { lessons: lessons.length, policy: 0, witness: 0, chats: 0 };
  const writeWins = async (trajectory: WriteText, chat?: WriteText) => {
    for await (const { source, found, win } of winsOf(curriculum, options)) {
      const { task, set, epoch, assisted, actions, rewards } = found;
      const about = { source, env: ref.id, task: task.id ?? null, seed: narrow(task.seed) };
      const line = (format: string, rest: JsonObject) =>
        `${stringifyJson({ format, version: VERSION, ...about, epoch, assisted, ...rest })}\n`;
      const space = description.observationSpace;
      const observations = actions.map((_, step) => readValue(space, found.observations, step));
      const luck = win?.hookSeed !== undefined && { hook_seed: win.hookSeed };
      const played = { wrappers: set.data, ...luck, observations, actions, rewards };
      await trajectory(line("rigline.trajectory", played));
      exported[source]++;
      const speaker = { voice: win?.voice ?? options.voice, said: win?.said };
      for (const conversation of chat ? chatsOf(found, space, speaker) : []) {
        await chat?.(line("rigline.chat", conversation));
        exported.chats++;
      }
    }
  };
  const inFolder = (name: string) => checkOutput(join(folder, name));
  const [lessonsFile, winsFile] = [inFolder("lessons.json"), inFolder("trajectories.jsonl")];
  await writeOutput(winsFile, (trajectory) =>
    description.actionSpace.kind === "agent_action"
      ? writeOutput(inFolder("chat.jsonl"), (chat) => writeWins(trajectory, chat))
      : writeWins(trajectory),
  );
  const head = `"format": "rigline.lessons", "version": ${VERSION}, "env": ${stringifyJson(ref.id)}`;
  const lines = lessons.map((lesson) => `  ${stringifyJson(lesson)}`).join(",\n");
  await writeOutput(lessonsFile, `{${head}, "lessons": [\n${lines}\n]}\n`);
  return exported;
}

/** The policy's own wins, then a witness for each task that it never won without a lesson. */
async function* winsOf(curriculum: Curriculum, options: ExportOptions) {
  const nameOf = ({ id, seed }: Task) => id ?? seed;
  const own = options.wins.policyWins.map((win) => [win]);
  const wonUnaided = new Set<string | bigint>();
  // A policy answers chance as it comes, so its actions need not win with other luck.
  const asPlayed = { ...options, lucky: true };
  for await (const [found, win] of replayBest(curriculum, own, asPlayed)) {
    if (!win.wrappers) wonUnaided.add(nameOf(win.task));
    yield { source: "policy" as const, found, win };
  }
  const others = options.wins
    .history()
    .map((wins) => wins.filter(({ task }) => !wonUnaided.has(nameOf(task))));
  for await (const [found] of replayBest(curriculum, others, options)) {
    yield { source: "witness" as const, found, win: undefined };
  }
}
