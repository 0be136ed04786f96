import { LineChart } from "../../reporting/figures/charts.js";
import { TableSection } from "../../reporting/figures/layout.js";
import type { Axis } from "../../reporting/figures/scale.js";
import type { ServerView } from "../../reporting/views/activity.js";
import { ROUTES } from "../../reporting/views/api.js";
import { sum } from "../../util/arrays.js";
import { counted } from "../../util/text.js";
import { compact, countAxis, decimal, NOTHING, or, time, whole } from "./format.js";
import { useView } from "./live.js";
import { Badge, Clipped, Heading, Link, Shown, Stat, Stats } from "./parts.js";

type Second = ServerView["history"][number];

const AGO: Axis = {
  name: "Seconds ago",
  show: (value) => whole(Math.abs(value)),
  isWhole: true,
};
const milliseconds = (value: number) => `${decimal(value)} ms`;
const curriculumOf = ({ curriculum }: { curriculum: string | null }) =>
  curriculum === null ? NOTHING : <Link to={ROUTES.curriculum(curriculum)}>{curriculum}</Link>;

export function Server() {
  return (
    <Shown answer={useView<ServerView>(ROUTES.server(), ({ beats }) => beats)}>
      {(view) => (
        <>
          <Heading
            title="Server"
            aside={
              view.problems.length > 0 ? (
                <Badge tone="bad">Not healthy</Badge>
              ) : (
                <Badge tone="good">Healthy</Badge>
              )
            }
          >
            <span>Rigline {view.version}</span>
            <span>up since {time(view.startedAt)}</span>
            <span>{counted(view.workers, "worker")}</span>
            <span>{whole(view.memoryBytes / 2 ** 20)} MiB of memory</span>
          </Heading>
          {view.problems.map((problem) => (
            <p class="lost">{problem}</p>
          ))}
          <Totals {...view} />
          <History {...view} />
          <Streams {...view} />
          <Faults {...view} />
        </>
      )}
    </Shown>
  );
}

function Totals(view: ServerView) {
  const { streams, streamsLeftOut, history, steps, episodes, faults, latency } = view;
  return (
    <Stats>
      <Stat name="Streams" value={whole(streams.length + streamsLeftOut)}>
        {streamsLeftOut > 0 && "Over "}
        {counted(sum(streams.map(({ lanes }) => lanes)), "lane")}
      </Stat>
      <Stat name="Steps a second" value={or(history.at(-1)?.stepsPerSecond, compact)}>
        {counted(steps, "step")} in all
      </Stat>
      <Stat name="Median latency" value={or(latency?.p50, milliseconds)}>
        {latency && `99% within ${milliseconds(latency.p99)}`}
      </Stat>
      <Stat name="Faults" value={whole(faults)}>
        in {counted(episodes, "episode")}
      </Stat>
    </Stats>
  );
}

function History({ history }: ServerView) {
  const now = Date.parse(history.at(-1)?.at ?? "");
  const x = { ...AGO, covers: [-Math.max(10, history.length - 1), 0] };
  const line = (name: string, look: number, of: (second: Second) => number | undefined) => ({
    name,
    look,
    points: history.flatMap((second) => {
      const y = of(second);
      return y === undefined ? [] : [{ x: Math.round((Date.parse(second.at) - now) / 1000), y }];
    }),
  });
  return (
    <div class="cards fill">
      <LineChart
        title="Throughput"
        caption="Over all lanes."
        x={x}
        y={countAxis("Steps a second")}
        lines={[line("Steps", 0, (second) => second.stepsPerSecond)]}
      />
      <LineChart
        title="Latency"
        caption="The time for one step of a batch."
        x={x}
        y={{ name: "Milliseconds", show: decimal }}
        lines={[
          line("Median", 0, ({ latency }) => latency?.p50),
          line("99th percentile", 1, ({ latency }) => latency?.p99),
        ]}
      />
      {history.some(({ faults }) => faults > 0) && (
        <LineChart
          title="Faults"
          x={x}
          y={countAxis("Faults a second")}
          lines={[line("Faults", 0, ({ faults }) => faults)]}
        />
      )}
    </div>
  );
}

function Streams({ streams, streamsLeftOut }: ServerView) {
  return (
    <TableSection
      title="Streams"
      hint={streamsLeftOut > 0 && `It leaves out ${counted(streamsLeftOut, "more stream")}.`}
      whenEmpty="No trainer is connected."
      rows={streams}
      columns={[
        { name: "Environment", cell: ({ environment }) => <code>{environment}</code> },
        { name: "Curriculum", cell: curriculumOf },
        { name: "Lanes", kind: "number", cell: ({ lanes }) => whole(lanes) },
        { name: "Opened", cell: ({ openedAt }) => time(openedAt) },
      ]}
    />
  );
}

function Faults({ recentFaults }: ServerView) {
  return (
    <TableSection
      title="Recent faults"
      hint="Episodes that were cut short by an error, a crash or a timeout."
      whenEmpty="None since the server started."
      rows={recentFaults}
      keyOf={({ environment, curriculum, cause }) =>
        JSON.stringify([environment, curriculum, cause])
      }
      columns={[
        {
          name: "Cause",
          kind: "prose",
          cell: ({ cause }) =>
            cause === null ? (
              <span class="hint">Hidden from your role</span>
            ) : (
              <pre>
                <Clipped text={cause} />
              </pre>
            ),
        },
        { name: "Times", kind: "number", cell: ({ count }) => whole(count) },
        { name: "Environment", cell: ({ environment }) => <code>{environment}</code> },
        { name: "Curriculum", cell: curriculumOf },
        { name: "Latest", cell: ({ at }) => time(at) },
      ]}
    />
  );
}
