import { Section, Table, TableSection } from "../../reporting/figures/layout.js";
import { ROUTES } from "../../reporting/views/api.js";
import type { LessonChange } from "../../reporting/views/lessons.js";
import type { RoundView } from "../../reporting/views/round.js";
import { totalSteps } from "../../rigger/report.js";
import { counted, percent } from "../../util/text.js";
import { Candidates } from "./candidates.js";
import { changesInWords } from "./curriculum-summary.js";
import { compact, costInWords, NOTHING, ORIGINS, or, time, whole } from "./format.js";
import { changeIn, useView } from "./live.js";
import {
  Badge,
  Clipped,
  EpisodeLinks,
  Heading,
  Link,
  RateBar,
  RateStat,
  Shown,
  Stat,
  Stats,
  type Tone,
} from "./parts.js";
import { useRemembered } from "./place.js";
import { Wrappers } from "./wrappers.js";

type Report = NonNullable<RoundView["report"]>;

const CHANGE_TONES: Record<LessonChange["change"], Tone> = {
  added: "stage",
  replaced: "chain",
  removed: "warn",
  kept: "quiet",
};

export function Round({ name, epoch }: { name: string; epoch: number }) {
  const answer = useView<RoundView>(ROUTES.round(name, epoch), changeIn("curricula", name));
  return (
    <Shown answer={answer}>
      {(round) => (
        <>
          <Heading
            title={`How epoch ${epoch} was made`}
            above={<Link to={ROUTES.curriculum(name)}>{name}</Link>}
            aside={
              <>
                {epoch > 1 && <Link to={ROUTES.round(name, epoch - 1)}>← Epoch {epoch - 1}</Link>}
                {epoch < round.lastEpoch && (
                  <Link to={ROUTES.round(name, epoch + 1)}>Epoch {epoch + 1} →</Link>
                )}
              </>
            }
          >
            <span>{ORIGINS[round.origin]}</span>
            <span>{time(round.startedAt)}</span>
            <Link to={ROUTES.episodes({ curriculum: name, epoch })}>This epoch's episodes</Link>
          </Heading>
          <div class="questions">
            <div class="card quiet">
              <p class="answer">{changesInWords(round)}</p>
              <p>
                <Clipped text={round.cause} length={700} />
              </p>
            </div>
          </div>
          {round.report && (
            <>
              <Totals {...round.report} />
              <div class="halves">
                <Evidence {...round.report.evidence} />
                <Diagnosis {...round.report.diagnosis} />
              </div>
              <Candidates candidates={round.report.candidates} band={round.band} />
            </>
          )}
          <Changes {...round} />
        </>
      )}
    </Shown>
  );
}

export function Totals(report: Report) {
  const { evidence, candidates, heldOut, heldOutBefore, steps, tokens, money } = report;
  const count = (fate: string) => candidates.filter((one) => one.fate === fate).length;
  return (
    <Stats>
      <RateStat name="Observed, with no lesson" rate={evidence.observed} />
      <RateStat name="Held-out success" rate={heldOut}>
        {heldOutBefore && `${percent(heldOutBefore.rate)} a round before`}
      </RateStat>
      <Stat name="Candidates" value={whole(candidates.length)}>
        {count("accepted")} accepted, {count("on_trial")} on trial, {count("rejected")} rejected
      </Stat>
      <Stat name="Steps" value={whole(totalSteps(steps))}>
        {compact(steps.observe)} observe, {compact(steps.search)} search, {compact(steps.validate)}{" "}
        validate, {compact(steps.heldOut)} held out
      </Stat>
      <Stat name="Tokens" value={compact(tokens)}>
        {costInWords({ tokens, money })}
      </Stat>
    </Stats>
  );
}

