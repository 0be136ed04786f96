// Starts episodes after an innermost Stage: from the snapshot of its longest known prefix, with a
// replay of the rest. Whatever goes wrong with a snapshot, the Stage is replayed in full instead.
import type { Start } from "../../core/environment.js";
import type { Json } from "../../core/json.js";
import { Random } from "../../core/random.js";
import { at, pick, range } from "../../util/arrays.js";
import type { Bare, BareRecorder } from "../bare.js";
import type { StageObservations } from "../stage-observations.js";
import { ActionSequence, type CachedSnapshot, type SnapshotCache } from "./cache.js";
import { type ReplayAttempt, type ReplayOutcome, resetAndReplay } from "./replay.js";

/** A long replay leaves snapshots on its way, for other prefixes of the same actions. */
const MIN_SPACING = 16;
const MAX_SNAPSHOTS_ON_THE_WAY = 8;

interface Pending {
  readonly lane: number;
  readonly route: ActionSequence;
  /** A start that comes only once is not worth a snapshot. */
  readonly isRepeat: boolean;
}

interface Planned extends Pending, ReplayAttempt {
  readonly from: CachedSnapshot | undefined;
}

/** What a Stage's snapshots and observations are cached under, which includes the lane's changes through members. */
export function routeOn(bare: Bare, lane: number, start: Start, actions: readonly Json[]) {
  return new ActionSequence(start, actions, bare.environment.members?.changesOf(lane)?.key);
}

/** Whether a Stage may start from a snapshot. */
export function mayRestore({ environment, replaysInReset }: Bare, cache: SnapshotCache): boolean {
  const canSave = replaysInReset || environment.snapshot !== undefined;
  return canSave && !environment.description.whyNoReplay && cache.problem === undefined;
}

/**
 * `replays` are the actions of each lane's innermost Stage, which are played or skipped within the
 * reset where the environment can. A check of snapshots may simulate `spareSteps` beyond those.
 * With `observations`, a lane either gets them from the cache or leaves all its actions to the Stage.
 */
export async function resetLanes(
  bare: Bare,
  cache: SnapshotCache,
  lanes: readonly number[],
  starts: readonly Start[],
  replays: readonly (readonly Json[])[],
  spareSteps: number,
  observations?: StageObservations,
): Promise<void> {
  const { recorder, skipped } = bare.shared;
  const usesSnapshots = mayRestore(bare, cache);
  // A recorded lane's Stage plays its actions one by one, so that each is seen.
  const isRecorded = (actions: readonly Json[], row: number) =>
    recorder?.isRecording(at(lanes, row)) &&
    !(recorder.takesSamples && usesSnapshots && actions.length > 1);
  const routeOf = (row: number) => routeOn(bare, at(lanes, row), at(starts, row), at(replays, row));
  const isCached = (actions: readonly Json[], row: number) =>
    usesSnapshots && actions.length > 1 && cache.observationsOf(routeOf(row));
  const isSeen = (actions: readonly Json[], row: number) =>
    isRecorded(actions, row) || (observations && !isCached(actions, row));
  const unseen =
    recorder || observations
      ? replays.map((each, row) => (isSeen(each, row) ? [] : each))
      : replays;
  if (usesSnapshots && unseen.some(({ length }) => length > 1)) {
    await startFromSnapshots(bare, cache, lanes, starts, unseen, spareSteps);
    if (observations) await recallOrRestart(bare, observations, lanes, routeOf);
    for (const lane of lanes) skipped[lane] = at(skipped, lane) + at(bare.skippedInReset, lane);
  } else {
    const attempts = unseen.map((actions) => ({ actions }));
    await resetAndReplay(bare, lanes, starts, attempts);
  }
  if (!recorder) return;
  for (const [row, lane] of lanes.entries()) {
    if (bare.frame.faults[lane] || !recorder.isRecording(lane)) continue;
    recordStart(bare, recorder, lane, at(unseen, row).slice(0, bare.replayedInReset[lane]));
  }
}

/** A lane that has passed steps whose observations are not known starts again, for its Stage to play them. */
async function recallOrRestart(
  bare: Bare,
  observations: StageObservations,
  lanes: readonly number[],
  routeOf: (row: number) => ActionSequence,
): Promise<void> {
  const rows = range(lanes.length).filter((row) => {
    const [lane, route] = [at(lanes, row), routeOf(row)];
    const played = at(bare.replayedInReset, lane);
    if (played === 0 || bare.frame.faults[lane]) return false;
    return played < route.actions.length || !observations.recall(lane, route);
  });
  if (rows.length === 0) return;
  const starts = rows.map((row) => routeOf(row).start);
  await resetAndReplay(
    bare,
    pick(lanes, rows),
    starts,
    rows.map(() => ({ actions: [] })),
  );
}

