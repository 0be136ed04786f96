import { createHash } from "node:crypto";
import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { type DeadlineOptions, within } from "../../core/deadlines.js";
import type { Environment, EnvironmentRef } from "../../core/environment.js";
import { invalid, messageOf } from "../../core/errors.js";
import { FaultError } from "../../core/frame.js";
import { Random } from "../../core/random.js";
import { fingerprintOf } from "../../core/row-hash.js";
import { sampleAction } from "../../core/sample.js";
import { loadOnce, lruCache } from "../../util/cache.js";
import { hasEnded, Probe, type StepRecord } from "../check/probe.js";
import { moduleFiles } from "../fingerprint/javascript.js";
import { MAX_UNDECLARED_PROCESSES, type ProcessPool } from "../processes/process-pool.js";
import { type VariableOptions, variablesWithoutKeys } from "../processes/variables.js";
import { JavaScriptEnvironment, type Workers } from "./environment.js";
import { isFile } from "./import.js";
import type { Module } from "./messages.js";
import { JavaScriptWorker } from "./worker.js";

/** An idle worker that takes longer to answer is stuck in one of its module's timers. */
const PING_MS = 1000;
/** How long the timers and connections that a closed environment left behind have to end. */
const SETTLE_MS = 1000;

const SHARES_STATE =
  "Its copies share state within a process, so each lane gets a process of its own. " +
  "Keep all state in the class's fields, or set ownProcess = true to confirm that it needs one.";

/** What the probe found, by the module's code and arguments. */
const sharing = lruCache<Promise<boolean>>(1024);

interface JavaScriptOptions extends DeadlineOptions, VariableOptions {
  /** Gets a warning for each process that is lost. */
  readonly log?: { warn(message: string): void } | undefined;
}

/** `js:FILE`: a module whose default export is a one-copy environment's class, or its factory. */
export async function openJavaScript(
  pool: ProcessPool<JavaScriptWorker>,
  options: JavaScriptOptions,
  { id, kwargs = "", stepTimeout }: EnvironmentRef,
  laneCount: number,
  renderMode: string | undefined,
): Promise<Environment> {
  const path = resolve(id.slice("js:".length));
  const family = familyOf(path);
  const deadlines = { stepTimeout: options.stepTimeout, startTimeout: options.startTimeout };
  const module: Module = { id, path, kwargs, laneCount, renderMode, stepTimeout, deadlines };

  async function takeWorker(): Promise<JavaScriptWorker> {
    const idle = pool.takeIdle(family);
    const pinged = idle?.ask("ping").catch(() => false);
    if (idle && pinged && (await within(PING_MS, pinged))) return idle;
    void idle?.stop();
    return pool.start(() => new JavaScriptWorker(variablesWithoutKeys(options)));
  }

  async function giveBackOnceFit(worker: JavaScriptWorker): Promise<void> {
    await sleep(SETTLE_MS, undefined, { ref: false });
    const answer = worker.ask("isFit").catch(() => false);
    await ((await within(PING_MS, answer)) ? pool.giveBack(family, worker) : worker.stop());
  }

  const workers: Workers = {
    async open(count) {
      const worker = await takeWorker();
      try {
        return { worker, declared: await worker.open({ ...module, laneCount: count }) };
      } catch (error) {
        void worker.stop();
        if (error !== worker.failure) throw error;
        throw new FaultError("crash", `Cannot load ${id}: ${messageOf(error)}`);
      }
    },
    async close(worker) {
      if (!worker.isUsable || worker.isBusy) return worker.stop();
      worker.trackDescendants();
      const isFit = await worker.ask("close").catch(({ message }) => workers.warn(message));
      if (isFit) await pool.giveBack(family, worker);
      else void giveBackOnceFit(worker);
    },
    warn: (problem) => options.log?.warn(`${id}: ${problem}`),
  };
  async function probe(): Promise<boolean> {
    const worker = pool.start(
      () => new JavaScriptWorker(variablesWithoutKeys(options), PROBE_OPTIONS),
    );
    try {
      const declared = await worker.open({ ...module, laneCount: PROBE_LANES });
      return await sharesState(
        new JavaScriptEnvironment(workers, { worker, declared }, PROBE_LANES),
      );
    } catch {
      // A module that needs the network to load cannot be probed.
      return false;
    } finally {
      void worker.stop();
    }
  }

  const { worker, declared } = await workers.open(laneCount);
  const mayShare = laneCount > 1 && declared.ownProcess === undefined;
  if (!mayShare || !(await loadOnce(sharing, `${family} ${kwargs}`, probe)))
    return new JavaScriptEnvironment(workers, { worker, declared }, laneCount);
  if (laneCount > MAX_UNDECLARED_PROCESSES) {
    await workers.close(worker);
    const problem = `${id} cannot have more than ${MAX_UNDECLARED_PROCESSES} lanes.`;
    throw invalid(`${problem} ${SHARES_STATE}`);
  }
  const warnings = [SHARES_STATE, ...(declared.description.warnings ?? [])];
  const apart = {
    ...declared,
    ownProcess: true,
    description: { ...declared.description, warnings },
  };
  return new JavaScriptEnvironment(workers, { worker, declared: apart }, laneCount);
}

/** It changes with the module's code, so that no process with older code serves a new stream. */
function familyOf(path: string): string {
  const hash = createHash("sha256").update(path);
  if (isFile(path)) for (const bytes of moduleFiles(path).values()) hash.update(bytes);
  return hash.digest("hex");
}

// Finds out whether a module's copies change each other's episodes, by playing a few steps alone and
// then beside a neighbour. That happens in a process that can write no file and open no connection.

const LANES = { alone: 0, again: 1, crowded: 2, neighbour: 3 };
const PROBE_LANES = Object.keys(LANES).length;
const MAX_MOVES = 40;
/** A slow module makes as many moves as fit in this time, and at least these few. */
const PLAY_MS = 300;
const MIN_MOVES = 4;
const MAX_PROBE_MS = 10_000;

/** A process cannot load TypeScript. This path leads to the build from both src/ and dist/. */
const GUARD = new URL("../../../dist/envs/js/probe-guard.js", import.meta.url);

/** Node's options for the probe's process. */
const PROBE_OPTIONS = [
  process.allowedNodeEnvironmentFlags.has("--permission")
    ? "--permission"
    : "--experimental-permission",
  "--allow-fs-read=*",
  "--no-warnings",
  `--import=${GUARD}`,
];

/** False also where the probe shows nothing: the environment faults, hangs, or ignores its seed. */
async function sharesState(environment: Environment): Promise<boolean> {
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
    } else
      last = await probe.step(
        lane,
        sampleAction(actionSpace, last.validActions, random, last.actionMask),
      );
    const verdict = hasEnded(last) ? await probe.verified(lane) : undefined;
    const seen = fingerprintOf(last.observation, 0);
    return { outcome: [seen, last.reward, hasEnded(last), verdict?.score], info: last.info };
  };
}
