// The two questions at the top of a curriculum's view.
import { useContext } from "preact/hooks";
import { ROUTES } from "../../reporting/api/routes.js";
import type { CurriculumView, EpochSummary, RoundView } from "../../reporting/api/views.js";
import { groupBy } from "../../util/arrays.js";
import { counted, percent } from "../../util/text.js";
import { compact, sampleOf } from "./format.js";
import { PulseContext, useView } from "./live.js";
import { Badge, Clipped, Link } from "./parts.js";

const TONES: Partial<Record<Trend["answer"], string>> = {
  Yes: "good",
  "No, it got worse": "bad",
  "It fell back": "bad",
};

export function Questions({ name, epochs }: CurriculumView) {
  const { answer, grounds } = trendOf(epochs);
  const epoch = epochs.at(-1)?.epoch ?? 0;
  return (
    <div class="questions">
      <section class={`card ${TONES[answer] ?? "quiet"}`}>
        <h2>Is it learning?</h2>
        <p class="answer">{answer}</p>
        <p>{grounds}</p>
      </section>
      <section class="card quiet">
        <h2>Why did the curriculum change?</h2>
        {epoch > 0 ? (
          <LastChange name={name} epoch={epoch} />
        ) : (
          <>
            <p class="answer">It has not yet</p>
            <p>
              Epoch 0 is the plain environment. <code>end_epoch(policy)</code> runs the rigger.
            </p>
          </>
        )}
      </section>
    </div>
  );
}

function LastChange({ name, epoch }: { name: string; epoch: number }) {
  const round = useView<RoundView>(ROUTES.round(name, epoch))?.view;
  return (
    <>
      <p class="answer">{round ? changesInWords(round) : "…"}</p>
      <p>
        {round && <Clipped text={causeOf(round)} length={200} />}{" "}
        <Link to={ROUTES.round(name, epoch)}>See how epoch {epoch} was made</Link>
      </p>
    </>
  );
}

export function causeOf({ origin, report }: RoundView): string {
  if (report) return report.diagnosis.summary;
  return origin === "rollback"
    ? "It was rolled back to an earlier epoch's lessons."
    : "Its lessons were set by hand.";
}

/** "3 lessons added, 1 removed, 4 kept". */
export function changesInWords({ changes, changesLeftOut }: RoundView): string {
  const groups = groupBy(changes, ({ change }) => change);
  const counts = (["added", "replaced", "removed", "kept"] as const).flatMap((change) => {
    const count = groups.get(change)?.length;
    return count ? [{ change, count }] : [];
  });
  return counts
    .map(
      ({ change, count }, index) => `${index === 0 ? counted(count, "lesson") : count} ${change}`,
    )
    .concat(changesLeftOut > 0 ? `and ${changesLeftOut} more` : [])
    .join(", ");
}

export function RoundUnderWay({ name }: { name: string }) {
  const { live, lost } = useContext(PulseContext);
  const round = live?.curricula.find((one) => one.name === name)?.round;
  if (!round || lost) return null;
  return (
    <Badge tone="stage">
      Round under way: {round.phase.replaceAll("_", " ")}, {compact(round.steps)} of at most{" "}
      {compact(round.maxSteps)} steps
    </Badge>
  );
}

/** The best evidence first. Success under lessons is none: the rigger holds it in the band. */
const MEASURES = [
  ["heldOut", "Held-out success"],
  ["trainingPlain", "Training success with no lesson"],
  ["observed", "Success on the tasks that the rigger observed"],
] as const;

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
export function trendOf(epochs: readonly EpochSummary[]): Trend {
  for (const [key, name] of MEASURES) {
    const rates = epochs.flatMap(({ epoch, [key]: rate }) => (rate ? [{ epoch, ...rate }] : []));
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
    grounds: "It takes two epochs with a measured success rate.",
  };
}
