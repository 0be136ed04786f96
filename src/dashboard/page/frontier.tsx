// How the lessons have moved towards the plain task, and what the steps were spent on.
import { Section, TableSection } from "../../reporting/figures/layout.js";
import { Plot } from "../../reporting/figures/plot.js";
import { type Axis, type Scale, tightScale } from "../../reporting/figures/scale.js";
import { ROUTES } from "../../reporting/views/api.js";
import type { FrontierView, Spot, Track } from "../../reporting/views/frontier.js";
import type { LevelFamily } from "../../reporting/views/levels.js";
import { groupBy, sum } from "../../util/arrays.js";
import { counted, percent, shorten } from "../../util/text.js";
import { decimal, EPOCH, whole } from "./format.js";
import { changeIn, useView } from "./live.js";
import { Shown } from "./parts.js";
import { go, useRemembered } from "./place.js";
import { Shades, shadeOf } from "./task-map.js";

const TRACKS_SHOWN = 3;
const [MIN_RADIUS, MAX_RADIUS] = [2, 9];
const MAX_TICK_LENGTH = 8;
/** In per cent of the axis. */
const MIN_TICK_GAP = 10;

const NOUNS: Record<LevelFamily, string> = {
  start: "win",
  parameters: "parameter",
  prefix: "solution",
};

const PURPOSES: Record<keyof FrontierView["steps"], string> = {
  plain: "Training, plain task",
  lessons: "Training, lessons",
  replayed: "Training, replays",
  observe: "Rigger, observing",
  search: "Rigger, search",
  validate: "Rigger, validating",
  heldOut: "Rigger, held out",
  failed: "Rigger, failed rounds",
};

export function Frontier({ name }: { name: string }) {
  const answer = useView<FrontierView>(ROUTES.frontier(name), changeIn("curricula", name));
  if (!answer?.view) return null;
  return (
    <Shown answer={answer}>
      {(view) => (
        <>
          {view.tracks.length > 0 && <Tracks curriculum={name} {...view} />}
          <Steps {...view} />
        </>
      )}
    </Shown>
  );
}

type TracksProps = FrontierView & { curriculum: string };

function Tracks(view: TracksProps) {
  const spacing = view.stride > 1 ? ` One epoch in ${view.stride} is shown.` : "";
  return (
    <Section
      title="The frontier"
      hint={`Each circle is the lessons at one level, and higher is harder. Its size is their share of the episodes, and its colour is the success that was known when the epoch began. The line follows the median level. A chart of a parameter, or of all tasks, has the plain task at the top.${spacing}`}
    >
      <Shades hasUnmeasured />
      {[...groupBy(view.tracks, ({ family }) => family)].map(([family, tracks]) => (
        <Family key={family} {...view} family={family} tracks={tracks} />
      ))}
    </Section>
  );
}

function Family({ family, tracks, tasksLeftOut, ...view }: TracksProps & { family: LevelFamily }) {
  const [shown, show] = useRemembered(`${NOUNS[family]}s`, ["some", "all"]);
  const isWhole = shown === "all";
  const named = tracks.filter(({ name }) => name !== null);
  // The charts of single tasks share one axis, which ends where their lessons do.
  const spanOf = (track: Track) =>
    (track.name === null ? [track] : named).flatMap(({ epochs }) =>
      epochs.map(({ epoch }) => epoch),
    );
  return (
    <>
      <div class="cards fill">
        {tracks.slice(0, isWhole ? undefined : TRACKS_SHOWN).map((track) => (
          <TrackChart key={track.name} track={track} span={spanOf(track)} {...view} />
        ))}
      </div>
      {tracks.length > TRACKS_SHOWN && (
        <p class="row">
          <button
            type="button"
            aria-expanded={isWhole}
            onClick={() => show(isWhole ? "some" : "all")}
          >
            {isWhole ? "Show fewer" : `Show ${counted(named.length, NOUNS[family])}`}
          </button>
          {tasksLeftOut[family] > 0 && (
            <span class="hint">
              {whole(tasksLeftOut[family])} more, with less weight, have no chart of their own.
            </span>
          )}
        </p>
      )}
    </>
  );
}

function wordsOf({ family, name, labels, target }: Track) {
  if (family === "parameters") {
    const show = (value: number) => labels?.[value] ?? decimal(value);
    const say = (value: number) => `${name}=${show(value)}`;
    return { title: `Parameter ${name}`, axis: "Value", show, say };
  }
  if (family === "prefix") {
    const title = name === null ? "All solutions" : `Solution of task ${name}`;
    const say = (value: number) => `${percent(value)} given`;
    return { title, axis: "Share of the solution given", show: percent, say };
  }
  if (name === null) {
    const say = (value: number) => `${percent(value)} left`;
    return { title: "All wins", axis: "Share of the win left to play", show: percent, say };
  }
  const say = (value: number) => `${value} of ${counted(target, "action")} left`;
  return { title: `Win on ${name}`, axis: "Actions left to play", show: whole, say };
}

