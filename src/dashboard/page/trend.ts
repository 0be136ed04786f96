import type { Rate } from "../../reporting/views/api.js";
import type { CurriculumView } from "../../reporting/views/curricula.js";
import { percent } from "../../util/text.js";
import { sampleOf } from "./format.js";

/** The best evidence first. Success under lessons is none: the rigger holds it in the band. */
function measuresOf({
  scores,
  epochs,
}: Measured): [string, readonly (Rate & { epoch: number })[]][] {
  const byEpoch = (key: "trainingPlain" | "observed") =>
    epochs.flatMap(({ epoch, [key]: rate }) => (rate ? [{ epoch, ...rate }] : []));
  return [
    ["Held-out success", scores],
    ["Training success with no lesson", byEpoch("trainingPlain")],
    ["Success on the tasks that the rigger observed", byEpoch("observed")],
  ];
}

type Measured = Pick<CurriculumView, "scores" | "epochs">;

export interface Trend {
  readonly answer:
    | "Yes"
    | "No, it got worse"
    | "It fell back"
    | "No clear change"
    | "Too early to say";
  readonly grounds: string;
}

/** Calls a change only where the 95% intervals do not overlap. */
export function trendOf(measured: Measured): Trend {
  for (const [name, rates] of measuresOf(measured)) {
    const [first, last] = [rates[0], rates.at(-1)];
    if (!first || !last || first === last) continue;
    const at = (one: typeof last) =>
      `${percent(one.rate)} in epoch ${one.epoch} (${sampleOf(one)})`;
    const isBelow = (a: typeof last, b: typeof last) => a.interval[1] < b.interval[0];
    const peak = rates.reduce((a, b) => (b.interval[0] > a.interval[0] ? b : a));
    const went = `${name} went from ${at(first)} to ${at(last)}`;
    if (isBelow(last, first)) return { answer: "No, it got worse", grounds: `${went}.` };
    if (isBelow(last, peak))
      return { answer: "It fell back", grounds: `${went}, after ${at(peak)}.` };
    if (isBelow(first, last))
      return { answer: "Yes", grounds: `${went}. The 95% intervals do not overlap.` };
    return { answer: "No clear change", grounds: `${went}. The 95% intervals overlap.` };
  }
  return {
    answer: "Too early to say",
    grounds: "It takes two measurements of a success rate.",
  };
}
