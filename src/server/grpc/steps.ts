import type { TensorColumn } from "../../core/batch.js";
import { bytesOf } from "../../core/dtypes.js";
import { stringifyJson } from "../../core/json.js";
import { type Episode, outcomeOf } from "../../lanes/episode.js";
import { legsAsData } from "../../lanes/traces/recorder.js";
import type { Granted } from "../../lanes/trainer-leases.js";
import type { Steps } from "../../lanes/trainer-steps.js";
import { wellFormed } from "../../util/text.js";
import { encodeBatch, encodeDtype, encodeSeeds } from "../../wire/batch.js";
import { scratchArray } from "../../wire/fast-path/buffers.js";
import { encodeInfoTables, encodeInfoTexts } from "../../wire/fast-path/info-tables.js";
import type * as pb from "../../wire/generated/messages.js";

type RowOf = (lane: number) => number;
type Ending = Pick<Episode, "lane" | "fault" | "result">;

const LOST = { code: "fault", cause: "lost", kind: "outage" } as const;

/** `named` is the request's list of lanes, and `traces` has an id for each ended episode, or none. */
export function encodeSteps(
  steps: Steps,
  named: readonly number[],
  traces: string[],
  asTables: boolean,
): pb.Steps {
  const rows = named.length > 0 && new Map(named.map((lane, row) => [lane, row]));
  const rowOf: RowOf = (lane) => (rows ? (rows.get(lane) ?? 0) : lane);
  const { faults } = steps;
  return {
    observations: encodeBatch(steps.observations),
    rewards: bytesOf(steps.rewards),
    terminated: steps.terminated,
    truncated: steps.truncated,
    ...(asTables ? encodeInfoTables(steps.infos) : { infos: encodeInfoTexts(steps.infos) }),
    actionMasks: steps.actionMasks,
    starts: encodeStarts(steps.started, rowOf),
    ends: encodeEnds(steps, rowOf, traces),
    blocked: encodeNotes(steps.blocked, rowOf),
    invalidRows: steps.invalid.map(rowOf),
    handOffs: encodeNotes(steps.handOffs, rowOf),
    replayedSteps: steps.replayed,
    skippedSteps: steps.skipped,
    faults:
      faults.length === 0
        ? undefined
        : {
            rows: faults.map(({ lane }) => rowOf(lane)),
            causes: faults.map(({ cause }) => wellFormed(cause)),
            streaks: faults.map(({ streak }) => streak),
            atStart: faults.map(({ atStart }) => atStart),
          },
  };
}

export function encodeLease({ sockets, actions, starts }: Granted): pb.Lease {
  const started = starts.flatMap((each, lane) =>
    each.map(({ plan }) => ({ lane, plan, replayed: undefined })),
  );
  const all = starts.flat();
  const counted = all.some(({ replayed }) => replayed > 0) ? all : [];
  return {
    sockets: [...sockets],
    actionDtypes: actions.map((column) => encodeDtype((column as TensorColumn).dtype)),
    starts: encodeStarts(started, (lane) => lane),
    replayedSteps: counted.map(({ replayed }) => replayed),
    skippedSteps: counted.map(({ skipped }) => skipped),
  };
}

function unlessAllEmpty(texts: string[]): string[] {
  return texts.some((text) => text !== "") ? texts.map(wellFormed) : [];
}

function encodeNotes(notes: Steps["blocked"], rowOf: RowOf): pb.Notes | undefined {
  if (notes.length === 0) return undefined;
  return {
    rows: notes.map(([lane]) => rowOf(lane)),
    texts: notes.map(([, text]) => wellFormed(text)),
  };
}

function encodeStarts(started: Steps["started"], rowOf: RowOf): pb.EpisodeStarts | undefined {
  const listed = started.filter(({ plan }) => plan.seed !== undefined || plan.task !== undefined);
  const plans = listed.map(({ plan }) => plan);
  const [first] = plans;
  if (!first) return undefined;
  const inCurriculum = first.epoch !== undefined;
  const isWrapped = inCurriculum || !first.set.isEmpty;
  return {
    rows: listed.map(({ lane }) => rowOf(lane)),
    ...encodeSeeds(plans.map(({ seed }) => seed)),
    epochs: inCurriculum ? plans.map(({ epoch }) => epoch ?? 0) : [],
    wrapperSets: isWrapped ? plans.map(({ set }) => set.hash) : [],
    parameters: first.set.parameters ? plans.map(({ set }) => set.parameters?.text ?? "{}") : [],
    tasks: unlessAllEmpty(plans.map(({ task }) => task ?? "")),
    hookSeeds: plans.some(({ hookSeed }) => hookSeed !== undefined)
      ? plans.map(({ hookSeed }) => Number(hookSeed ?? -1))
      : [],
    stageObservations: listed.flatMap(({ lane, replayed }) =>
      replayed
        ? { row: rowOf(lane), length: replayed.length, observations: encodeBatch(replayed.batch) }
        : [],
    ),
  };
}

function encodeEnds(
  { ended: played, lost, final }: Steps,
  rowOf: RowOf,
  traces: string[],
): pb.EpisodeEnds | undefined {
  const ended: readonly Ending[] =
    lost.length === 0 ? played : [...played, ...lost.map((lane) => ({ lane, fault: LOST }))];
  if (ended.length === 0) return undefined;
  const outcomes = scratchArray(Uint8Array, ended.length);
  const scores = scratchArray(Float64Array, ended.length);
  const envReturns = scratchArray(Float64Array, ended.length);
  for (let row = 0; row < ended.length; row++) {
    const ending = ended[row] as Ending;
    outcomes[row] = outcomeOf(ending);
    scores[row] = ending.result?.verdict?.score ?? 0;
    envReturns[row] = ending.result?.envReturn ?? 0;
  }
  return {
    rows: ended.map(({ lane }) => rowOf(lane)),
    outcomes,
    scores: bytesOf(scores),
    envReturns: bytesOf(envReturns),
    finalObservations: final && encodeBatch(final.observations),
    finalInfos: final && encodeInfoTexts(final.infos),
    legs: unlessAllEmpty(
      ended.map(({ result }) => (result?.legs ? stringifyJson(legsAsData(result.legs)) : "")),
    ),
    traces: traces.length === 0 ? traces : ended.map((_, index) => traces[index] ?? ""),
  };
}
