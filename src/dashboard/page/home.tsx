import { Section, TableSection } from "../../reporting/figures/layout.js";
import { ROUTES } from "../../reporting/views/api.js";
import type { IndexView } from "../../reporting/views/reader.js";
import { counted } from "../../util/text.js";
import { RoundUnderWay } from "./curriculum-summary.js";
import { sourceOf, time, whole } from "./format.js";
import { anyChange, report, useView } from "./live.js";
import { Heading, Link, RateBar, Shown } from "./parts.js";

const FIRST_STEPS = `import rigline

with rigline.serve(data="runs/first", dashboard=True) as rig:
    curriculum = rig.curriculum("swing", env="gym:Acrobot-v1", success="terminated")
    envs = curriculum.make_vec(num_envs=32)
    for epoch in range(10):
        train(envs)  # your trainer, which writes policy.onnx
        curriculum.end_epoch(policy="policy.onnx")`;

export function Home() {
  return (
    <Shown answer={useView<IndexView>(ROUTES.index(), anyChange)}>
      {({ version, curricula, experiments, episodes }) => (
        <>
          <Heading title="Overview">
            <span>Rigline {version}</span>
            {episodes > 0 && (
              <Link to={ROUTES.episodes()}>{counted(episodes, "stored episode")}</Link>
            )}
          </Heading>
          {curricula.length + experiments.length === 0 && <FirstSteps />}
          {curricula.length > 0 && <Curricula rows={curricula} />}
          {experiments.length > 0 && <Experiments rows={experiments} />}
          {report && (
            <Section title="Left out of this report">
              <ul class="card list">
                {report.leftOut.map((sentence) => (
                  <li>{sentence}</li>
                ))}
              </ul>
            </Section>
          )}
        </>
      )}
    </Shown>
  );
}

function Curricula({ rows }: { rows: IndexView["curricula"] }) {
  return (
    <TableSection
      title="Curricula"
      hint="The latest success rates, with 95% intervals."
      rows={rows}
      keyOf={({ name }) => name}
      columns={[
        {
          name: "Name",
          cell: ({ name, environment }) => (
            <>
              <b>
                <Link to={ROUTES.curriculum(name)}>{name}</Link>
              </b>
              <div class="hint">
                <code>{environment}</code>
              </div>
              <RoundUnderWay name={name} />
            </>
          ),
        },
        {
          name: "Held out",
          cell: ({ heldOut }) => (
            <>
              <RateBar rate={heldOut} />
              {heldOut && <div class="hint">{sourceOf(heldOut)}</div>}
            </>
          ),
        },
        { name: "Training", cell: ({ training }) => <RateBar rate={training} /> },
        { name: "Lessons", kind: "number", cell: ({ lessons }) => whole(lessons) },
        { name: "Epoch", kind: "number", cell: ({ epoch }) => whole(epoch) },
        { name: "Since", cell: ({ startedAt }) => time(startedAt) },
      ]}
    />
  );
}

function Experiments({ rows }: { rows: IndexView["experiments"] }) {
  return (
    <TableSection
      title="Experiments"
      rows={rows}
      keyOf={({ name }) => name}
      columns={[
        {
          name: "Name",
          cell: ({ name }) => (
            <b>
              <Link to={ROUTES.experiment(name)}>{name}</Link>
            </b>
          ),
        },
        { name: "Runs", kind: "prose", cell: ({ runs }) => runs.join(", ") },
      ]}
    />
  );
}

function FirstSteps() {
  return (
    <div class="card empty">
      <h2>No curriculum yet</h2>
      <p>
        Open one and train on it
        {report ? ", then write the report again" : ", and it shows here by itself"}. For a server
        that is already running, use <code>rigline.connect(ADDRESS)</code> in place of{" "}
        <code>serve</code>.
      </p>
      <pre>{FIRST_STEPS}</pre>
      <p>
        With no trainer, <code>rigline rig FILE</code> runs the rigger on a fixed policy, and{" "}
        <code>rigline experiment FILE</code> runs an experiment. <code>rigline init</code> writes
        either file.
      </p>
    </div>
  );
}
