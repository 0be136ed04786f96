import { z } from "zod";
import { show } from "../../../core/json.js";
import { allFinished } from "../../../util/arrays.js";
import type { Trajectory, Update, UpdateRequest } from "../../adapters.js";
import { EXPERIENCES, numbered } from "../../agents/advice.js";
import { oneLine } from "../../agents/stored.js";
import { type Asker, defineModelUpdater } from "../asker.js";
import { byTask, showTask, showTrajectory, TRACE_OPTION } from "../transcript.js";
import {
  CONSOLIDATOR,
  CRITIC,
  consolidatorPrompt,
  criticPrompt,
  type Library,
  SUMMARISER,
} from "./prompts.js";

const optionsSchema = z.strictObject({
  group_size: z.int().min(2).max(64).default(5),
  operations_per_group: z.int().min(1).default(1),
  ...TRACE_OPTION,
});

type Options = z.output<typeof optionsSchema>;

const MAX_LESSON_LENGTH = 400;

/** A group that all won, or all lost, has nothing to contrast. */
function isMixed(group: readonly Trajectory[]): boolean {
  return group.some(({ success }) => success) && group.some(({ success }) => !success);
}

/** The text that plays the part of GRPO's group-relative advantage, as operations on the library. */
async function advantageOf(
  group: readonly Trajectory[],
  library: Library,
  asker: Asker,
  options: Options,
) {
  const summaries = await allFinished(
    group.map(async (attempt) => {
      const prompt = `${showTask(attempt)}\n\n${showTrajectory(attempt, options.trace_characters)}`;
      const summary = await asker.text(SUMMARISER, prompt);
      return summary === undefined ? [] : [{ attempt, summary }];
    }),
  );
  const summarised = summaries.flat();
  if (!isMixed(summarised.map(({ attempt }) => attempt))) return [];
  const most = options.operations_per_group;
  const reply = await asker.json(CRITIC, criticPrompt(summarised, library, most));
  return reply?.operations.slice(0, most) ?? [];
}

/** Applies the batch's final operations to the staged library. */
async function consolidate(staged: Library, queue: readonly [string, string][], asker: Asker) {
  const reply = await asker.json(CONSOLIDATOR, consolidatorPrompt(staged, queue));
  const counts = { modified: 0, merged: 0 };
  for (const { op, id = "", ids = [], text: given } of reply?.operations ?? []) {
    const text = oneLine(given, MAX_LESSON_LENGTH);
    const sources = [...new Set(ids)];
    const canMerge = sources.length > 1 && sources.every((source) => staged.has(source));
    if (text && op === "modify" && staged.has(id)) {
      staged.set(id, text);
      counts.modified++;
    } else if (text && op === "merge" && canMerge) {
      for (const source of sources) staged.delete(source);
      staged.set(`M${counts.merged++}`, text);
    } else asker.skip(CONSOLIDATOR, `Cannot ${show(op)} ${show(id || ids)} as ${show(text)}.`);
  }
  return counts;
}

async function update(request: UpdateRequest, options: Options, asker: Asker): Promise<Update> {
  const library = numbered(EXPERIENCES.read(request.state).experiences);
  const groups = byTask(request.trajectories);
  const mixed = groups.filter(isMixed);
  const proposals = await allFinished(
    mixed.map((group) => advantageOf(group, library, asker, options)),
  );

  const staged = new Map(library);
  const queue: [string, string][] = [];
  for (const { op, id = "", text: given } of proposals.flat()) {
    const text = oneLine(given, MAX_LESSON_LENGTH);
    if (text && op === "add") staged.set(`C${staged.size - library.size}`, text);
    else if (text && op === "modify" && library.has(id)) queue.push([id, text]);
    else asker.skip(CRITIC, `Cannot ${show(op)} ${show(id)} as ${show(text)}.`);
  }
  const added = staged.size - library.size;
  const { modified, merged } =
    added + queue.length > 0 ? await consolidate(staged, queue, asker) : { modified: 0, merged: 0 };

  const experiences = [...staged.values()];
  const counts = { groups: groups.length, mixed_groups: mixed.length, added, modified, merged };
  return {
    state:
      added + modified + merged > 0
        ? EXPERIENCES.write(request.state, { version: 1, experiences })
        : request.state,
    summary: { ...counts, experiences: experiences.length },
  };
}

/** Training-free GRPO. */
export const tfGrpo = defineModelUpdater(optionsSchema, update, ({ group_size }) => group_size);
