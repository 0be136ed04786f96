// Finds out whether a module's copies change each other's episodes, by playing a few steps alone and
// then beside a neighbour. That happens in a process that can write no file and open no connection.

import { isDeepStrictEqual } from "node:util";
import { within } from "../../core/deadlines.js";
import type { Environment } from "../../core/environment.js";
import { Random } from "../../core/random.js";
import { fingerprintOf } from "../../core/row-hash.js";
import { sampleAction } from "../../core/sample.js";
import { hasEnded, Probe, type StepRecord } from "../check/probe.js";

const LANES = { alone: 0, again: 1, crowded: 2, neighbour: 3 };
export const PROBE_LANES = Object.keys(LANES).length;
const MAX_MOVES = 40;
/** A slow module makes as many moves as fit in this time, and at least these few. */
const PLAY_MS = 300;
const MIN_MOVES = 4;
const MAX_PROBE_MS = 10_000;

/** A process cannot load TypeScript. This path leads to the build from both src/ and dist/. */
const GUARD = new URL("../../../dist/envs/js/probe-guard.js", import.meta.url);

/** Node's options for the probe's process. */
export const PROBE_OPTIONS = [
  process.allowedNodeEnvironmentFlags.has("--permission")
    ? "--permission"
    : "--experimental-permission",
  "--allow-fs-read=*",
  "--no-warnings",
  `--import=${GUARD}`,
];

/** False also where the probe shows nothing: the environment faults, hangs, or ignores its seed. */
export async function sharesState(environment: Environment): Promise<boolean> {
  const found = await within(
    MAX_PROBE_MS,
    compare(environment).catch(() => false),
  );
  // A comparison that is still running would otherwise start another process.
  environment.abandon?.();
  await environment.close();
  return found ?? false;
}

async function compare(environment: Environment): Promise<boolean> {
  let moves = MAX_MOVES;
  const play = async (lane: number, between?: () => Promise<unknown>) => {
    const move = player(environment, lane, 0n);
    const moments: ProbeStep[] = [];
    const until = lane === LANES.alone ? performance.now() + PLAY_MS : Infinity;
    while (moments.length < moves) {
      moments.push(await move());
      await between?.();
      if (performance.now() > until) moves = Math.max(MIN_MOVES, moments.length);
    }
    return moments;
  };
  const alone = await play(LANES.alone);
  const again = await play(LANES.again);
  const crowded = await play(LANES.crowded, player(environment, LANES.neighbour, 1n));
  // Infos may hold a clock's readings, so they count only if they repeat too.
  const parts: ((each: ProbeStep) => unknown)[] = [(each) => each, (each) => each.outcome];
  return parts.some(
    (part) =>
      isDeepStrictEqual(alone.map(part), again.map(part)) &&
      !isDeepStrictEqual(alone.map(part), crowded.map(part)),
  );
}

interface ProbeStep {
  readonly outcome: readonly unknown[];
  readonly info: unknown;
}

/** Each call resets the lane or takes a random action, in an order that the seed fixes. */
function player(environment: Environment, lane: number, seed: bigint): () => Promise<ProbeStep> {
  const { name, actionSpace, tasks } = environment.description;
  const probe = new Probe(environment, { id: name }, PROBE_LANES);
  const random = new Random(seed);
  let last: StepRecord | undefined;
  return async () => {
    if (!last || hasEnded(last)) {
      const episodeSeed = random.seed();
      last = await probe.reset(lane, { seed: episodeSeed, id: tasks?.forSeed(episodeSeed) });
    } else last = await probe.step(lane, sampleAction(actionSpace, last.validActions, random));
    const verdict = hasEnded(last) ? await probe.verified(lane) : undefined;
    const seen = fingerprintOf(last.observation, 0);
    return { outcome: [seen, last.reward, hasEnded(last), verdict?.score], info: last.info };
  };
}
