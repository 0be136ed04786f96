import { deserialize, serialize } from "node:v8";
import {
  type Batch,
  copyRows,
  emptyBatch,
  readValue,
  type TextColumn,
  writeValue,
} from "../../core/batch.js";
import { narrow } from "../../core/dtypes.js";
import {
  type Awaitable,
  type Description,
  type Environment,
  type Start,
  stepLimitOf,
} from "../../core/environment.js";
import { invalid, RiglineError } from "../../core/errors.js";
import type { Frame } from "../../core/frame.js";
import { plainCopy } from "../../core/input/plain-copy.js";
import { type Json, parseObject, show, stringifyJson } from "../../core/json.js";
import { isMalformedCall, isToolCall } from "../../core/membership.js";
import { freshSeed, Random, type Seed } from "../../core/random.js";
import { agentTextColumn } from "../../core/spaces.js";
import { at } from "../../util/arrays.js";
import { readObservation, readReset, readStep, readValidActions, readVerdict } from "./answers.js";
import { after, Copies, type CopyCall, type CopySource, closeCopy, stackOf } from "./copies.js";
import { checkedCopy, describeCopy, RENDER_MODE } from "./declaration.js";
import type { Copy } from "./interface.js";
import { type CallChecker, callChecker } from "./tools.js";

/** Apart from the streams that pick an episode's task, its hooks' randomness and its legs. */
const ENVIRONMENT_STREAM = [0, 0];

/** The author's snapshot, with the state that is kept for each copy here. */
interface Saved {
  readonly state: unknown;
  readonly steps: number;
  readonly random: readonly number[];
}

/** Runs a copy of a single environment for each lane, behind the batched interface, like a SyncVectorEnv. */
export async function lift(
  source: CopySource,
  laneCount: number,
  renderMode?: string,
): Promise<Environment> {
  const { name } = source;
  let first: Copy | undefined;
  try {
    first = checkedCopy(await source.build(0));
    const declared = await describeCopy(name, first, renderMode);
    const description = source.takesKwargs ? { ...declared, rebuildsCopies: true } : declared;
    if (first.render && renderMode !== undefined && renderMode !== RENDER_MODE) {
      const why = `its only render_mode is "${RENDER_MODE}", not ${show(renderMode)}.`;
      throw invalid(why);
    }
    const { actionSpace } = description;
    let whyRefused: CallChecker | undefined;
    if (actionSpace.kind === "agent_action")
      whyRefused = source.takesAnyTool ? () => undefined : await callChecker(actionSpace.tools);
    return new Lifted(description, new Copies(source, first), first, laneCount, whyRefused);
  } catch (error) {
    if (first) await closeCopy(name, first);
    const isOurs = error instanceof RiglineError;
    throw new RiglineError(
      isOurs ? error.code : "fault",
      `Cannot load ${name}: ${isOurs ? error.message : `it threw ${stackOf(error)}`}`,
    );
  }
}

class Lifted implements Environment {
  readonly verify: Environment["verify"];
  readonly stateViews: Environment["stateViews"];
  readonly validActions: Environment["validActions"];
  readonly render: Environment["render"];
  readonly snapshot: Environment["snapshot"];
  /** Hooks change the frame's observations in place, so the true ones are kept here. */
  private readonly observed: Batch;
  private readonly steps: Uint32Array;
  private readonly stepLimits: number[] = [];
  private readonly generators: (Random | undefined)[] = [];
  /** Why the lane's current tool call never reached the author's `step`. */
  private readonly refusals: (string | undefined)[] = [];

  constructor(
    readonly description: Description,
    private readonly copies: Copies,
    offered: Copy,
    laneCount: number,
    private readonly whyRefused: CallChecker | undefined,
  ) {
    this.observed = emptyBatch(description.observationSpace, laneCount);
    this.steps = new Uint32Array(laneCount);
    this.verify = offered.verify && this.asker("verify", readVerdict, undefined);
    this.stateViews = offered.stateView && this.asker("stateView", (view) => plainCopy(view), null);
    this.validActions = offered.validActions && this.asker("validActions", readValidActions, null);
    // Either name alone may be the author's own field.
    if (typeof offered.snapshot === "function" && typeof offered.restore === "function")
      this.snapshot = this.asker("snapshot", (state, lane) => this.saved(lane, state), undefined);
    const render = this.asker("render", (text) => stringifyJson(plainCopy(text)), "null");
    this.render =
      offered.render &&
      (async (lanes) => {
        let cause: string | undefined;
        const texts = await render(lanes, {
          fail: (_, why) => {
            cause ??= why;
          },
        });
        if (cause !== undefined) throw new RiglineError("fault", cause);
        return texts;
      });
  }

  reset(lanes: readonly number[], starts: readonly Start[], frame: Frame): Awaitable<void> {
    const reset: CopyCall = {
      method: "reset",
      ask: (copy, lane, row) => {
        const { seed, task, options = "" } = at(starts, row);
        const running = seed === undefined ? this.generators[lane] : undefined;
        const random = running ?? new Random(seed ?? freshSeed(), ...ENVIRONMENT_STREAM);
        this.generators[lane] = random;
        this.steps[lane] = 0;
        const plainSeed = seed === undefined ? seed : narrow(seed);
        return copy.reset({ seed: plainSeed, task, options: parseObject(options), random });
      },
      take: (answer, lane) => {
        const { observation, taskText, info, solution, answer: key } = readReset(answer);
        this.keep(lane, observation);
        frame.taskTexts[lane] = taskText;
        if ((solution ?? key) !== undefined)
          frame.solutions[lane] = { text: solution ?? "", answers: [key ?? []].flat() };
        if (info) frame.infos[lane] = stringifyJson(info);
      },
    };
    for (const [row, lane] of lanes.entries()) {
      this.copies.useKwargs(lane, at(starts, row).kwargs);
      this.stepLimits[lane] = stepLimitOf(at(starts, row), this.description);
    }
    return after(this.copies.buildMissing(lanes, frame), () => this.advance(lanes, frame, reset));
  }

