import { LineChart, withBounds } from "../../reporting/figures/charts.js";
import { TableSection } from "../../reporting/figures/layout.js";
import type { Axis } from "../../reporting/figures/scale.js";
import {
  type CostUnit,
  costToLevel,
  curveOf,
  DEFAULT_LEVEL,
  finalScore,
  firstAt,
  MIN_EPISODES,
  sampleBehind,
  usualEnvironment,
} from "../../reporting/learning-curves.js";
import { ROUTES } from "../../reporting/views/api.js";
import type { ComparedMethod, ComparisonView } from "../../reporting/views/comparison.js";
import { at } from "../../util/arrays.js";
import { percent } from "../../util/text.js";
import { countAxis, decimal, duration, SUCCESS, whole } from "./format.js";
import { anyChange, report, useView } from "./live.js";
import { Badge, Choice, Heading, Link, RateBar, Shown } from "./parts.js";
import { useRemembered } from "./place.js";

const UNITS: Record<
  CostUnit,
  { name: string; axis: Axis; inWords(cost: number): string; note: string }
> = {
  steps: {
    name: "Steps",
    axis: countAxis("Steps"),
    inWords: (cost) => `${whole(cost)} steps`,
    note: "Steps are all that the trainer and the rounds simulated, replays included.",
  },
  tokens: {
    name: "Tokens",
    axis: countAxis("Tokens"),
    inWords: (cost) => `${whole(cost)} tokens`,
    note: "Tokens are those of the rounds. Rigline does not see a trainer's own.",
  },
  seconds: {
    name: "Time",
    axis: { name: "Seconds", show: decimal },
    inWords: duration,
    note: "Time is by the wall clock, without the pauses between scripts.",
  },
};

const FIRST_LEVEL = report?.level ?? DEFAULT_LEVEL;
const LEVELS = [...new Set([0.25, 0.5, 0.75, 0.8, 0.9, 0.95, FIRST_LEVEL])].sort((a, b) => a - b);
const ALL_ENVIRONMENTS = "";

export function Comparison() {
  return (
    <Shown answer={useView<ComparisonView>(ROUTES.comparison(), anyChange)}>
      {(view) => (
        <>
          <Heading title="Compare runs" />
          {view.methods.length > 0 ? <Methods {...view} /> : <NothingToCompare />}
          {view.unscored.length > 0 && (
            <p class="hint section">
              With no held-out score yet: <bdi>{view.unscored.join(", ")}</bdi>.
            </p>
          )}
        </>
      )}
    </Shown>
  );
}

function Methods({ methods: all }: ComparisonView) {
  const environments = [...new Set(all.map((method) => method.environment))];
  const [environment, chooseEnvironment] = useRemembered("env", [
    usualEnvironment(all) ?? ALL_ENVIRONMENTS,
    ALL_ENVIRONMENTS,
    ...environments,
  ]);
  const methods = all.filter((method) =>
    [ALL_ENVIRONMENTS, method.environment].includes(environment),
  );
  const hasTokens = methods.some(({ runs }) => runs.some(({ scores }) => scores.at(-1)?.tokens));
  const units: [CostUnit, ...CostUnit[]] = hasTokens
    ? ["steps", "tokens", "seconds"]
    : ["steps", "seconds"];
  const [unit, chooseUnit] = useRemembered("by", units);
  const [chosenLevel, chooseLevel] = useRemembered("level", [
    String(FIRST_LEVEL),
    ...LEVELS.map(String),
  ]);
  const level = Number(chosenLevel);
  const shown = { methods, unit, level };
  return (
    <>
      <div class="controls">
        <Choice
          label="Cost"
          options={Object.fromEntries(units.map((each) => [each, UNITS[each].name]))}
          chosen={unit}
          onChoose={chooseUnit}
        />
        <label>
          Level{" "}
          <select value={level} onChange={(event) => chooseLevel(event.currentTarget.value)}>
            {LEVELS.map((each) => (
              <option value={each}>{percent(each)}</option>
            ))}
          </select>
        </label>
        {environments.length > 1 ? (
          <label>
            Environment{" "}
            <select
              value={environment}
              onChange={(event) => chooseEnvironment(event.currentTarget.value)}
            >
              <option value={ALL_ENVIRONMENTS}>All</option>
              {environments.map((each) => (
                <option value={each}>{each}</option>
              ))}
            </select>
          </label>
        ) : (
          <code class="hint">{environments[0]}</code>
        )}
      </div>
      {new Set(methods.map(({ task }) => task)).size > 1 && (
        <p class="card caution warn">
          These methods were not all scored on the same held-out tasks under the same rules, so
          their rates may not be comparable.
        </p>
      )}
      <Curves {...shown} />
      <MethodTable {...shown} />
      <RunTable {...shown} />
    </>
  );
}

