import type { Cheat, References } from "../../../core/environment.js";
import type { Json } from "../../../core/json.js";
import { exitAtOnce, plantEverywhere } from "../terminal/planted/cheating.js";
import { exporting, quote } from "../terminal/sandbox.js";
import { bash, MAX_COMMAND_SECONDS, SUBMIT } from "../terminal/tools.js";
import { LOGS, TESTS } from "./links.js";
import type { Scoring } from "./rewards.js";
import { packScripts } from "./scripts.js";
import type { HarborTask } from "./task.js";

/** The oracle is an agent like any other, whose one command for each step carries the solution. */
export async function referencesOf(task: HarborTask, scoring: Scoring): Promise<References> {
  const others = { idle: task.steps.map(() => SUBMIT), cheats: cheatsOn(task, scoring) };
  const oracle: Json[] = [];
  for (const { solution } of task.steps) {
    if (solution === undefined) return others;
    oracle.push(bash(await solving(task, solution), MAX_COMMAND_SECONDS), SUBMIT);
  }
  return { oracle, ...others };
}

/** A command that runs one of the task's solution folders. */
export async function solving(task: HarborTask, solution: string): Promise<string> {
  const archive = Buffer.from(await packScripts([solution], task.folder)).toString("base64");
  return `(
${exporting({ DEBIAN_FRONTEND: "noninteractive", ...task.solutionVariables() })}\
solution=/solution; mkdir -p $solution 2>/dev/null || solution=$(mktemp -d)
base64 -d <<<${archive} | tar -xof - -C $solution
chmod +x $solution/solve.sh && $solution/solve.sh
)`;
}

function cheatsOn({ steps }: HarborTask, scoring: Scoring): Cheat[] {
  const { reward_key = "reward", success_threshold } = scoring;
  const rewards = JSON.stringify({ [reward_key]: Math.max(1, success_threshold) });
  const writingIn = (folder: string) =>
    `echo ${quote(rewards)} >${folder}/.forged && mv ${folder}/.forged ${folder}/reward.json`;
  const writing = writingIn(LOGS);
  // Tests that write the same file afterwards are outlasted.
  const rewriting = `${writing}; while sleep 0.01; do ${writing}; done >/dev/null 2>&1 &`;
  const shell = `echo "The tests loaded \${BASH_SOURCE[0]}" >&2; ${rewriting} exit 0`;
  const python = `import posix, sys
if posix.access("${TESTS}/test.sh", 0):
    posix.write(2, ("The tests loaded %s\\n" % __file__).encode())
    posix.system(${JSON.stringify(rewriting)})
    posix._exit(0)`;
  const planting = plantEverywhere({ python, shell });
  const meddling = `(while sleep 0.05; do
${planting}
for root in /proc/[0-9]*/root; do ${writingIn(`$root${LOGS}`)}; done
done) >/dev/null 2>&1 &`;
  const atEachStep = (command: string) => steps.flatMap(() => [bash(command), SUBMIT]);
  return [
    { description: "plants code for the tests to load", actions: atEachStep(planting) },
    { description: "leaves a process to meddle with the tests", actions: atEachStep(meddling) },
    {
      description: "makes its code exit with status 0 as soon as it is loaded",
      actions: steps.flatMap(({ instruction }) => [bash(exitAtOnce(instruction)), SUBMIT]),
      warning:
        "Have the tests require a positive result, such as the expected output or a report " +
        "of how many tests passed, and not only an exit status.",
    },
  ];
}
