import type { EpisodeMoment, Side } from "../../reporting/views/episode.js";
import { decimal } from "./format.js";
import { Badge, Clipped, type Tone } from "./parts.js";

/** What a wrapper, or a fault, did to a moment. */
export const MARKS: readonly {
  name: string;
  tone: Tone;
  holds: (moment: EpisodeMoment) => boolean;
}[] = [
  { name: "Stage", tone: "stage", holds: ({ kind }) => kind === "stage" },
  { name: "Blocked", tone: "bad", holds: ({ blocked }) => blocked !== null },
  { name: "Rewritten", tone: "warn", holds: ({ rewritten }) => rewritten.length > 0 },
  { name: "Hand-off", tone: "chain", holds: ({ handOff }) => handOff !== null },
  { name: "Fault", tone: "bad", holds: ({ fault }) => fault !== null },
];

export function nameOf({ kind, step }: EpisodeMoment): string {
  return { reset: "Reset", stage: "Replayed", start: "Start", step: `Step ${step}` }[kind];
}

/** How much of an observation shows at first. */
const LENGTHS = { brief: 36, usual: 280, rewritten: 1000 };

interface Props {
  readonly moment: EpisodeMoment;
  /** A picture says more than the observation's numbers. */
  readonly isBrief: boolean;
  readonly onPick: () => void;
}

export function MomentRow({ moment, isBrief, onPick }: Props) {
  const { agent, environment, blocked, handOff, rewritten, said, fault } = moment;
  const marks = MARKS.filter(({ holds }) => holds(moment));
  const length = rewritten.includes("observation")
    ? LENGTHS.rewritten
    : isBrief
      ? LENGTHS.brief
      : LENGTHS.usual;
  return (
    <div class={`moment ${marks.at(-1)?.tone ?? "unmarked"}`}>
      <div class="when">
        {/* The slider does the same for the keyboard, with one stop in place of hundreds. */}
        <button type="button" class="more" tabIndex={-1} onClick={onPick}>
          {nameOf(moment)}
        </button>
        {marks.map(({ name, tone }) => (
          <span class={`badge ${tone}`}>{name}</span>
        ))}
      </div>
      <div>
        <span class="whose">Agent</span>
        {said !== null && (
          <blockquote>
            <Clipped text={said} />
          </blockquote>
        )}
        {agent ? (
          <SideOf side={agent} rewritten={rewritten} length={length} />
        ) : (
          <p class="hint">Before the agent's turn</p>
        )}
      </div>
      <div>
        <span class="whose">Environment</span>
        {environment && <SideOf side={environment} rewritten={rewritten} length={length} />}
        {blocked !== null && (
          <p>
            <b>Never received.</b> <Clipped text={blocked} />
          </p>
        )}
        {!environment && blocked === null && fault === null && <p class="hint">No step</p>}
        {handOff !== null && (
          <p>
            <b>Hands off to</b> <code>{handOff}</code>
          </p>
        )}
        {fault !== null && (
          <pre>
            <Clipped text={fault} />
          </pre>
        )}
      </div>
    </div>
  );
}

type SideProps = Pick<EpisodeMoment, "rewritten"> & { side: Side; length: number };

function SideOf({ side, rewritten, length }: SideProps) {
  const { action, observation, reward, terminated, truncated } = side;
  const marked = (part: EpisodeMoment["rewritten"][number]) =>
    rewritten.includes(part) ? "rewritten" : "";
  return (
    <>
      {action !== null && (
        <p class="row">
          <code class={`action ${marked("action")}`}>
            <Clipped text={action} />
          </code>
          {reward !== null && (
            <span class={`hint ${marked("reward")}`}>reward {decimal(reward)}</span>
          )}
          {terminated && <Badge>terminated</Badge>}
          {truncated && <Badge>truncated</Badge>}
        </p>
      )}
      <p class={`observation ${marked("observation")}`}>
        <Clipped text={observation} length={length} />
      </p>
    </>
  );
}
