// Draws a stored episode by playing it again, and checks each step against the record as it goes.

import { setTimeout as sleep } from "node:timers/promises";
import { stripVTControlCharacters } from "node:util";
import { readValue } from "../../core/batch.js";
import type { Description, Environment, EnvironmentSource } from "../../core/environment.js";
import { messageOf } from "../../core/errors.js";
import type { Frame } from "../../core/frame.js";
import { MEGABYTE } from "../../core/input/limits.js";
import { isList, isObject, type Json, parseObject } from "../../core/json.js";
import { withAnySignal } from "../../core/signals.js";
import { Lanes } from "../../lanes/lanes.js";
import { playActions } from "../../lanes/play-actions.js";
import { ArrayCollector } from "../../lanes/traces/arrays.js";
import { sampledValue } from "../../lanes/traces/recorder.js";
import { planOf, recordedActions } from "../../lanes/traces/replay.js";
import type { Trace } from "../../lanes/traces/trace.js";
import { counted, splitTraceback, withoutFolders } from "../../util/text.js";
import { giveWay } from "../../util/turns.js";
import { pictureIn, pngOf } from "../../wire/png.js";
import type { FramesView } from "./api.js";
import { areSame, bareStepsOf } from "./episode.js";

const MODES = ["rgb_array", "ansi"];
const MAX_FRAMES = 500;
const MAX_BYTES = 8 * MEGABYTE;
const MAX_DRAWING_MS = 60_000;
/** While trainers are stepping, each frame is followed by a pause of this multiple of its drawing time. */
const REST = 1;
const LANE = [0];

export const CANNOT_DRAW = "The episode cannot be drawn.";
const NO_MODES = `To see frames, give the environment a render() method, and in Python list "rgb_array" or "ansi" in metadata["render_modes"].`;

type DrawnFrame = FramesView["frames"][number];

export interface FrameSource {
  readonly environments: EnvironmentSource;
  readonly pythonCallable?: Uint8Array | undefined;
  readonly isBusy?: (() => boolean) | undefined;
  readonly signal?: AbortSignal | undefined;
}

/** An agent's steps can run commands or call a paid model, and its transcript shows all there is. */
function isAgents({ steps }: Trace): boolean {
  const isWords = (action: Json) =>
    typeof action === "string" || (isObject(action) && "arguments" in action);
  return steps.some(({ action }) => isWords(action));
}

function modesOf({ metadata = "" }: Description): string[] {
  const { render_modes: offered } = parseObject(metadata);
  return MODES.filter((mode) => isList(offered) && offered.includes(mode));
}

/** A report is shared, so it gets no traceback and none of this machine's folders. */
export function inOneLine(error: unknown): string {
  const { before, error: cause = "" } = splitTraceback(messageOf(error));
  const [line = ""] = `${before}${cause}`.trim().split("\n");
  return withoutFolders(line);
}

/** It throws if the environment cannot be loaded or drawn at all. */
export async function drawEpisode(trace: Trace, source: FrameSource): Promise<FramesView> {
  if (isAgents(trace)) return { frames: [], note: null };
  const replay = await planOf(source.environments, trace, source.pythonCallable);
  const { actionSpace, whyNoReplay } = replay.description;
  if (actionSpace.kind === "agent_action" || whyNoReplay) return { frames: [], note: null };
  const errors: unknown[] = [];
  for (const renderMode of modesOf(replay.description)) {
    const recorder = new FrameRecorder(trace, source);
    try {
      // Lanes listen to their signal for as long as it lives.
      await withAnySignal([source.signal], (signal) => recorder.record(replay, renderMode, signal));
    } catch (error) {
      errors.push(error);
      if (recorder.frames.length === 0) continue;
      recorder.note ??= `The replay stopped. ${inOneLine(error)}`;
    }
    return { frames: recorder.frames, note: recorder.note ?? null };
  }
  if (errors.length > 0) throw errors[0];
  return {
    frames: [],
    note: /^(py|js):/.test(trace.env) || source.pythonCallable ? NO_MODES : null,
  };
}

