// The two questions at the top of a curriculum's view.
import { useContext } from "preact/hooks";
import { ROUTES } from "../../reporting/views/api.js";
import type { CurriculumView } from "../../reporting/views/curricula.js";
import type { RoundView } from "../../reporting/views/round.js";
import { groupBy } from "../../util/arrays.js";
import { counted } from "../../util/text.js";
import { compact } from "./format.js";
import { PulseContext, useView } from "./live.js";
import { Badge, Clipped, Link } from "./parts.js";
import { type Trend, trendOf } from "./trend.js";

const TONES: Partial<Record<Trend["answer"], string>> = {
  Yes: "good",
  "No, it got worse": "bad",
  "It fell back": "bad",
};

export function Questions({ name, designer, epochs, scores }: CurriculumView) {
  const { answer, grounds } = trendOf({ epochs, scores });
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
        {designer === "none" && epochs.at(-1)?.origin !== "set" ? (
          <>
            <p class="answer">It is a control</p>
            <p>
              Its rounds only score the held-out tasks.{" "}
              <Link to={ROUTES.comparison()}>Compare runs</Link>
            </p>
          </>
        ) : epoch > 0 ? (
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
        {round && <Clipped text={round.cause} length={200} />}{" "}
        <Link to={ROUTES.round(name, epoch)}>See how epoch {epoch} was made</Link>
      </p>
    </>
  );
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
