import { Curves, GAIN, Gains, sampleInWords } from "../../reporting/experiment/charts.js";
import { LineChart, withBounds } from "../../reporting/figures/charts.js";
import { Section, Table, TableSection } from "../../reporting/figures/layout.js";
import type { Axis } from "../../reporting/figures/scale.js";
import { ROUTES } from "../../reporting/views/api.js";
import type { ExperimentView, Gain } from "../../reporting/views/experiment.js";
import { counted, percent } from "../../util/text.js";
import { between, countAxis, decimal, money, or, SUCCESS, whole } from "./format.js";
import { changeIn, useView } from "./live.js";
import { Badge, Choice, Clipped, Heading, Shown, type Tone } from "./parts.js";
import { useRemembered } from "./place.js";

type Runs = Pick<ExperimentView, "runs">;

const TONES: Record<Gain["label"], Tone> = {
  beneficial: "good",
  harmful: "bad",
  neutral: "quiet",
  inconclusive: "quiet",
};

const COSTS = {
  episodes: countAxis("Training episodes"),
  steps: countAxis("Training steps"),
  tokens: countAxis("Training tokens"),
  money: { name: "Training cost, in the prices' currency", show: money },
} satisfies Record<string, Axis>;

const gainText = ({ difference, interval }: Gain) =>
  or(difference, (value) => withBounds(GAIN, value, interval));
const sampleOf = ({ tasks, faults }: Gain) =>
  sampleInWords({ tasks, faults: faults.before + faults.after });
const eachSide = ({ before, after }: Gain["runs"]) => `${whole(before)} → ${whole(after)}`;
const labelOf = ({ label }: Gain) => <Badge tone={TONES[label]}>{label}</Badge>;

export function Experiment({ name }: { name: string }) {
  const answer = useView<ExperimentView>(ROUTES.experiment(name), changeIn("experiments", name));
  return (
    <Shown answer={answer}>
      {({ runs, waiting, betweenArms, notes }) => (
        <>
          <Heading title={name} above="Experiment">
            <span>{counted(runs.length + waiting.length, "run")}</span>
          </Heading>
          <Verdicts runs={runs} waiting={waiting} />
          {notes.length > 0 && (
            <Section title="Notes">
              <ul class="card list">
                {notes.map((note) => (
                  <li>{note}</li>
                ))}
              </ul>
            </Section>
          )}
          {runs.length > 0 && (
            <>
              <Charts runs={runs} />
              <FixedAndForgotten runs={runs} />
              <CostAgainstGain runs={runs} />
              {betweenArms.length > 0 && <BetweenArms gains={betweenArms} />}
              <Snapshots runs={runs} />
            </>
          )}
        </>
      )}
    </Shown>
  );
}

function Verdicts({ runs, waiting }: Pick<ExperimentView, "runs" | "waiting">) {
  return (
    <div class="questions">
      {runs.map(({ name, model, verdict }) => (
        <section key={name} class={`card ${verdict ? TONES[verdict.label] : "quiet"}`}>
          <h2>
            <bdi>{name}</bdi>
            {model !== null && ` on ${model}`}
          </h2>
          <p class="answer">{verdict?.label ?? "No verdict yet"}</p>
          <p>
            {verdict
              ? `The mean score changed by ${gainText(verdict)} on the ${counted(verdict.tasks, "task")} of ${verdict.view}, from the first snapshot to the last. Faults, which count as losses: ${eachSide(verdict.faults)}.`
              : "The verdict appears once the last snapshot has been evaluated on the final views."}
          </p>
        </section>
      ))}
      {waiting.map((name) => (
        <section key={name} class="card quiet">
          <h2>
            <bdi>{name}</bdi>
          </h2>
          <p class="answer">No results yet</p>
          <p>The run has begun, and has not yet written its first records.</p>
        </section>
      ))}
    </div>
  );
}

function Charts({ runs }: Runs) {
  const lines = runs.flatMap(({ name, views }, look) =>
    views.map(({ view, snapshots }) => ({
      view,
      name,
      look,
      points: snapshots
        .flatMap(({ trainTasksSeen: x, rate: y, interval, ...counts }, index) =>
          y === null ? [] : [{ x: x ?? index, y, interval, sample: sampleInWords(counts) }],
        )
        .sort((a, b) => a.x - b.x),
    })),
  );
  return (
    <>
      <Curves
        hint="Each snapshot's success on each view, with 95% bands."
        y={SUCCESS}
        lines={lines}
      />
      <Gains
        hint="The last snapshot's mean score minus the first's, on the same tasks, with its 95% interval."
        groups={runs}
      />
    </>
  );
}