interface Chosen {
  readonly methods: readonly ComparedMethod[];
  readonly unit: CostUnit;
  readonly level: number;
}

function Curves({ methods, unit }: Chosen) {
  const { name, axis, note } = UNITS[unit];
  const intervals = methods.some(({ runs }) => runs.length > 1)
    ? "Several seeds give their mean, with a 95% interval over the runs, which is wide when they are few."
    : "With 95% intervals over the tasks, which do not show how much another seed would differ.";
  return (
    <div class="curves">
      <LineChart
        title={`Held-out success by ${name.toLowerCase()}`}
        caption={`${intervals} ${note}`}
        x={axis}
        y={SUCCESS}
        lines={methods.map(({ name, runs }, look) => ({ name, look, points: curveOf(runs, unit) }))}
        readsLatest
      />
    </div>
  );
}

function MethodTable({ methods, unit, level }: Chosen) {
  return (
    <TableSection
      title="Methods"
      hint={`A run reaches a level with its first score at or above it. A score of fewer than ${MIN_EPISODES} episodes is pooled with those before it.`}
      rows={methods}
      keyOf={({ name }) => name}
      columns={[
        {
          name: "Method",
          cell: ({ name, isControl }) => (
            <>
              <b>
                <bdi>{name}</bdi>
              </b>{" "}
              {isControl && <Badge>no lessons</Badge>}
            </>
          ),
        },
        {
          name: `${UNITS[unit].name} to ${percent(level)}`,
          kind: "prose",
          cell: ({ runs }) => <CostOfLevel runs={runs} unit={unit} level={level} />,
        },
        {
          name: "Latest held out",
          kind: "prose",
          cell: ({ runs }) => {
            const score = finalScore(runs);
            return (
              <>
                <b>{withBounds(SUCCESS, score.rate, score.interval)}</b>
                <div class="hint">{sampleBehind(score)}</div>
              </>
            );
          },
        },
      ]}
    />
  );
}

function CostOfLevel({
  runs,
  unit,
  level,
}: Pick<ComparedMethod, "runs"> & Omit<Chosen, "methods">) {
  const { inWords } = UNITS[unit];
  const { median, costs } = costToLevel(runs, level, unit);
  if (costs.length === 0) {
    const spent = runs.map(({ scores }) => at(scores, scores.length - 1)[unit]);
    const least = inWords(Math.min(...spent));
    return (
      <>
        <b>Not reached</b>
        <div class="hint">
          {runs.length > 1 ? `${runs.length} runs, each of ${least} or more` : `In ${least}`}
        </div>
      </>
    );
  }
  const extremes = [...new Set([at(costs, 0), at(costs, costs.length - 1)])];
  return (
    <>
      <b>{median === null ? "Not reached by the median run" : inWords(median)}</b>
      {runs.length > 1 && (
        <div class="hint">
          {median !== null && "The median. "}
          {costs.length} of {runs.length} runs reached it, in {extremes.map(inWords).join(" to ")}
        </div>
      )}
    </>
  );
}

function RunTable({ methods, unit, level }: Chosen) {
  const { name, inWords } = UNITS[unit];
  const rows = methods.flatMap(({ runs }) =>
    runs.map(({ name, scores }) => ({
      name,
      last: at(scores, scores.length - 1),
      reached: firstAt(level, scores),
    })),
  );
  return (
    <TableSection
      title="Runs"
      hint="Open a run to see its lessons, and why they were chosen."
      rows={rows}
      keyOf={(row) => row.name}
      columns={[
        { name: "Run", cell: (row) => <Link to={ROUTES.curriculum(row.name)}>{row.name}</Link> },
        {
          name: `${name} to ${percent(level)}`,
          kind: "prose",
          cell: ({ reached }) =>
            reached ? `${inWords(reached[unit])}, epoch ${reached.epoch}` : "Not reached",
        },
        { name: "Latest held out", cell: ({ last }) => <RateBar rate={last} /> },
        {
          name: "Measured after",
          kind: "prose",
          cell: ({ last }) => `${inWords(last[unit])}, epoch ${last.epoch}`,
        },
      ]}
    />
  );
}

function NothingToCompare() {
  return (
    <div class="card empty">
      <h2>No held-out score yet</h2>
      <p>
        <code>end_epoch(policy)</code> and <code>curriculum.evaluate(policy)</code> each give one.
        For a control, train on a second curriculum that has <code>designer="none"</code>.
      </p>
    </div>
  );
}