/** Of the actions that were played or skipped within the reset, only the last one's result is known. */
function recordStart(bare: Bare, recorder: BareRecorder, lane: number, actions: readonly Json[]) {
  if (actions.length === 0) return bare.record(recorder, lane, undefined, false);
  const unknown = { observation: null, reward: NaN, terminated: false, truncated: false };
  const step = { env: bare.ref.id, ...unknown, info: "" };
  recorder.noteBare(lane, { ...step, staged: false });
  for (const action of actions.slice(0, -1))
    recorder.noteBare(lane, { ...step, action, staged: true });
  bare.record(recorder, lane, actions.at(-1), true, NaN);
}

export function mayRepeat({ actions, start }: ActionSequence): boolean {
  return actions.length > 1 && start.seed !== undefined;
}

async function startFromSnapshots(
  bare: Bare,
  cache: SnapshotCache,
  lanes: readonly number[],
  starts: readonly Start[],
  replays: readonly (readonly Json[])[],
  spareSteps: number,
): Promise<void> {
  let pending = lanes.map((lane, row): Pending => {
    const route = routeOn(bare, lane, at(starts, row), at(replays, row));
    return { lane, route, isRepeat: mayRepeat(route) && cache.visit(route) };
  });
  let spare = spareSteps;
  while (pending.length > 0) {
    if (cache.isCheckDue) spare -= await checkOne(bare, cache, pending, spare);
    const [now, later] = plan(cache, pending);
    await playAll(bare, cache, now);
    for (const { from } of now) spare += from ? from.length - 1 : 0;
    pending = later;
  }
}

/** Checks the first snapshot that these lanes would restore, and returns the steps that it took. */
async function checkOne(
  bare: Bare,
  cache: SnapshotCache,
  pending: readonly Pending[],
  spare: number,
): Promise<number> {
  for (const { lane, route, isRepeat } of pending) {
    const snapshot = isRepeat && cache.longest(route);
    if (!snapshot || costOfCheck(cache, snapshot) > spare) continue;
    await checkSnapshot(bare, cache, lane, route, snapshot);
    return costOfCheck(cache, snapshot);
  }
  return 0;
}

/** A lane that would take the same snapshot as an earlier one waits for that. */
function plan(cache: SnapshotCache, pending: readonly Pending[]): [Planned[], Pending[]] {
  const now: Planned[] = [];
  const later: Pending[] = [];
  const claimed = new Set<number>();
  for (const each of pending) {
    const { route } = each;
    const { actions } = route;
    const mayUse = each.isRepeat && cache.problem === undefined;
    const known = mayUse ? cache.longest(route) : undefined;
    const lengths = mayUse ? lengthsToSave(known?.length ?? 1, actions.length, cache.minGain) : [];
    const keys = lengths.map((length) => route.keyOf(length));
    if (keys.some((key) => claimed.has(key))) {
      later.push(each);
      continue;
    }
    for (const key of keys) claimed.add(key);
    const from = cache.lasting && known;
    const snapshotAt = from || lengths.length > 0 ? lengths.map((length) => length - 1) : undefined;
    now.push({ ...each, actions, from, snapshotAt });
  }
  return [now, later];
}

export function lengthsToSave(known: number, whole: number, minGain: number): number[] {
  let spacing = MIN_SPACING;
  while (spacing < minGain || spacing * MAX_SNAPSHOTS_ON_THE_WAY < whole - known) spacing *= 2;
  const lengths: number[] = [];
  const first = Math.ceil((known + Math.max(minGain, spacing / 2)) / spacing) * spacing;
  for (let length = first; length < whole; length += spacing) lengths.push(length);
  if (whole - (lengths.at(-1) ?? known) >= minGain) lengths.push(whole);
  return lengths;
}

async function playAll(bare: Bare, cache: SnapshotCache, planned: readonly Planned[]) {
  const play = (some: readonly Planned[]) => {
    const [lanes, starts] = [some.map(({ lane }) => lane), some.map(({ route }) => route.start)];
    return resetAndReplay(bare, lanes, starts, some, cache.lasting);
  };
  const played = await play(planned);
  const failed = planned.flatMap((each, row) => {
    const problem = each.snapshotAt && storeSnapshots(bare, cache, each, at(played, row));
    return problem ? { ...each, from: undefined, snapshotAt: [], problem } : [];
  });
  if (failed.length === 0) return;
  const isExcused = cache.toleratesCrash(failed.map(({ lane }) => bare.frame.faults[lane]));
  await play(failed);
  if (isExcused) return;
  // A fault that a plain replay has too is the environment's own.
  for (const { lane, problem } of failed) if (!bare.frame.faults[lane]) cache.disable(problem);
}

