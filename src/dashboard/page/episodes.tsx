import { Table } from "../../reporting/figures/layout.js";
import { type EpisodeFilter, type EpisodeOutcome, ROUTES } from "../../reporting/views/api.js";
import type { EpisodesView } from "../../reporting/views/reader.js";
import { counted } from "../../util/text.js";
import { decimal, or, SOURCES, time, whole } from "./format.js";
import { anyChange, report, useView } from "./live.js";
import { Badge, Heading, Link, Shown, type Tone } from "./parts.js";
import { hrefOf } from "./place.js";

const OUTCOMES: Record<EpisodeOutcome, string> = {
  success: "Success",
  failure: "Failure",
  fault: "Fault",
  unknown: "No verdict",
};
const TONES: Record<EpisodeOutcome, Tone> = {
  success: "good",
  failure: "bad",
  fault: "warn",
  unknown: "quiet",
};
const NARROWED_BY = {
  curriculum: "Curriculum",
  epoch: "Epoch",
  task: "Task",
  wrapperSet: "Wrapper set",
};

export function OutcomeBadge({ outcome }: { outcome: EpisodeOutcome }) {
  return <Badge tone={TONES[outcome]}>{OUTCOMES[outcome]}</Badge>;
}

export function Episodes({ query }: { query: URLSearchParams }) {
  // The server checks it.
  const filter: EpisodeFilter = Object.fromEntries(query);
  const routeWith = (changes: object) =>
    ROUTES.episodes({ ...filter, before: undefined, ...changes });
  const links = (key: "source" | "outcome", options: Record<string, string>) => (
    <nav class="choice" aria-label={`By ${key}`}>
      {[[undefined, "All"], ...Object.entries(options)].map(([value, name]) => (
        <a href={hrefOf(routeWith({ [key]: value }))} aria-current={filter[key] === value}>
          {name}
        </a>
      ))}
    </nav>
  );
  return (
    <Shown answer={useView<EpisodesView>(ROUTES.episodes(filter), anyChange)}>
      {({ episodes, total, next }) => (
        <div class="stack">
          <Heading title="Episodes">
            <span>
              {counted(total, "episode")}
              {report && " in this report"}, newest first
            </span>
          </Heading>
          <div class="row">
            {links("outcome", OUTCOMES)}
            {links("source", SOURCES)}
            {Object.entries(NARROWED_BY).map(
              ([key, name]) =>
                query.has(key) && (
                  <a
                    class="badge stage"
                    href={hrefOf(routeWith({ [key]: undefined }))}
                    title="Remove this filter"
                  >
                    {name}: <bdi>{query.get(key)}</bdi> ✕
                  </a>
                ),
            )}
          </div>
          {episodes.length > 0 ? (
            <List episodes={episodes} />
          ) : (
            <p class="card">
              No stored episode {query.size > 0 ? "matches" : "yet"}. Rigline keeps samples of a
              curriculum's episodes, and every episode of an environment that was made with{" "}
              <code>record=True</code>.
            </p>
          )}
          <p class="row">
            {query.has("before") && <Link to={routeWith({})}>← Newest</Link>}
            {next !== null && <Link to={routeWith({ before: next })}>Older →</Link>}
          </p>
        </div>
      )}
    </Shown>
  );
}

function List({ episodes }: Pick<EpisodesView, "episodes">) {
  return (
    <Table
      label="Episodes"
      rows={episodes}
      keyOf={({ id }) => id}
      columns={[
        { name: "Task", cell: ({ id, task }) => <Link to={ROUTES.episode(id)}>{task}</Link> },
        { name: "Outcome", cell: ({ outcome }) => <OutcomeBadge outcome={outcome} /> },
        { name: "Steps", kind: "number", cell: ({ steps }) => whole(steps) },
        { name: "Return", kind: "number", cell: ({ envReturn }) => or(envReturn, decimal) },
        { name: "Source", cell: ({ source }) => SOURCES[source] },
        {
          name: "Played on",
          cell: ({ curriculum, environment }) => curriculum ?? <code>{environment}</code>,
        },
        { name: "Epoch", kind: "number", cell: ({ epoch }) => or(epoch, whole) },

        { name: "Ended", cell: ({ recordedAt }) => time(recordedAt) },
      ]}
    />
  );
}