function medianOf(spots: readonly Spot[]): number {
  let rest = sum(spots.map(([, weight]) => weight)) / 2;
  for (const [value, weight] of spots.toSorted(([a], [b]) => a - b)) {
    rest -= weight;
    if (rest <= 0) return value;
  }
  return 0;
}

function outcomesOf(spots: readonly Spot[]): string {
  const total = (place: 1 | 2 | 3 | 4) => sum(spots.map((spot) => spot[place]));
  const faults = total(4) > 0 ? `, ${counted(total(4), "fault")}` : "";
  const won = total(3) > 0 ? `won ${whole(total(2))} of ${whole(total(3))}` : "not measured";
  return `${percent(Math.min(1, total(1)))} of episodes, ${won}${faults}`;
}

/** The easiest level and the target have ticks of their own. */
function scaleWithEnds(axis: Axis, values: readonly number[]): Scale {
  const { place, ticks } = tightScale(axis, values);
  const ends = (axis.covers ?? []).map((value) => ({ value, label: axis.show(value) }));
  const isClear = (value: number) =>
    ends.every((end) => Math.abs(place(end.value) - place(value)) >= MIN_TICK_GAP);
  return { place, ticks: [...ends, ...ticks.filter(({ value }) => isClear(value))] };
}

type ChartProps = Pick<TracksProps, "curriculum" | "lastEpoch" | "stride"> & {
  track: Track;
  span: readonly number[];
};

function TrackChart({ track, span, curriculum, lastEpoch, stride }: ChartProps) {
  const { title, axis, show, say } = wordsOf(track);
  const epochs = track.epochs.filter(({ spots }) => spots.length > 0);
  const spots = epochs.flatMap(({ epoch, spots }) => spots.map((spot) => ({ epoch, spot })));
  // Where the target is the lower number, the axis runs downwards.
  const sign = track.target < track.easy ? -1 : 1;
  const ends = [track.easy, track.target];
  const y: Axis = {
    name: axis,
    show: (place) => shorten(show(sign * place + 0), MAX_TICK_LENGTH),
    covers: ends.map((end) => sign * end),
    isWhole: show !== percent && spots.every(({ spot: [value] }) => Number.isInteger(value)),
  };
  const scales = {
    x: tightScale({ ...EPOCH, covers: span }, [], 0.6 * stride),
    y: scaleWithEnds(
      y,
      spots.map(({ spot: [value] }) => sign * value),
    ),
  };
  const top = (value: number) => 100 - scales.y.place(sign * value);
  const heaviest = Math.max(...spots.map(({ spot: [, weight] }) => weight));
  const texts = new Map(
    epochs.map(({ epoch, spots }) => [
      epoch,
      `${say(medianOf(spots))}. All levels: ${outcomesOf(spots)}`,
    ]),
  );
  const last = epochs.at(-1)?.epoch ?? 0;
  return (
    <div class="track-chart">
      <Plot
        title={title}
        caption={`${last < lastEpoch ? "Last in epoch" : "Epoch"} ${last}, median: ${texts.get(last)}.`}
        x={EPOCH}
        y={y}
        scales={scales}
        readings={[{ name: "Median", look: 6, texts }]}
        onPick={(epoch) => go(ROUTES.round(curriculum, epoch))}
      >
        <svg class="series-6" viewBox="0 0 100 100" preserveAspectRatio="none" aria-hidden="true">
          <polyline
            class="line"
            points={epochs
              .map(({ epoch, spots }) => `${scales.x.place(epoch)},${top(medianOf(spots))}`)
              .join(" ")}
          />
        </svg>
        {spots.map(({ epoch, spot }) => {
          const [value, weight, successes, episodes] = spot;
          return (
            <circle
              class={episodes > 0 ? `spot ${shadeOf(successes / episodes)}` : "spot"}
              cx={`${scales.x.place(epoch)}%`}
              cy={`${top(value)}%`}
              r={Math.max(MIN_RADIUS, MAX_RADIUS * Math.sqrt(weight / heaviest))}
            >
              <title>{`${say(value)}: ${outcomesOf([spot])}`}</title>
            </circle>
          );
        })}
      </Plot>
    </div>
  );
}

function Steps({ steps }: FrontierView) {
  const total = sum(Object.values(steps));
  const rows = Object.entries(PURPOSES).flatMap(([key, what]) => {
    const count = steps[key as keyof typeof steps];
    return count > 0 ? [{ what, count }] : [];
  });
  if (total === 0) return null;
  return (
    <TableSection
      title="Where the steps went"
      hint="Simulated steps of training and of rounds, over the whole run."
      rows={rows}
      columns={[
        { name: "Spent on", cell: ({ what }) => what },
        { name: "Steps", kind: "number", cell: ({ count }) => whole(count) },
        {
          name: "Share",
          cell: ({ count }) => (
            <span class="rate">
              <b>{percent(count / total)}</b>
              <svg class="share" height="14" aria-hidden="true">
                <rect class="track" width="100%" height="14" rx="3" />
                <rect class="interval" width={`${(100 * count) / total}%`} height="14" rx="3" />
              </svg>
            </span>
          ),
        },
      ]}
    />
  );
}
