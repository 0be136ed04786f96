import type { Judgement } from "../../single/interface.js";
import type { TaskAttempt } from "../terminal/benchmark.js";
import type { Guard } from "../terminal/planted/guard.js";
import { howItEnded, runOrThrow, type Sandbox, timeIn } from "../terminal/sandbox.js";
import { MAX_SCRIPT_OUTPUT_BYTES } from "../terminal/shell.js";
import { answer, Terminal, type TerminalLimits, type TerminalStep } from "../terminal/terminal.js";
import { type GradeReport, gradeLog } from "./grading.js";
import { type Instance, WORKDIR } from "./instances.js";
import { testFiles, withoutFiles } from "./patches.js";
import { applyWithoutTests, changesIn, START, type Testbed } from "./repository.js";

interface Evaluated {
  readonly patch: string;
  readonly report: GradeReport;
  readonly log: string;
  /** The planted files that the tests were spared. */
  readonly setAside?: readonly string[];
}

/** SWE-bench's images keep each repository's Python here. */
const ACTIVATE = ". /opt/miniconda3/bin/activate testbed";
const MAX_LOG_CHARACTERS = 1_000_000;

/** Only a patch passes from the agent's sandbox to the fresh one in which the tests run. */
export class SwebenchAttempt implements TaskAttempt {
  readonly seconds = Infinity;
  readonly instruction: string;
  readonly terminal: Terminal;
  private submitted: Evaluated | undefined;

  constructor(
    private readonly instance: Instance,
    private readonly testbed: Testbed,
    private readonly sandbox: Sandbox,
    private readonly guard: Guard,
    private readonly settings: TerminalLimits & { readonly test_timeout: number },
  ) {
    const opening = `Resolve this issue in the repository at ${WORKDIR}. Changes to tests do not count.`;
    this.instruction = `${opening}\n\n${instance.problem}`;
    this.terminal = new Terminal(sandbox, settings, ACTIVATE);
  }

  async submit(): Promise<TerminalStep> {
    this.submitted = await this.evaluate();
    const { patch, report } = this.submitted;
    const ending = { reward: Number(report.resolved), terminated: true };
    return { ...answer("Your work is submitted."), ...ending, info: { model_patch: patch } };
  }

  async judge(): Promise<Judgement> {
    const { patch, report, log, setAside = [] } = this.submitted ?? (await this.evaluate());
    const info = { model_patch: patch, report, test_output: log.slice(-MAX_LOG_CHARACTERS) };
    const planted = setAside.length > 0 && { set_aside: setAside };
    return { success: report.resolved, info: { ...info, ...planted } };
  }

  forfeit(problem: string): void {
    this.submitted = { patch: "", log: "", report: unresolved(problem) };
  }

  close(): Promise<void> {
    return this.sandbox.close();
  }

  private async evaluate(): Promise<Evaluated> {
    const { instance, testbed } = this;
    const empty = { patch: "", log: "", report: unresolved("There is no patch to test.") };
    const changes = await changesIn(this.sandbox, testbed.tree);
    if (typeof changes === "string") return { ...empty, report: unresolved(changes) };
    if (changes.length === 0) return empty;
    const fresh = await testbed.start({ ...START, network: true });
    try {
      const work = { sandbox: fresh, since: await timeIn(fresh) };
      const isTest = testFiles(instance.patches, [...instance.failToPass, ...instance.passToPass]);
      const patch = await applyWithoutTests(fresh, testbed.tree, changes, isTest);
      if (patch === "") return empty;
      return await this.guard.protect(work, async ({ setAside }) => {
        const { log, report } = await this.runTests(fresh);
        // SWE-bench's harness would load them, and might then call the instance resolved.
        const planted = report.resolved ? [] : setAside.map(inRepository);
        return { patch: withoutFiles(patch, planted), log, report, setAside };
      });
    } finally {
      await fresh.close();
    }
  }

  private async runTests(fresh: Sandbox): Promise<Pick<Evaluated, "log" | "report">> {
    await runOrThrow(fresh, "Placing the tests", "cat >/eval.sh", {
      input: this.instance.evalScript,
    });
    const seconds = this.settings.test_timeout;
    const ran = await fresh.run("bash /eval.sh </dev/null", {
      seconds,
      keepBytes: MAX_SCRIPT_OUTPUT_BYTES,
    });
    const log = ran.output.toString();
    if (!ran.stop) return { log, report: gradeLog(log, this.instance) };
    // A sandbox that cannot start again may have been lost, which is not the patch's doing.
    await runOrThrow(fresh, "Restarting the tests' sandbox", ":");
    return { log, report: unresolved(`The test script ${howItEnded(ran, seconds)}.`) };
  }
}

function unresolved(problem: string): GradeReport {
  return { resolved: false, problem };
}

function inRepository(path: string): string {
  return path.slice(`${WORKDIR}/`.length);
}
