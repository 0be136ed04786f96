// The small pieces that every view is built of.
import type { ComponentChildren } from "preact";
import { useMemo, useState } from "preact/hooks";
import { type ApiError, type Rate, ROUTES } from "../../reporting/views/api.js";
import type { Interval } from "../../stats/intervals.js";
import { counted, percent, splitTraceback } from "../../util/text.js";
import { between, NOTHING, sampleOf, whole } from "./format.js";
import { isOffered, type ViewAnswer } from "./live.js";
import { hrefOf, useArrival } from "./place.js";

type Children = { readonly children?: ComponentChildren };

export function Link({ to, children }: Children & { to: string }) {
  return isOffered(to) ? <a href={hrefOf(to)}>{children}</a> : <span>{children}</span>;
}

interface HeadingProps extends Children {
  readonly title: string;
  /** What kind of view it is, or links to those above it. */
  readonly above?: ComponentChildren;
  readonly aside?: ComponentChildren;
}

export function Heading({ title, above, aside, children }: HeadingProps) {
  useArrival(title);
  return (
    <header class="heading">
      <div>
        {above && <p class="above">{above}</p>}
        <h1>{title}</h1>
        {children && <p class="facts">{children}</p>}
      </div>
      {aside && <div class="row">{aside}</div>}
    </header>
  );
}

/** Drawn again only for a new answer, and not at each beat. So `children` may depend on nothing but the route. */
export function Shown<View>({
  answer,
  children,
}: {
  answer: ViewAnswer<View> | undefined;
  children: (view: View) => ComponentChildren;
}) {
  return useMemo(() => {
    if (!answer) return <p class="hint loading">Loading…</p>;
    return answer.refusal ? <Refused {...answer.refusal} /> : children(answer.view);
  }, [answer]);
}

export function Refused({ code, message }: ApiError) {
  return (
    <div class="card empty">
      <Heading title={code === "not_found" ? "Not found" : "Cannot show this"} />
      <p>{message}</p>
      <p>
        <Link to={ROUTES.index()}>Go to the first page</Link>
      </p>
    </div>
  );
}

export type Tone = "good" | "bad" | "warn" | "stage" | "chain" | "quiet";

const SIGNS: Partial<Record<Tone, string>> = { good: "✓", bad: "✕" };

export function Badge({ tone = "quiet", children }: Children & { tone?: Tone }) {
  return (
    <span class={`badge ${tone}`}>
      {SIGNS[tone] && <span aria-hidden="true">{SIGNS[tone]} </span>}
      {children}
    </span>
  );
}

export function Stats({ children }: Children) {
  return <dl class="stats">{children}</dl>;
}

type Named = Children & { readonly name: string };

export function Stat({ name, value, children }: Named & { value: ComponentChildren }) {
  return (
    <div>
      <dt>{name}</dt>
      <dd class="value">{value}</dd>
      {children && <dd class="hint">{children}</dd>}
    </div>
  );
}

export function RateStat({ name, rate, children }: Named & { rate: Rate | null | undefined }) {
  return (
    <Stat name={name} value={rate ? percent(rate.rate) : NOTHING}>
      {rate ? `${between(rate.interval)}, ${sampleOf(rate)}` : "Not measured"}
      {rate && children && <div>{children}</div>}
    </Stat>
  );
}

export function describeRate({ rate, successes, episodes, faults, interval }: Rate): string {
  const faulted = faults ? `, ${counted(faults, "fault")}` : "";
  return `${percent(rate)}: ${whole(successes)} of ${whole(episodes)}${faulted}, 95% interval ${between(interval)}`;
}

/** A rate and its interval on a track from 0 to 100%, over the band if there is one. */
export function RateBar({ rate, band }: { rate: Rate | null; band?: Interval }) {
  if (!rate) return <span class="hint">{NOTHING}</span>;
  const span = ([low, high]: Interval) => ({ x: `${low * 100}%`, width: `${(high - low) * 100}%` });
  return (
    <span class="rate" title={describeRate(rate)}>
      <b>{percent(rate.rate)}</b>
      <svg width="84" height="14" role="img" aria-label={`95% interval ${between(rate.interval)}`}>
        <rect class="track" width="100%" height="14" rx="3" />
        {band && <rect class="in-band" {...span(band)} height="14" />}
        <rect class="interval" {...span(rate.interval)} y="6" height="2" />
        <circle class="interval" cx={`${rate.rate * 100}%`} cy="7" r="3.5" />
      </svg>
      <span class="hint">
        {whole(rate.successes)}/{whole(rate.episodes)}
        {rate.faults ? `, ${counted(rate.faults, "fault")}` : ""}
      </span>
    </span>
  );
}

/** A Python traceback ends with its error, which is kept. */
function clip(text: string, length: number): string {
  const { before, error } = splitTraceback(text);
  const kept = error === undefined ? text : `${before.slice(0, length / 2)}${error}`;
  return `${kept.slice(0, length)}…`;
}

/** Long text, cut short until the reader asks for the rest. */
export function Clipped({ text, length = 240 }: { text: string; length?: number }) {
  const [isWhole, setWhole] = useState(false);
  if (text.length <= length * 1.2) return <bdi>{text}</bdi>;
  return (
    <>
      <bdi>{isWhole ? text : clip(text, length)}</bdi>{" "}
      <button type="button" class="more" aria-expanded={isWhole} onClick={() => setWhole(!isWhole)}>
        {isWhole ? "less" : "more"}
      </button>
    </>
  );
}

export function EpisodeLinks({ ids }: { ids: readonly string[] }) {
  const routes = ids.map(ROUTES.episode).filter(isOffered);
  return (
    <span class="row">
      {routes.map((route, index) => (
        <Link to={route}>{routes.length > 1 ? `Episode ${index + 1}` : "Episode"}</Link>
      ))}
    </span>
  );
}

interface ChoiceProps<Key extends string> {
  readonly label: string;
  readonly options: Readonly<Partial<Record<Key, string>>>;
  readonly chosen: Key;
  readonly onChoose: (key: Key) => void;
}

export function Choice<Key extends string>({ label, options, chosen, onChoose }: ChoiceProps<Key>) {
  return (
    <fieldset class="choice" aria-label={label}>
      {(Object.keys(options) as Key[]).map((key) => (
        <button key={key} type="button" aria-pressed={key === chosen} onClick={() => onChoose(key)}>
          {options[key]}
        </button>
      ))}
    </fieldset>
  );
}
