import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { type FramesView, ROUTES } from "../../reporting/views/api.js";
import type { EpisodeView } from "../../reporting/views/episode.js";
import { OutcomeBadge } from "./episodes.js";
import { decimal, or, SOURCES, time, whole } from "./format.js";
import { useView } from "./live.js";
import { MARKS, MomentRow, nameOf } from "./moment.js";
import { Badge, Heading, Link, Shown, Stat, Stats } from "./parts.js";
import { remember } from "./place.js";
import { Wrappers } from "./wrappers.js";

const PLAY_MS = 250;
/** Browsers limit how often a page may change its URL. */
const REMEMBER_AFTER_MS = 400;

export function Episode({ id, startAt }: { id: string; startAt: number }) {
  return (
    <Shown answer={useView<EpisodeView>(ROUTES.episode(id))}>
      {(episode) => (
        <>
          <Summary {...episode} />
          <Steps episode={episode} startAt={startAt} />
        </>
      )}
    </Shown>
  );
}

function Summary(episode: EpisodeView) {
  const { curriculum, epoch, legs, moments } = episode;
  const staged = moments.filter(({ kind }) => kind === "stage").length;
  return (
    <>
      <Heading title={episode.task} above={<Link to={ROUTES.episodes()}>Episodes</Link>}>
        <code>{episode.environment}</code>
        <span>{SOURCES[episode.source]}</span>
        {curriculum !== null && (
          <span>
            <Link to={ROUTES.curriculum(curriculum)}>{curriculum}</Link>
            {epoch !== null && `, epoch ${epoch}`}
          </span>
        )}
        {episode.task !== `seed ${episode.seed}` && <span>seed {episode.seed}</span>}
        <span>{time(episode.recordedAt)}</span>
      </Heading>
      <Stats>
        <Stat name="Verdict" value={<OutcomeBadge outcome={episode.outcome} />}>
          {episode.score !== null && `Score ${decimal(episode.score)}`}
        </Stat>
        <Stat name="The agent's steps" value={whole(episode.steps)}>
          {staged > 0 && `and ${whole(staged)} replayed by a Stage`}
        </Stat>
        <Stat name="The environment's return" value={or(episode.envReturn, decimal)} />
      </Stats>
      <div class="card stack">
        <Wrappers wrappers={episode.wrappers} />
        {legs.length > 0 && (
          <p class="row">
            {legs.map(({ env, ran, success }, index) => (
              <Badge tone={success === null ? "quiet" : success ? "good" : "bad"}>
                Leg {index + 1}, <bdi>{env}</bdi>:{" "}
                {!ran ? "skipped" : success === null ? "no verdict" : success ? "won" : "lost"}
              </Badge>
            ))}
          </p>
        )}
        {episode.notes.map((note) => (
          <p class="hint">{note}</p>
        ))}
      </div>
    </>
  );
}

function Steps({ episode: { id, moments }, startAt }: { episode: EpisodeView; startAt: number }) {
  const last = moments.length - 1;
  const within = (index: number) => Math.max(0, Math.min(last, Math.trunc(index) || 0));
  const [index, setIndex] = useState(within(startAt));
  const [isPlaying, setPlaying] = useState(false);
  const answer = useView<FramesView>(ROUTES.frames(id));
  const frames = answer?.view?.frames ?? [];
  const hasImages = frames.some((frame) => frame && "image" in frame);
  const list = useRef<HTMLOListElement>(null);
  const moment = moments[index];

  useLayoutEffect(() => {
    const row = list.current?.children[index] as HTMLElement | undefined;
    if (row && list.current) reveal(list.current, row);
    const timer = setTimeout(() => remember("at", String(index)), REMEMBER_AFTER_MS);
    return () => clearTimeout(timer);
  }, [index, hasImages]);
  useEffect(() => {
    if (!isPlaying) return;
    if (index === last) return setPlaying(false);
    const timer = setTimeout(() => setIndex(index + 1), PLAY_MS);
    return () => clearTimeout(timer);
  }, [isPlaying, index]);
  // Rows are made once, so that a step through a long episode draws only two again.
  const rows = useMemo(
    () =>
      moments.map((one, place) => (
        <MomentRow moment={one} isBrief={hasImages} onPick={() => setIndex(place)} />
      )),
    [moments, hasImages],
  );

  function play(): void {
    if (!isPlaying && index === last) setIndex(0);
    setPlaying(!isPlaying);
  }

  if (!moment) return null;
  const frame = frames[moment.frame];
  const note = answer ? (answer.refusal?.message ?? answer.view?.note) : "Drawing the frames…";
  return (
    <section class="section">
      <h2>Step by step</h2>
      <div class="card stack">
        <div class="row player">
          <button type="button" aria-label="Previous" onClick={() => setIndex(within(index - 1))}>
            ←
          </button>
          <button type="button" onClick={play}>
            {isPlaying ? "Pause" : "Play"}
          </button>
          <button type="button" aria-label="Next" onClick={() => setIndex(within(index + 1))}>
            →
          </button>
          <input
            type="range"
            aria-label="Moment"
            aria-valuetext={nameOf(moment)}
            min={0}
            max={last}
            value={index}
            onInput={(event) => setIndex(event.currentTarget.valueAsNumber)}
          />
          <b>{nameOf(moment)}</b>
        </div>
        <div class="row">
          {MARKS.map(({ name, tone, holds }) => {
            const places = moments.flatMap((one, place) => (holds(one) ? [place] : []));
            const next = places.find((place) => place > index) ?? places[0];
            return (
              next !== undefined && (
                <button
                  type="button"
                  class={`badge ${tone}`}
                  title="Go to the next one"
                  onClick={() => setIndex(next)}
                >
                  {name}: {places.length}
                </button>
              )
            );
          })}
          {note && <span class="hint">{note}</span>}
        </div>
      </div>
      <div class={frames.some(Boolean) ? "side-and-main" : undefined}>
        {frames.some(Boolean) && (
          <div class="card frame">
            {!frame && <p class="hint">There is no frame of this moment.</p>}
            {frame &&
              ("image" in frame ? (
                <img src={frame.image} alt={`The environment at: ${nameOf(moment)}`} />
              ) : (
                <pre>{frame.text}</pre>
              ))}
          </div>
        )}
        <div class="card transcript">
          <div class="moment sides" aria-hidden="true">
            <span />
            <span>The agent's view</span>
            <span>The environment's</span>
          </div>
          <ol ref={list} aria-label="Moments">
            {rows.map((row, place) => (
              <li aria-current={place === index ? "step" : undefined}>{row}</li>
            ))}
          </ol>
        </div>
      </div>
    </section>
  );
}

/** Scrolls the list alone: `scrollIntoView` would move the page too. */
function reveal(list: HTMLElement, row: HTMLElement): void {
  const isInSight =
    row.offsetTop >= list.scrollTop &&
    row.offsetTop + row.offsetHeight <= list.scrollTop + list.clientHeight;
  if (!isInSight)
    list.scrollTop = row.offsetTop - Math.max(0, (list.clientHeight - row.offsetHeight) / 3);
}