class FrameRecorder {
  readonly frames: DrawnFrame[] = [];
  /** Why it stopped early. */
  note: string | undefined;
  private readonly expected;
  private readonly deadline = performance.now() + MAX_DRAWING_MS;
  private bytes = 0;
  private last: { readonly rendered: string; readonly frame: DrawnFrame } | undefined;

  constructor(
    private readonly trace: Trace,
    private readonly source: FrameSource,
  ) {
    this.expected = bareStepsOf(trace);
  }

  async record(
    { ref, plan }: Awaited<ReturnType<typeof planOf>>,
    renderMode: string,
    signal: AbortSignal,
  ): Promise<void> {
    const { environments } = this.source;
    const recording: EnvironmentSource = {
      describe: (leg) => environments.describe(leg),
      open: async (...request) => this.recording(await environments.open(...request)),
    };
    const lanes = await Lanes.open(recording, ref, 1, { renderMode, signal });
    try {
      const { hasNext, next } = recordedActions(this.trace, lanes);
      await playActions(lanes, [plan], {
        hasNext: (lane, step) => !this.isDone && hasNext(lane, step),
        next,
      });
      const [fault] = lanes.frame.faults;
      if (fault && !this.isDone) throw new Error(fault.cause);
    } finally {
      await lanes.close();
    }
  }

  private get isDone(): boolean {
    return this.note !== undefined || this.frames.length >= this.expected.length;
  }

  /** It has no `resetAndReplay`, so a Stage's steps are drawn too. */
  private recording(inner: Environment): Environment {
    return {
      description: inner.description,
      reset: async (lanes, starts, frame) => {
        await inner.reset(lanes, starts, frame);
        await this.draw(inner, frame);
      },
      step: async (lanes, actions, frame) => {
        await inner.step(lanes, actions, frame);
        await this.draw(inner, frame);
      },
      members: inner.members,
      close: () => inner.close(),
      abandon: inner.abandon?.bind(inner),
      reseed: inner.reseed?.bind(inner),
      verify: inner.verify?.bind(inner),
      stateViews: inner.stateViews?.bind(inner),
      validActions: inner.validActions?.bind(inner),
    };
  }

  private async draw(environment: Environment, frame: Frame): Promise<void> {
    if (this.isDone || frame.faults[0]) return;
    const first = `the first ${counted(this.frames.length, "frame")}`;
    if (!this.isAsRecorded(environment.description, frame)) {
      this.note = `The environment did not replay as it was recorded, so there ${this.frames.length > 0 ? `is nothing after ${first}` : "are no frames"}.`;
    } else if (
      this.frames.length >= MAX_FRAMES ||
      this.bytes > MAX_BYTES ||
      performance.now() > this.deadline
    ) {
      this.note = `Only ${first} are drawn.`;
    } else {
      const started = performance.now();
      const [rendered = "null"] = (await environment.render?.(LANE)) ?? [];
      if (this.last?.rendered !== rendered)
        this.last = { rendered, frame: await frameOf(rendered) };
      this.frames.push(this.last.frame);
      this.bytes += Object.values(this.last.frame ?? {}).join("").length;
      await (this.source.isBusy?.() ? sleep(REST * (performance.now() - started)) : giveWay());
    }
  }

  private isAsRecorded({ observationSpace: space }: Description, { observations }: Frame): boolean {
    const { observation = null } = this.expected[this.frames.length] ?? {};
    // A sample does not hold what a Stage saw in steps that a snapshot may stand in for.
    if (observation === null) return true;
    if (typeof observation === "string")
      return areSame(observation, sampledValue(space, observations, 0));
    const readArray = this.trace.version === 1 ? undefined : new ArrayCollector().read;
    return areSame(observation, readValue(space, observations, 0, readArray));
  }
}

/** From typed JSON, which is read here as it is: as nested lists, a picture would take a second. */
async function frameOf(rendered: string): Promise<DrawnFrame> {
  const value = JSON.parse(rendered);
  if (typeof value === "string") return { text: stripVTControlCharacters(value) };
  const picture = pictureIn(value);
  if (!picture) return null;
  const png = await pngOf(picture);
  return { image: `data:image/png;base64,${png.toString("base64")}` };
}
