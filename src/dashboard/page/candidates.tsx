import { Section, Table } from "../../reporting/figures/layout.js";
import type { CandidateView } from "../../reporting/views/round.js";
import type { Interval } from "../../stats/intervals.js";
import { counted, percent } from "../../util/text.js";
import { between, or } from "./format.js";
import { Badge, Choice, Clipped, EpisodeLinks, RateBar, type Tone } from "./parts.js";
import { useRemembered } from "./place.js";
import { Wrappers } from "./wrappers.js";

type Fate = CandidateView["fate"];

const FATES: Record<Fate, { name: string; tone: Tone }> = {
  accepted: { name: "Accepted", tone: "good" },
  on_trial: { name: "On trial", tone: "warn" },
  rejected: { name: "Rejected", tone: "bad" },
};

type Props = { candidates: readonly CandidateView[]; band: Interval };

export function Candidates({ candidates, band }: Props) {
  const fates = candidates.map(({ fate }) => fate);
  const [chosen, choose] = useRemembered<Fate | "all">("fate", ["all", ...fates]);
  const having = (fate: string) => candidates.filter((one) => fate === "all" || one.fate === fate);
  const options = Object.fromEntries(
    Object.entries({ all: { name: "All" }, ...FATES })
      .filter(([fate]) => having(fate).length > 0)
      .map(([fate, { name }]) => [fate, `${name} ${having(fate).length}`]),
  );
  const hint = `A candidate is accepted if it has a winning trajectory (a witness) and its success rate is in the shaded range, ${between(band)}. Candidates on trial are judged by the training episodes.`;
  if (candidates.length === 0) {
    return (
      <Section title="Candidates">
        <p class="card hint">The designer proposed none.</p>
      </Section>
    );
  }
  return (
    <Section title="Candidates" hint={hint}>
      <Choice label="Fate" options={options} chosen={chosen} onChoose={choose} />
      <Table
        label="Candidates"
        rows={having(chosen)}
        keyOf={(candidate) => candidates.indexOf(candidate)}
        columns={[
          {
            name: "Fate",
            cell: ({ fate }) => <Badge tone={FATES[fate].tone}>{FATES[fate].name}</Badge>,
          },
          { name: "Task", cell: (candidate) => <Task {...candidate} /> },
          { name: "Wrappers", kind: "prose", cell: (candidate) => <Design {...candidate} /> },
          { name: "Validation", cell: (candidate) => <Validation {...candidate} band={band} /> },
          { name: "Weight", kind: "number", cell: ({ weight }) => or(weight, percent) },
          { name: "Reason", kind: "prose", cell: ({ reason }) => <Clipped text={reason} /> },
        ]}
      />
    </Section>
  );
}

function Task({ task, direction, level, moved, isAssisted }: CandidateView) {
  return (
    <>
      {task}
      <div class="row hint">
        {level === null && direction && <span>{direction} than the plain task</span>}
        {level !== null && <bdi>{level}</bdi>}
        {moved && <Badge>{moved} than before</Badge>}
        {isAssisted && <Badge tone="warn">assisted</Badge>}
      </div>
    </>
  );
}

function Design({ wrappers, witness }: CandidateView) {
  return (
    <>
      <Wrappers wrappers={wrappers} />
      {witness && (
        <details class="wrappers hint">
          <summary>Witness of {counted(witness.length, "action")}</summary>
          <pre>
            <Clipped text={JSON.stringify(witness)} length={2000} />
          </pre>
        </details>
      )}
    </>
  );
}

function Validation({ band, ...candidate }: CandidateView & { band: Interval }) {
  const { validation, faults, baselineRate, isKept, episodes } = candidate;
  const remarks = [
    isKept && "From training",
    !validation && faults > 0 && counted(faults, "fault"),
    baselineRate !== null && `Baseline ${percent(baselineRate)}`,
  ];
  return (
    <>
      <RateBar rate={validation} band={band} />
      <div class="row hint">
        {remarks.filter(Boolean).map((remark) => (
          <span>{remark}</span>
        ))}
        <EpisodeLinks ids={episodes} />
      </div>
    </>
  );
}
