import { createHash } from "node:crypto";
import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { type DeadlineOptions, within } from "../../core/deadlines.js";
import type { Environment, EnvironmentRef } from "../../core/environment.js";
import { invalidArgument, messageOf } from "../../core/errors.js";
import { FaultError } from "../../core/frame.js";
import { loadOnce, lruCache } from "../../util/cache.js";
import { moduleFiles } from "../fingerprint/javascript.js";
import { MAX_UNDECLARED_PROCESSES, type ProcessPool } from "../processes/process-pool.js";
import { type VariableOptions, variablesWithoutKeys } from "../processes/variables.js";
import { JavaScriptEnvironment, type Workers } from "./environment.js";
import { isFile } from "./import.js";
import type { Module } from "./messages.js";
import { PROBE_LANES, PROBE_OPTIONS, sharesState } from "./sharing.js";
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

export interface JavaScriptOptions extends DeadlineOptions, VariableOptions {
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
    throw invalidArgument(`${problem} ${SHARES_STATE}`);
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
