// The few steps of an episode that the model sees as images.

import type { Lanes } from "../../../lanes/lanes.js";
import { at } from "../../../util/arrays.js";
import { pngOf } from "../../../wire/png.js";
import { picturesIn } from "./pictures.js";
import { renderedPictures } from "./rendering.js";

/** Vision models read smaller images badly, so those are enlarged. */
const MIN_LONGER_SIDE = 224;

export interface KeyFrame {
  readonly step: number;
  /** Why this step was chosen. */
  readonly occasion: string;
  readonly name: string;
  /** In base64. */
  readonly png: string;
}

/** Takes an episode's start, its middle, its end, and the first step that failed or whose reward dropped below 0. */
export class KeyFrames {
  readonly taken: KeyFrame[] = [];
  private hasGoneWrong = false;
  private lastReward = 0;

  constructor(
    private readonly lanes: Lanes,
    private readonly lane: number,
    private readonly actionCount: number,
  ) {}

  /** Call it after every step. It says whether it took a frame. */
  async consider(step: number, failure: string | undefined): Promise<boolean> {
    const { lanes, lane } = this;
    const occasion = this.occasionOf(step, failure);
    if (occasion === undefined) return false;
    const observed = picturesIn(lanes.description.observationSpace, lanes.observations, lane);
    const pictures = observed.length > 0 ? observed : await renderedPictures(lanes, lane);
    for (const { name, picture } of pictures) {
      const png = (await pngOf(picture, MIN_LONGER_SIDE)).toString("base64");
      this.taken.push({ step, occasion, name, png });
    }
    return pictures.length > 0;
  }

  private occasionOf(step: number, failure: string | undefined): string | undefined {
    if (step === 0) return "the start";
    const { rewards, terminated, truncated } = this.lanes.frame;
    const reward = at(rewards, this.lane);
    // A cost that every step has is no sign of a mistake.
    const isPenalty = step > 1 && reward < 2 * Math.min(this.lastReward, 0);
    this.lastReward = reward;
    if (step === this.actionCount || terminated[this.lane] || truncated[this.lane])
      return "the end";
    if (!this.hasGoneWrong && (failure || isPenalty)) {
      this.hasGoneWrong = true;
      return failure ? `the first ${failure} action` : "the first drop in reward";
    }
    return step === Math.floor(this.actionCount / 2) ? "halfway" : undefined;
  }
}