  step(lanes: readonly number[], actions: Batch, frame: Frame): Awaitable<void> {
    const { actionSpace } = this.description;
    return this.advance(lanes, frame, {
      method: "step",
      ask: (copy, lane) => {
        const action = readValue(actionSpace, actions, lane);
        this.refusals[lane] = undefined;
        if (this.whyRefused && isMalformedCall(action)) {
          const { name, arguments: given } = action;
          this.refusals[lane] =
            `The call to ${show(name)} is refused: its arguments must be one JSON object, not ${show(given)}.`;
          return copy.observe?.();
        }
        if (!this.whyRefused || !isToolCall(action)) return copy.step(action);
        const { name, arguments: args = {} } = action;
        const refusal = this.whyRefused(name, args);
        this.refusals[lane] = refusal;
        return refusal === undefined ? copy.step({ name, arguments: args }) : copy.observe?.();
      },
      take: (answer, lane) => {
        const refusal = this.refusals[lane];
        if (refusal === undefined) this.takeStep(lane, answer, frame);
        else this.takeRefusal(lane, refusal, answer, frame);
        const steps = at(this.steps, lane) + 1;
        this.steps[lane] = steps;
        if (steps >= at(this.stepLimits, lane)) frame.truncated[lane] = 1;
      },
    });
  }

  restore(
    lanes: readonly number[],
    snapshots: readonly Uint8Array[],
    frame: Frame,
  ): Awaitable<void> {
    return this.copies.call(lanes, frame, {
      method: "restore",
      ask: (copy, lane, row) => {
        const { state, steps, random }: Saved = deserialize(Buffer.from(at(snapshots, row)));
        this.steps[lane] = steps;
        // In place, since the copy holds this generator.
        Object.assign(this.generators[lane] ?? {}, Random.fromState(random));
        return copy.restore?.(state);
      },
      take() {},
    });
  }

  reseed(lanes: readonly number[], seeds: readonly Seed[]): void {
    for (const [row, lane] of lanes.entries())
      this.generators[lane]?.reseed(at(seeds, row), ENVIRONMENT_STREAM);
  }

  close(): Promise<void> {
    return this.copies.close();
  }

  private advance(lanes: readonly number[], frame: Frame, call: CopyCall): Awaitable<void> {
    return after(this.copies.call(lanes, frame, call), () =>
      copyRows(frame.observations, lanes, this.observed, lanes),
    );
  }

  private takeStep(lane: number, answer: unknown, frame: Frame): void {
    const step = readStep(answer);
    const { observation, reward = 0, terminated, truncated, invalid, info, handOff } = step;
    this.keep(lane, observation);
    frame.rewards[lane] = reward;
    frame.terminated[lane] = terminated ? 1 : 0;
    frame.truncated[lane] = truncated ? 1 : 0;
    frame.invalid[lane] = invalid ? 1 : 0;
    if (info) frame.infos[lane] = stringifyJson(info);
    if (handOff === undefined) return;
    frame.handOffs[lane] = handOff;
    const column = agentTextColumn(this.description.observationSpace);
    if (column !== undefined)
      frame.taskTexts[lane] = (at(this.observed, column) as TextColumn).texts[lane];
  }

  /** The text gives the reason. The rest is from `observe`, or else stays as it was. */
  private takeRefusal(lane: number, reason: string, standing: unknown, frame: Frame): void {
    frame.invalid[lane] = 1;
    if (standing !== undefined) this.keep(lane, plainCopy(standing));
    const column = agentTextColumn(this.description.observationSpace);
    if (column === undefined) return;
    const { texts } = at(this.observed, column) as TextColumn;
    texts[lane] = standing === undefined ? reason : `${reason}\n\n${texts[lane]}`;
  }

  private saved(lane: number, state: unknown): Uint8Array {
    const random = this.generators[lane]?.state ?? [];
    return serialize({ state, steps: at(this.steps, lane), random } satisfies Saved);
  }

  private keep(lane: number, observation: Json): void {
    const space = this.description.observationSpace;
    writeValue(space, this.observed, lane, readObservation(space, observation));
  }

  /** Calls one of the optional methods on some lanes. A lane that faults answers `missing`. */
  private asker<T>(
    method: "verify" | "stateView" | "validActions" | "render" | "snapshot",
    read: (answer: unknown, lane: number) => T,
    missing: T,
  ) {
    return (lanes: readonly number[], faults: Pick<Frame, "fail">): Awaitable<T[]> => {
      const answers = lanes.map(() => missing);
      const asked = this.copies.call(lanes, faults, {
        method,
        ask: (copy) => copy[method]?.(),
        take: (answer, lane, row) => {
          answers[row] = read(answer, lane);
        },
      });
      return after(asked, () => answers);
    };
  }
}
