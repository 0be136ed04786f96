import { BarChart, LineChart } from "../../reporting/figures/charts.js";
import { Section, type TableColumn, TableSection } from "../../reporting/figures/layout.js";
import { type LessonKind, ROUTES } from "../../reporting/views/api.js";
import type { CurriculumView, EpochSpend, EpochSummary } from "../../reporting/views/curricula.js";
import { counted, percent } from "../../util/text.js";
import { Questions, RoundUnderWay } from "./curriculum-summary.js";
import {
  between,
  compact,
  costInWords,
  countAxis,
  EPOCH,
  KINDS,
  money,
  ORIGINS,
  or,
  SUCCESS,
  sampleOf,
  sourceOf,
  time,
  whole,
} from "./format.js";
import { Frontier } from "./frontier.js";
import { changeIn, useView } from "./live.js";
import { Heading, Link, RateBar, RateStat, Shown, Stat, Stats } from "./parts.js";
import { go } from "./place.js";
import { TaskMap } from "./task-map.js";
import { Wrappers } from "./wrappers.js";

const RATES = [
  ["heldOut", "Held out"],
  ["training", "Training"],
  ["trainingPlain", "Training, no lesson"],
  ["observed", "Rigger's tasks, no lesson"],
  ["evaluated", "Held out, evaluated"],
] as const;

const KIND_LOOKS: Record<LessonKind, number> = {
  plain: 6,
  parameters: 1,
  stage: 0,
  prefix: 5,
  contract: 4,
  chain: 3,
  mixed: 2,
};

const stepsOf = (spent: EpochSpend) =>
  (spent.trainerSteps ?? 0) + (spent.replayedSteps ?? 0) + spent.riggerSteps;

export function Curriculum({ name }: { name: string }) {
  const answer = useView<CurriculumView>(ROUTES.curriculum(name), changeIn("curricula", name));
  return (
    <Shown answer={answer}>
      {(view) => (
        <>
          <Heading title={name} above="Curriculum" aside={<RoundUnderWay name={name} />}>
            <code>{view.environment}</code>
            {view.designer === "none" ? (
              <span>a control, with no lessons</span>
            ) : (
              <>
                <span>{view.designer} designer</span>
                <span>band {between(view.band)}</span>
              </>
            )}
            <Link to={ROUTES.episodes({ curriculum: name })}>Episodes</Link>
          </Heading>
          {view.wrappers.length > 0 && (
            <div class="row">
              <span class="hint">Applied to every episode:</span>{" "}
              <Wrappers wrappers={view.wrappers} />
            </div>
          )}
          <Questions {...view} />
          <Totals {...view} />
          <Progress {...view} />
          <Frontier name={name} />
          <div class="main-and-side">
            <TaskMap {...view} />
            <Spending {...view} />
          </div>
          {view.evaluations.length > 0 && <Evaluations {...view} />}
          <Epochs {...view} />
        </>
      )}
    </Shown>
  );
}

function Totals({ epochs, scores, spent }: CurriculumView) {
  const score = scores.at(-1);
  const trained = epochs.findLast(({ training }) => training);
  const now = epochs.at(-1);
  const steps = stepsOf(spent);
  return (
    <Stats>
      <RateStat name="Held-out success" rate={score}>
        {score && sourceOf(score)}
      </RateStat>
      <RateStat name="Training success" rate={trained?.training}>
        In epoch {trained?.epoch}
      </RateStat>
      <Stat name="Epoch" value={whole(now?.epoch ?? 0)}>
        {counted(now?.lessons ?? 0, "lesson")}
      </Stat>
      <Stat name="Steps" value={compact(steps)}>
        {spent.trainerSteps === null
          ? "No trainer's steps were counted"
          : steps > 0 && `${percent(spent.riggerSteps / steps)} by the rigger`}
      </Stat>
      <Stat name="Tokens in rounds" value={compact(spent.tokens)}>
        {costInWords(spent)}
      </Stat>
    </Stats>
  );
}

