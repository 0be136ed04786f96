import type { Environment, EnvironmentRef, References } from "../../../core/environment.js";
import { messageOf, RiglineError } from "../../../core/errors.js";
import { FaultError } from "../../../core/frame.js";
import { loadOnce } from "../../../util/cache.js";
import type { ServerFacts } from "../../provider.js";
import type {
  AgentAction,
  Judgement,
  ResetArguments,
  SingleEnvironment,
  TaskDeclaration,
} from "../../single/interface.js";
import { lift } from "../../single/lift.js";
import { openBackend } from "./backends.js";
import { hideFromSandboxes } from "./bubblewrap/mounts.js";
import { type Backend, DEFAULT_SCRIPT_SECONDS, type Image } from "./sandbox.js";
import {
  answer,
  refusal,
  type Terminal,
  type TerminalLimits,
  type TerminalStep,
} from "./terminal.js";
import { callOf, MAX_COMMAND_SECONDS, TEXT_HELP, TOOLS } from "./tools.js";

/** A set of tasks that are played in a terminal. */
export interface Benchmark<Own extends Image = Image> {
  readonly tasks: readonly TaskDeclaration[];
  readonly warnings: readonly string[];
  readonly limits: TerminalLimits;
  /** The longest that any task's own work may take at a reset or a submission. */
  readonly longestSeconds: number;
  /** Whether the time between commands counts against an attempt's. */
  readonly countsWallClock?: boolean;
  imageOf(task: string): Promise<Own>;
  begin(task: string, image: Own): Promise<TaskAttempt>;
  references(task: string): Promise<References>;
}

/** One episode. Where a task has several parts, the first two members are the current part's. */
export interface TaskAttempt {
  readonly instruction: string;
  readonly seconds: number;
  readonly terminal: Terminal;
  /** Grades the work, and ends the episode or hands off to its next part. */
  submit(): Promise<TerminalStep>;
  /** Grades the work as it stands, and changes nothing. */
  judge(): Promise<Judgement>;
  /** From now on, `judge` gives the current part as lost, and needs no sandbox. */
  forfeit(problem: string): void;
  close(): Promise<void>;
}

const DAY_SECONDS = 24 * 60 * 60;
/** It leaves a change and a process, so that every part of grading is tried. */
const HARMLESS_COMMAND = "echo >.nothing-done; sleep 600 >/dev/null 2>&1 &";

export type Loader<Own extends Image> = (
  ref: EnvironmentRef,
  backend: Backend,
) => Promise<Benchmark<Own>>;

export async function openBenchmark<Own extends Image>(
  load: Loader<Own>,
  server: ServerFacts,
  ref: EnvironmentRef,
  laneCount: number,
): Promise<Environment> {
  if (server.data !== undefined) hideFromSandboxes(server.data);
  const backend = await openBackend();
  const benchmark = await load(ref, backend);
  const images = new Map<string, Promise<Own>>();
  const begin = async (task: string) =>
    benchmark.begin(task, await loadOnce(images, task, () => benchmark.imageOf(task)));
  const build = () => new TerminalCopy(benchmark, backend.name, begin);
  const source = { name: ref.id, build, stepTimeout: ref.stepTimeout, deadlines: server };
  const lifted = await lift(source, laneCount);
  const closeLanes = lifted.close.bind(lifted);
  return Object.assign(lifted, {
    references: (task: string) => benchmark.references(task),
    async close() {
      await Promise.all([closeLanes(), backend.close()]);
    },
  });
}

export function withHelp(instruction: string): string {
  return `${instruction.trim()}\n\n${TEXT_HELP}`;
}

class TerminalCopy implements SingleEnvironment {
  readonly tools = TOOLS;
  readonly tasks: Benchmark["tasks"];
  readonly warnings: readonly string[];
  readonly stepLimit: number;
  readonly rolloutLanes: number;
  readonly timeoutSeconds: number;
  private attempt: TaskAttempt | undefined;
  private task = "";
  private judged: { changes: number; judgement: Judgement } | undefined;
  private spentSeconds = 0;
  private answeredAt = 0;
  private isClosed = false;