/** Keeps the snapshots that a start took, or else says why it must be played again. */
function storeSnapshots(bare: Bare, cache: SnapshotCache, planned: Planned, played: ReplayOutcome) {
  const { lane, route, from, snapshotAt = [] } = planned;
  const { digests, saved, whyNoSnapshot } = played;
  cache.areOwn ||= played.areOwn === true;
  const fault = bare.frame.faults[lane];
  if (fault) return fault.cause;
  const opening = at(digests, 0);
  if (from && (opening !== from.opening || digests[1] !== from.arrival))
    return "After a restore, an action gave another result than in its replay.";
  if (from) cache.noteRestore();
  if (whyNoSnapshot) cache.disable(whyNoSnapshot);
  const skipped = from ? from.length - 1 : 0;
  for (const [index, each] of saved.entries()) {
    const length = at(snapshotAt, index) + 1;
    cache.add(route, { ...each, length, opening, arrival: at(digests, length - skipped) });
  }
  return undefined;
}

// Compares a restore with a replay, some way beyond the restored step.

const STEPS_BEYOND = 32;

const DOES_NOT_REPLAY = "The same seed and actions did not give the same episode again.";

/** The most steps that `checkSnapshot` simulates. */
function costOfCheck(cache: SnapshotCache, { length }: CachedSnapshot): number {
  return maxCostOfCheck(length, cache.lasting ? 1 : 2);
}

/** The same for any snapshot of a Stage of this length. */
export function maxCostOfCheck(length: number, replays = 2): number {
  return replays * (length + STEPS_BEYOND) + 1 + STEPS_BEYOND;
}

/** Tells the cache what it finds. It leaves the lane in need of a reset. */
async function checkSnapshot(
  bare: Bare,
  cache: SnapshotCache,
  lane: number,
  route: ActionSequence,
  snapshot: CachedSnapshot,
): Promise<void> {
  const { length } = snapshot;
  const actions = [...route.actions.slice(0, length), ...(cache.mayPlayOn ? beyond(route) : [])];
  const play = async (lasting: readonly string[], from?: CachedSnapshot) => {
    const randomActions = actions.length - length;
    const attempt = { actions, from, snapshotAt: [], isCheck: true, randomActions };
    return at(await resetAndReplay(bare, [lane], [route.start], [attempt], lasting), 0);
  };
  const replays: ReplayOutcome[] = [];
  for (const _ of range(cache.lasting ? 1 : 2)) {
    replays.push(await play([]));
    const fault = bare.frame.faults[lane];
    if (!fault) continue;
    if (cache.toleratesCrash([fault])) return;
    // An environment may raise at an action that makes no sense where it comes.
    if (!cache.mayPlayOn) return cache.disable(`A replay failed. ${fault.cause}`);
    cache.mayPlayOn = false;
    return;
  }
  const [first, second = first] = replays as [ReplayOutcome, ReplayOutcome?];
  const expected = first.digests;
  const doesReplay =
    expected[0] === snapshot.opening &&
    expected[length] === snapshot.arrival &&
    expected.join() === second.digests.join() &&
    first.generators === second.generators;
  if (!doesReplay) return cache.disable(DOES_NOT_REPLAY);

  const lasting = cache.lasting ?? lastingMembers(first, second);
  const { digests } = await play(lasting, snapshot);
  const fault = bare.frame.faults[lane];
  if (cache.toleratesCrash([fault])) return;
  if (fault) cache.disable(`A restore failed. ${fault.cause}`);
  else if (digests.slice(1).join() !== expected.slice(length).join())
    cache.disable("After a restore, the same actions gave other results than in a replay.");
  else cache.notePassedCheck(lasting);
}

/** The route's own actions, which are known to be in the space, in another order. */
function beyond({ actions }: ActionSequence): Json[] {
  const random = new Random(0n, actions.length);
  return range(STEPS_BEYOND).map(() => random.pick(actions));
}

/** What two equal episodes leave different, such as a count of all steps, is no part of an episode. */
function lastingMembers(first: ReplayOutcome, second: ReplayOutcome): string[] {
  return Object.entries(first.counters ?? {}).flatMap(([name, before]) => {
    const after = second.counters?.[name];
    return after?.every((value, index) => value !== before[index]) ? name : [];
  });
}