function Evidence({ tasks, faults, trainingEpisodes, freshRate }: Report["evidence"]) {
  const hint = [
    tasks.length > 0 && "The policy on training tasks, with no lesson.",
    trainingEpisodes > 0 && `The round used ${counted(trainingEpisodes, "training episode")}.`,
    freshRate !== null && `Those on fresh tasks won ${percent(freshRate)}.`,
    faults > 0 && `The rollouts had ${counted(faults, "fault")}, each counted as a loss.`,
  ];
  return (
    <TableSection
      title="Evidence"
      hint={hint.filter(Boolean).join(" ")}
      whenEmpty="No results for single tasks are stored for this round."
      rows={tasks}
      columns={[
        { name: "Task", cell: ({ task }) => task },
        { name: "Success", cell: ({ success }) => <RateBar rate={success} /> },
        { name: "Watch", cell: ({ episodes }) => <EpisodeLinks ids={episodes} /> },
      ]}
    />
  );
}

function Diagnosis({ findings, flaws, notes }: Report["diagnosis"]) {
  return (
    <Section title="Diagnosis" hint="What the designer concluded from these episodes.">
      <ul class="card entries">
        {findings.map(({ kind, text }) => (
          <li>
            <Badge tone="stage">{kind.replaceAll("_", " ")}</Badge> <Clipped text={text} />
          </li>
        ))}
        {notes.map((note) => (
          <li>
            <Badge>note</Badge> <Clipped text={note} />
          </li>
        ))}
        {flaws.map(({ task, text, isMeasured, citations }) => (
          <li>
            <Badge tone={isMeasured ? "quiet" : "warn"}>
              {isMeasured ? "measured" : "a model's opinion"}
            </Badge>{" "}
            <b>
              <bdi>{task}</bdi>
            </b>
            : <Clipped text={text} />
            {citations.map(({ episode, step, action }) => (
              <div class="hint">
                Episode {episode}, step {step}:{" "}
                <code>
                  <Clipped text={JSON.stringify(action)} length={80} />
                </code>
              </div>
            ))}
          </li>
        ))}
        {findings.length + flaws.length + notes.length === 0 && (
          <li class="hint">It found nothing.</li>
        )}
      </ul>
    </Section>
  );
}

type Change = RoundView["changes"][number];

function LessonSide({ change, side }: { change: Change; side: "before" | "after" }) {
  const [lesson, other] = [change[side], change[side === "before" ? "after" : "before"]];
  if (!lesson) return <>{NOTHING}</>;
  const level = lesson.kind === "stage" && change.levels[side];
  return (
    <>
      <Wrappers wrappers={lesson.wrappers} against={other?.wrappers} />
      {level && <div class="hint">{level}</div>}
    </>
  );
}

function Changes({ epoch, changes, changesLeftOut }: RoundView) {
  const [shown, show] = useRemembered("changes", ["some", "all"]);
  const share = (lesson: LessonChange["before"]) => or(lesson?.share, percent);
  const most = 100;
  return (
    <Section
      title={epoch > 0 ? `What changed since epoch ${epoch - 1}` : "The first lessons"}
      hint={`A share is the chance that an episode draws the lesson.${changesLeftOut > 0 ? ` It leaves out ${counted(changesLeftOut, "more lesson")}.` : ""}`}
    >
      <Table
        label="What changed"
        rows={shown === "all" ? changes : changes.slice(0, most)}
        columns={[
          {
            name: "Change",
            cell: ({ change, moved }) => (
              <div class="row">
                <Badge tone={CHANGE_TONES[change]}>{change}</Badge>
                {moved && <Badge>{moved}</Badge>}
              </div>
            ),
          },
          { name: "Tasks", cell: ({ before, after }) => (after ?? before)?.tasks },
          {
            name: "Before",
            kind: "prose",
            cell: (row) => <LessonSide change={row} side="before" />,
          },
          { name: "After", kind: "prose", cell: (row) => <LessonSide change={row} side="after" /> },
          {
            name: "Share",
            kind: "number",
            cell: ({ before, after }) => `${share(before)} → ${share(after)}`,
          },
        ]}
      />
      {changes.length > most && shown !== "all" && (
        <button type="button" onClick={() => show("all")}>
          Show all {counted(changes.length, "lesson")}
        </button>
      )}
    </Section>
  );
}