  constructor(
    private readonly benchmark: Benchmark,
    private readonly backend: string,
    private readonly begin: (task: string) => Promise<TaskAttempt>,
  ) {
    this.tasks = benchmark.tasks;
    this.warnings = benchmark.warnings;
    this.stepLimit = benchmark.limits.step_limit;
    this.rolloutLanes = benchmark.limits.rollout_lanes;
    // Each piece of work has its own limit, so this one only catches what those miss.
    const longest = benchmark.longestSeconds + MAX_COMMAND_SECONDS + DEFAULT_SCRIPT_SECONDS;
    this.timeoutSeconds = Math.min(longest, DAY_SECONDS);
  }

  async reset({ task = "" }: ResetArguments) {
    await this.endAttempt();
    this.task = task;
    this.attempt = await this.begin(task);
    const { instruction } = this.attempt;
    if (this.isClosed) await this.endAttempt();
    this.startPart();
    return { ...answer(withHelp(instruction)), info: { terminal: this.backend } };
  }

  step(action: AgentAction): Promise<TerminalStep> {
    return this.act(action).catch(async (error) => {
      await this.forfeitOrThrow(error);
      return { ...answer("The sandbox no longer works, and the task is lost."), terminated: true };
    });
  }

  async verify(): Promise<Judgement> {
    const attempt = this.running();
    const { changes } = attempt.terminal;
    if (this.judged?.changes !== changes) {
      const judgement = await attempt.judge().catch(async (error) => {
        await this.forfeitOrThrow(error);
        return attempt.judge();
      });
      this.judged = { changes, judgement };
    }
    return this.judged.judgement;
  }

  close(): Promise<void> {
    this.isClosed = true;
    return this.endAttempt();
  }

  private async act(action: AgentAction): Promise<TerminalStep> {
    const attempt = this.running();
    const call = callOf(action);
    const start = performance.now();
    if (this.benchmark.countsWallClock) this.spentSeconds += (start - this.answeredAt) / 1000;
    const left = attempt.seconds - this.spentSeconds;
    if (left <= 0) return this.runOutOfTime("");
    if (call?.name === "submit") return this.submit();
    const result = call ? await attempt.terminal.use(call, left) : refusal(TEXT_HELP);
    this.answeredAt = performance.now();
    this.spentSeconds += (this.answeredAt - start) / 1000;
    // A timer may fire a moment early.
    const isOver = attempt.seconds - this.spentSeconds < 0.01;
    return isOver ? this.runOutOfTime(`${result.observation.text}\n\n`) : result;
  }

  /**
   * An agent can break its sandbox in many ways, such as by filling the disk. So a failure is a
   * fault only if a harmless agent cannot be graded either, once this one's sandbox is gone.
   */
  private async forfeitOrThrow(error: unknown): Promise<void> {
    const isSystemError = error instanceof Error && "syscall" in error;
    const isOfSandbox = error instanceof RiglineError ? error.code === "fault" : isSystemError;
    if (!isOfSandbox || this.isClosed) throw error;
    const attempt = this.running();
    await attempt.close();
    await this.gradeHarmlessAgent().catch((failure) => {
      throw new FaultError("outage", messageOf(failure));
    });
    attempt.forfeit(messageOf(error));
    this.judged = undefined;
  }

  private async gradeHarmlessAgent(): Promise<void> {
    const control = await this.begin(this.task);
    try {
      const action = { name: "bash", arguments: { command: HARMLESS_COMMAND } } as const;
      await control.terminal.use(action, Infinity);
      await control.judge();
    } finally {
      await control.close();
    }
  }

  private async submit(): Promise<TerminalStep> {
    const result = await this.running().submit();
    this.startPart();
    return result;
  }

  /** The work is graded as it stands. */
  private async runOutOfTime(lastText: string): Promise<TerminalStep> {
    const { observation, terminated, ...rest } = await this.submit();
    const text = `${lastText}The time for this task is up.\n\n${observation.text}`;
    return { ...rest, ...answer(text), truncated: terminated };
  }

  private startPart(): void {
    this.judged = undefined;
    this.spentSeconds = 0;
    this.answeredAt = performance.now();
  }

  private running(): TaskAttempt {
    if (this.attempt) return this.attempt;
    throw new RiglineError("needs_reset", "No task has been started.");
  }

  private async endAttempt(): Promise<void> {
    const { attempt } = this;
    this.attempt = undefined;
    await attempt?.close();
  }
}