function FixedAndForgotten({ runs }: Runs) {
  const rows = runs.flatMap(({ name, gains }) => gains.map((gain) => ({ run: name, ...gain })));
  const tasks = (ids: readonly string[]) =>
    ids.length === 0 ? (
      <span class="hint">None</span>
    ) : (
      <details class="wrappers">
        <summary>{counted(ids.length, "task")}</summary>
        <pre>
          <Clipped text={ids.join("\n")} length={600} />
        </pre>
      </details>
    );
  if (rows.length === 0) return null;
  return (
    <TableSection
      title="Fixed and forgotten"
      hint="Tasks that the first snapshot lost and the last one wins, and the other way round."
      rows={rows}
      columns={[
        { name: "Run", cell: ({ run }) => run },
        { name: "View", cell: ({ view }) => view },
        { name: "Tasks", kind: "number", cell: ({ tasks }) => whole(tasks) },
        { name: "Faults", kind: "number", cell: ({ faults }) => eachSide(faults) },
        { name: "Fixed", cell: ({ fixed }) => tasks(fixed) },
        { name: "Forgotten", cell: ({ forgotten }) => tasks(forgotten) },
        { name: "Gain", kind: "number", cell: gainText },
        { name: "Label", cell: labelOf },
      ]}
    />
  );
}

function CostAgainstGain({ runs }: Runs) {
  const units = (Object.keys(COSTS) as (keyof typeof COSTS)[]).filter((unit) =>
    runs.some(({ spent }) => spent.training[unit]),
  );
  const [unit, choose] = useRemembered("unit", [units.at(-1) ?? "episodes", ...units]);
  const lines = runs.map(({ name, verdict, spent }, look) => {
    const x = spent.training[unit];
    if (x === null || !verdict || verdict.difference === null) return { name, look, points: [] };
    const { difference: y, interval } = verdict;
    return { name, look, points: [{ x, y, interval, sample: sampleOf(verdict) }] };
  });
  const rows = runs.flatMap(({ name, spent }) =>
    Object.entries(spent).map(([part, cost]) => ({ name, part, ...cost })),
  );
  const spending = (
    <Table
      label="Spent"
      rows={rows}
      columns={[
        { name: "Run", cell: ({ name }) => name },
        { name: "On", cell: ({ part }) => part },
        { name: "Episodes", kind: "number", cell: ({ episodes }) => whole(episodes) },
        { name: "Steps", kind: "number", cell: ({ steps }) => or(steps, whole) },
        { name: "Tokens", kind: "number", cell: ({ tokens }) => or(tokens, whole) },
        { name: "Money", kind: "number", cell: (row) => or(row.money, money) },
      ]}
    />
  );
  if (lines.every(({ points }) => points.length === 0))
    return <Section title="Spent so far">{spending}</Section>;
  return (
    <Section
      title="Cost against gain"
      hint="The cost is that of all the training behind the last snapshot. The gain is the one in the verdict."
    >
      {units.length > 1 && (
        <Choice
          label="Unit of cost"
          options={Object.fromEntries(units.map((one) => [one, one]))}
          chosen={unit}
          onChoose={choose}
        />
      )}
      <div class="halves">
        <LineChart title="Gain by cost" x={COSTS[unit]} y={GAIN} lines={lines} />
        {spending}
      </div>
    </Section>
  );
}

function BetweenArms({ gains }: { gains: readonly Gain[] }) {
  return (
    <TableSection
      title="Between arms"
      hint="Last snapshots, paired by task. Beneficial means that the second is better. With several runs, the test is over runs. With one run each, the variation between training runs is not covered."
      rows={gains}
      columns={[
        { name: "View", cell: ({ view }) => view },
        { name: "First", cell: ({ from }) => from },
        { name: "Second", cell: ({ to }) => to },
        { name: "Runs", kind: "number", cell: ({ runs }) => eachSide(runs) },
        { name: "Tasks", kind: "number", cell: ({ tasks }) => whole(tasks) },
        { name: "Faults", kind: "number", cell: ({ faults }) => eachSide(faults) },
        { name: "Gain", kind: "number", cell: gainText },
        { name: "Label", cell: labelOf },
      ]}
    />
  );
}

function Snapshots({ runs }: Runs) {
  const rows = runs.flatMap(({ name, views }) =>
    views.flatMap(({ view, snapshots }) => snapshots.map((one) => ({ name, view, ...one }))),
  );
  return (
    <TableSection
      title="Every snapshot"
      isFolded
      rows={rows}
      columns={[
        { name: "Run", cell: ({ name }) => name },
        { name: "View", cell: ({ view }) => view },
        { name: "Snapshot", cell: ({ point }) => point },
        { name: "Tasks", kind: "number", cell: ({ tasks }) => whole(tasks) },
        { name: "Episodes", kind: "number", cell: ({ episodes }) => whole(episodes) },
        { name: "Faults", kind: "number", cell: ({ faults }) => whole(faults) },
        { name: "Success", kind: "number", cell: ({ rate }) => or(rate, percent) },
        { name: "95% interval", kind: "number", cell: (row) => or(row.interval, between) },
        { name: "Mean score", kind: "number", cell: ({ score }) => or(score, decimal) },
      ]}
    />
  );
}
