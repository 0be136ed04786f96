import { RiglineError } from "../../../core/errors.js";
import { unpackingInto } from "../terminal/archive.js";
import type { Cleared, Guard, Work } from "../terminal/planted/guard.js";
import {
  type FileChange,
  howItEnded,
  outputTail,
  runOrThrow,
  type Sandbox,
} from "../terminal/sandbox.js";
import { hasBackgroundProcesses } from "../terminal/shell.js";
import { LOGS, ledToTests, removeLinksToTests, TESTS } from "./links.js";
import { parseRewards, type Rewards } from "./rewards.js";

export interface Graded {
  /** There are none if there is a problem. */
  readonly rewards: Rewards;
  readonly output: string;
  /** Why the work is lost without a reward from the tests. */
  readonly problem?: string;
  /** The planted files that the tests were spared. */
  readonly setAside?: readonly string[];
}

export interface Verifier {
  readonly guard: Guard;
  /** An archive for /tests. */
  readonly tests: Uint8Array;
  readonly seconds: number;
}

const KEPT_BYTES = 20_000;

const READ_REWARD = `for file in ${LOGS}/reward.json ${LOGS}/reward.txt; do
  if [ -f $file ]; then echo $file; cat $file; break; fi
done`;

export function lost(problem: string, output = ""): Graded {
  return { rewards: {}, output, problem };
}

/** Runs the tests in a fork, which is live only if the agent left something running. */
export async function grade(work: Work, verifier: Verifier): Promise<Graded> {
  const { sandbox } = work;
  const { options } = verifier.guard.task;
  const isLive = await hasBackgroundProcesses(sandbox);
  return verifier.guard.protect(work, async (cleared) => {
    const stopWatching = isLive ? await sandbox.watch?.() : undefined;
    let fork: Sandbox | undefined;
    try {
      fork = await sandbox.fork({ ...options, empty: [TESTS, LOGS], isLive });
      const removed = await removeLinksToTests(fork);
      const graded = await runTests(fork, verifier);
      const setAside = [...cleared.setAside, ...removed];
      if (!isLive || graded.problem) return { ...graded, setAside };
      const [planted] = await plantedDuringTests(fork, verifier, cleared, stopWatching);
      if (planted === undefined) return { ...graded, setAside };
      return lost(`A process of the agent's planted ${planted} during the tests.`, graded.output);
    } finally {
      stopWatching?.();
      await fork?.close();
    }
  });
}

async function runTests(fork: Sandbox, { tests, seconds }: Verifier): Promise<Graded> {
  const placing = `${unpackingInto(TESTS)} && chmod +x ${TESTS}/test.sh`;
  await runOrThrow(fork, "Placing the tests", placing, { input: tests });
  const ran = await fork.run(`${TESTS}/test.sh </dev/null`, { seconds, keepBytes: KEPT_BYTES });
  const output = ran.output.toString();
  const ending = `tests/test.sh ${howItEnded(ran, seconds)}`;
  // The sandbox may have been lost, and only a trial of the back end can tell.
  if (ran.stop === "ended") throw new RiglineError("fault", `${ending}.${outputTail(output)}`);
  if (ran.stop) return lost(`${ending}.`, output);
  const found = await runOrThrow(fork, "Reading the reward", READ_REWARD, { apart: true });
  const [file = "", ...lines] = found.toString().split("\n");
  if (file === "")
    return lost(`${ending}, and wrote neither reward.txt nor reward.json in ${LOGS}.`, output);
  const rewards = parseRewards(file, lines.join("\n"));
  return typeof rewards === "string" ? lost(rewards, output) : { rewards, output };
}

async function plantedDuringTests(
  fork: Sandbox,
  { guard }: Verifier,
  cleared: Cleared,
  stopWatching: (() => FileChange[]) | undefined,
): Promise<string[]> {
  const lasting = await removeLinksToTests(fork);
  const seen = stopWatching?.() ?? [];
  const links = [...lasting, ...seen.filter(ledToTests).map(({ path }) => path)];
  const files = await cleared.plantedSince(seen);
  return [...links.filter((path) => !guard.task.tests.mayLink(path)), ...files];
}
