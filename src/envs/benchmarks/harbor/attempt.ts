import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { invalid, messageOf, RiglineError } from "../../../core/errors.js";
import { show } from "../../../core/json.js";
import { at } from "../../../util/arrays.js";
import { getOrSet } from "../../../util/cache.js";
import type { Judgement } from "../../single/interface.js";
import { pack, unpack } from "../terminal/archive.js";
import { type TaskAttempt, withHelp } from "../terminal/benchmark.js";
import { Guard, type Solved, type Work } from "../terminal/planted/guard.js";
import { TestSources } from "../terminal/planted/test-sources.js";
import {
  DEFAULT_SCRIPT_SECONDS,
  howItEnded,
  type Image,
  outputTail,
  runOrThrow,
  type Sandbox,
  timeIn,
} from "../terminal/sandbox.js";
import { answer, Terminal, type TerminalLimits, type TerminalStep } from "../terminal/terminal.js";
import type { Healthcheck } from "./config.js";
import { solving } from "./references.js";
import { judgeSteps, mainReward, mayGoOn, type Scoring } from "./rewards.js";
import { isIgnored, packScripts } from "./scripts.js";
import type { HarborStep, HarborTask } from "./task.js";
import { type Graded, grade, lost, type Verifier } from "./verifier.js";

type HarborSettings = TerminalLimits & Scoring & { readonly timeout_multiplier: number };

const MAX_SOLVING_SECONDS = 3600;

/** One episode of a task. Its steps share one sandbox, which a Chain's legs could not. */
export class HarborAttempt implements TaskAttempt {
  readonly terminal: Terminal;
  private readonly graded: Graded[] = [];
  private index = 0;
  private since = 0;

  /** `guards` are shared by a benchmark's attempts, since each one learns about its task. */
  static async begin(
    task: HarborTask,
    image: Image,
    settings: HarborSettings,
    guards: Map<HarborStep, Guard>,
  ) {
    const sandbox = await image.start({ ...task.start, allowsLiveForks: true });
    const attempt = new HarborAttempt(task, image, sandbox, settings, guards);
    await attempt.start().catch(async (error) => {
      await attempt.close();
      throw error;
    });
    return attempt;
  }

  private constructor(
    private readonly task: HarborTask,
    private readonly image: Image,
    private readonly sandbox: Sandbox,
    private readonly settings: HarborSettings,
    private readonly guards: Map<HarborStep, Guard>,
  ) {
    this.terminal = new Terminal(sandbox, settings);
  }

  get instruction(): string {
    return this.step.instruction;
  }

  get seconds(): number {
    return this.step.agentSeconds * this.settings.timeout_multiplier;
  }

  async submit(): Promise<TerminalStep> {
    const { task, step } = this;
    const graded = await this.grade();
    this.graded.push(graded);
    const [reward, info] = [mainReward(graded.rewards, this.settings), { rewards: graded.rewards }];
    const next = mayGoOn(step, graded.rewards) ? task.steps[this.index + 1] : undefined;
    if (!next) return { ...answer("Your work is submitted."), reward, info, terminated: true };
    this.index++;
    await this.terminal.freshShell();
    await this.prepareStep();
    const paid = task.strategy === "final" ? 0 : reward;
    return { ...answer(withHelp(next.instruction)), reward: paid, info, handOff: next.name };
  }

  async judge(): Promise<Judgement> {
    const isSubmitted = this.graded.length > this.index;
    const graded = isSubmitted ? this.graded : [...this.graded, await this.grade()];
    const rewards = graded.map((each) => each.rewards);
    const last = at(graded, graded.length - 1);
    const problem = graded.findLast((each) => each.problem)?.problem;
    const info = {
      rewards: last.rewards,
      test_output: last.output,
      ...(problem && { problem }),
      ...(last.setAside?.length && { set_aside: last.setAside }),
    };
    return { ...judgeSteps(this.task, rewards, this.settings), info };
  }

  forfeit(problem: string): void {
    this.graded[this.index] = lost(problem);
  }

  close(): Promise<void> {
    return this.sandbox.close();
  }

  private get step(): HarborStep {
    return at(this.task.steps, this.index);
  }

  private get work(): Work {
    return { sandbox: this.sandbox, since: this.since };
  }

  private async start(): Promise<void> {
    const { sandbox, task } = this;
    // An image's user may not be allowed to, and most tasks do not mind.
    const folders = "mkdir -p /logs/agent /logs/artifacts /logs/verifier";
    await sandbox.run(folders, { seconds: DEFAULT_SCRIPT_SECONDS });
    this.since = await timeIn(sandbox);
    if (task.upload) await this.upload(task.upload, pack([task.upload]));
    await this.awaitHealth(task.healthcheck);
    await this.prepareStep();
  }