function Progress({ name, epochs }: CurriculumView) {
  const onPick = (epoch: number) => {
    if (epoch > 0) go(ROUTES.round(name, epoch));
  };
  // Beside a trainer, the rigger observes too few tasks for a line.
  const isTrained = epochs.filter(({ trainingPlain }) => trainingPlain).length > 1;
  const lines = RATES.filter(([key]) => key !== "observed" || !isTrained).map(
    ([key, name], look) => ({
      name,
      look,
      points: epochs.flatMap(({ epoch: x, [key]: rate }) =>
        rate ? [{ x, y: rate.rate, interval: rate.interval, sample: sampleOf(rate) }] : [],
      ),
    }),
  );
  const layers = (Object.keys(KINDS) as LessonKind[]).map((kind) => ({
    name: KINDS[kind],
    look: KIND_LOOKS[kind],
    points: epochs.map(({ epoch, mix }) => ({ x: epoch, y: mix[kind] })),
  }));
  return (
    <div class="main-and-side">
      <LineChart
        title="Success by epoch"
        caption="With 95% intervals. An epoch's round comes first, then its training and evaluations. Pick an epoch to see how it was made."
        x={EPOCH}
        y={SUCCESS}
        lines={lines}
        onPick={onPick}
      />
      <BarChart
        title="Mix of lessons"
        caption="By the wrappers that a lesson adds, or the parameters that it changes."
        x={EPOCH}
        y={{ ...SUCCESS, name: "Share of episodes drawn" }}
        layers={layers}
        onPick={onPick}
      />
    </div>
  );
}

function Spending({ epochs, spent }: CurriculumView) {
  const layer = (name: string, look: number, key: keyof EpochSpend) => ({
    name,
    look,
    points: epochs.flatMap(({ epoch: x, spent: { [key]: y } }) => (y === null ? [] : [{ x, y }])),
  });
  const steps = [
    layer("Trainer", 6, "trainerSteps"),
    layer("Replayed by Stages", 0, "replayedSteps"),
    layer("Rigger", 1, "riggerSteps"),
  ];
  return (
    <Section title="Spent" hint="A round's cost is counted in the epoch that it started.">
      <div class="cards fill">
        <BarChart title="Steps" x={EPOCH} y={countAxis("Environment steps")} layers={steps} />
        {spent.tokens > 0 && (
          <BarChart
            title="Tokens"
            x={EPOCH}
            y={countAxis("Tokens")}
            layers={[layer("Rigger", 1, "tokens")]}
          />
        )}
        {epochs.some((epoch) => epoch.spent.money) && (
          <BarChart
            title="Money"
            x={EPOCH}
            y={{ name: "In the prices' currency", show: money }}
            layers={[layer("Rigger", 1, "money")]}
          />
        )}
      </div>
    </Section>
  );
}

const MODEL_COLUMNS: TableColumn<EpochSummary>[] = [
  { name: "Tokens", kind: "number", cell: ({ spent }) => whole(spent.tokens) },
  { name: "Money", kind: "number", cell: ({ spent }) => or(spent.money, money) },
];

function Evaluations({ evaluations, evaluationsLeftOut }: CurriculumView) {
  const more =
    evaluationsLeftOut > 0
      ? ` An export also has the ${counted(evaluationsLeftOut, "earlier one")}.`
      : "";
  return (
    <TableSection
      title="Evaluations"
      hint={`Each call of curriculum.evaluate.${more}`}
      rows={evaluations}
      columns={[
        { name: "Epoch", cell: ({ epoch }) => `Epoch ${epoch}` },
        { name: "Held out", cell: ({ heldOut }) => <RateBar rate={heldOut} /> },
        { name: "Policy", cell: ({ policy }) => or(policy, String) },
        { name: "After steps", kind: "number", cell: ({ after }) => whole(after.steps) },
        { name: "When", cell: ({ evaluatedAt }) => time(evaluatedAt) },
      ]}
    />
  );
}

function Epochs({ name, epochs }: CurriculumView) {
  const title = ({ epoch }: EpochSummary) =>
    epoch > 0 ? <Link to={ROUTES.round(name, epoch)}>Epoch {epoch}</Link> : "Epoch 0";
  return (
    <TableSection
      title="Epochs"
      rows={epochs.toReversed()}
      keyOf={({ epoch }) => epoch}
      columns={[
        { name: "Epoch", cell: title },
        { name: "Made by", cell: ({ origin }) => ORIGINS[origin] },
        { name: "Lessons", kind: "number", cell: ({ lessons }) => whole(lessons) },
        { name: "Held out", cell: ({ heldOut }) => <RateBar rate={heldOut} /> },
        { name: "Training", cell: ({ training }) => <RateBar rate={training} /> },
        { name: "Faults", kind: "number", cell: ({ faults }) => or(faults, whole) },
        { name: "Round's steps", kind: "number", cell: ({ spent }) => whole(spent.riggerSteps) },
        {
          name: "Trainer's steps",
          kind: "number",
          cell: ({ spent }) => whole(stepsOf(spent) - spent.riggerSteps),
        },
        ...(epochs.some(({ spent }) => spent.tokens > 0) ? MODEL_COLUMNS : []),
        { name: "Started", cell: ({ startedAt }) => time(startedAt) },
      ]}
    />
  );
}
