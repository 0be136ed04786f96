import type { Image } from "../../../../llm/model.js";
import { at, groupBy } from "../../../../util/arrays.js";
import type { Transcript } from "../transcripts.js";

const MAX_IMAGES_PER_MESSAGE = 12;

/** One message to the model. */
export interface Prompt {
  readonly text: string;
  readonly images?: readonly Image[];
}

/** The key frames of these episodes, by title. One that recurs is sent once, and names all its steps. */
export function showFrames(episodes: Readonly<Record<string, Transcript | undefined>>): Image[] {
  const frames = Object.entries(episodes).flatMap(([title, transcript]) =>
    (transcript?.frames ?? []).map((frame) => ({ title, ...frame })),
  );
  return [...groupBy(frames, ({ name, png }) => name + png).values()]
    .slice(0, MAX_IMAGES_PER_MESSAGE)
    .map((same) => {
      const { name, png } = at(same, 0);
      const steps = same.map(({ title, step, occasion }) => `${title}, step ${step} (${occasion})`);
      return { caption: `${steps.join("; ")}. ${name}:`, png };
    });
}