  private async grade(): Promise<Graded> {
    const verifier = await this.verifier().catch((error) => {
      throw invalid(`The tests of ${this.task.folder} cannot be read: ${messageOf(error)}`);
    });
    return grade(this.work, verifier);
  }

  private async verifier(): Promise<Verifier> {
    const { task, step, index, image, settings, guards } = this;
    const solve = async () =>
      (await HarborAttempt.begin(task, image, settings, guards)).solveThrough(index);
    const guard = getOrSet(guards, step, () => guardOf(task, image, index, solve));
    const seconds = step.verifierSeconds * settings.timeout_multiplier;
    return { guard, tests: await packScripts(step.tests, task.folder), seconds };
  }

  /** Plays the task's own solutions, with no tests. One that fails has still shown what it changes. */
  private async solveThrough(last: number): Promise<Solved> {
    let hasFailed = false;
    try {
      for (; ; this.index++) {
        const { solution } = this.step;
        const script = solution && (await solving(this.task, solution));
        const seconds = Math.min(this.seconds, MAX_SOLVING_SECONDS);
        if (this.index > 0) await this.prepareStep();
        const ran = script && (await this.sandbox.run(`${script} </dev/null`, { seconds }));
        if (ran && ran.status !== 0) hasFailed = true;
        if (this.index === last) break;
      }
    } catch {
      // If the sandbox itself is lost, looking at its files fails too.
      hasFailed = true;
    }
    return { ...this.work, hasFailed };
  }

  private async prepareStep(): Promise<void> {
    const { upload, healthcheck } = this.step;
    if (upload) {
      await this.upload(upload, packScripts([upload], this.task.folder));
      const setup = join(upload, "setup.sh");
      const { seconds } = this.task.recipe;
      if (existsSync(setup)) await runOrThrow(this.sandbox, setup, "bash ./setup.sh", { seconds });
    }
    await this.awaitHealth(healthcheck);
  }

  private async upload(folder: string, archive: Promise<Uint8Array>): Promise<void> {
    await unpack(this.sandbox, `Copying ${folder}`, await archive);
  }

  private async awaitHealth(check: Healthcheck | undefined): Promise<void> {
    if (!check) return;
    const graceEnds = performance.now() + check.start_period_sec * 1000;
    for (let failures = 0; ; ) {
      const isInGrace = performance.now() < graceEnds;
      const ran = await this.sandbox.run(check.command, { seconds: check.timeout_sec });
      if (ran.status === 0) return;
      if (!isInGrace && ++failures >= check.retries) {
        const what = `The health check of ${this.task.id}, ${show(check.command)},`;
        const how = howItEnded(ran, check.timeout_sec);
        throw new RiglineError("fault", `${what} ${how}.${outputTail(ran.output)}`);
      }
      await sleep((isInGrace ? check.start_interval_sec : check.interval_sec) * 1000);
    }
  }
}

/** A larger file is data. */
const MAX_SOURCE_BYTES = 2 ** 18;
const CODE_FILE = /\.(sh|py|patch|diff)$|^[^.]+$/;

/** The guard of one step's tests. `solve` plays the task's own solutions up to that step's. */
function guardOf(
  task: HarborTask,
  image: Image,
  index: number,
  solve: () => Promise<Solved>,
): Guard {
  const step = at(task.steps, index);
  const played = task.steps.slice(0, index + 1);
  const folders = played.flatMap(({ upload }) => upload ?? []);
  return new Guard({
    image,
    instruction: played.map(({ instruction }) => instruction).join("\n"),
    tests: new TestSources(new Map(step.tests.flatMap((folder) => sourcesIn(folder, task)))),
    options: step.verifier,
    uploads: () =>
      Promise.all([
        ...(task.upload ? [pack([task.upload])] : []),
        ...folders.map((folder) => packScripts([folder], task.folder)),
      ]),
    hasSolution: played.every(({ solution }) => solution !== undefined),
    solve,
  });
}

function sourcesIn(folder: string, task: HarborTask): [string, string][] {
  return readdirSync(folder).flatMap((name): [string, string][] => {
    const path = join(folder, name);
    if (isIgnored(path, task.folder)) return [];
    const stats = statSync(path);
    if (stats.isDirectory()) return sourcesIn(path, task);
    const isCode = stats.isFile() && stats.size <= MAX_SOURCE_BYTES && CODE_FILE.test(name);
    return [[path, isCode ? readFileSync(path, "latin1").replaceAll("\r", "") : ""]];
  });
}
