// Sets up whatever is missing, then runs the TypeScript and Python tests. With --more it runs
// instead those that start many servers or processes, which would make `npm test` too long.
// --typescript or --python runs only that half.
import "./setup.mjs";
import { spawnSync } from "node:child_process";
import { PYTHON, ROOT, tool } from "./shell.mjs";

const MORE_TYPESCRIPT = [
  "test/cli/check.test.ts",
  "test/cli/commands.test.ts",
  "test/cli/export.test.ts",
  "test/cli/manners.test.ts",
  "test/cli/play.test.ts",
  "test/cli/help.test.ts",
  "test/cli/reruns.test.ts",
  "test/cli/rig.test.ts",
  "test/cluster/followers.test.ts",
  "test/cluster/rollouts.test.ts",
  "test/curriculum/changes.test.ts",
  "test/reporting/episodes.test.ts",
  "test/reporting/views.test.ts",
  "test/envs/deadlines.test.ts",
  "test/envs/js/process.test.ts",
  "test/envs/js/modules.test.ts",
  "test/envs/mcp/mcp.test.ts",
  "test/experiments/command.test.ts",
  "test/experiments/engine.test.ts",
  "test/experiments/faults.test.ts",
  "test/experiments/isolation.test.ts",
  "test/experiments/kill.test.ts",
  "test/experiments/trust.test.ts",
  "test/experiments/updaters/ace.test.ts",
  "test/experiments/updaters/ahe.test.ts",
  "test/experiments/updaters/every-updater.test.ts",
  "test/experiments/updaters/example.test.ts",
  "test/experiments/updaters/harness.test.ts",
  "test/experiments/updaters/in-a-run.test.ts",
  "test/experiments/updaters/skill-bank.test.ts",
  "test/experiments/updaters/tf-grpo.test.ts",
  "test/experiments/verdicts.test.ts",
  "test/rigger/llm-designer/trouble.test.ts",
  "test/rigger/planted-flaws.test.ts",
  "test/rigger/rigger.test.ts",
  "test/server/access/held-out.test.ts",
  "test/server/access/limits.test.ts",
  "test/server/openenv/openenv.test.ts",
  "test/server/ops/operations.test.ts",
  "test/server/access/own-user.test.ts",
  "test/store/durability.test.ts",
  "test/store/output.test.ts",
  "test/store/versions.test.ts",
  "test/wrappers/sandbox/quarantine.test.ts",
];
const MORE_PYTHON = [
  "access",
  "action_masks",
  "aio",
  "background_rounds",
  "bundled_server",
  "cleanrl",
  "dashboard",
  "debugging",
  "demonstrations",
  "draws",
  "episode_policy",
  "experiments",
  "export",
  "groups",
  "faults_in_scores",
  "images",
  "isolation",
  "js_sharing",
  "reruns",
  "released_questions",
  "info_tables",
  "leased_lessons",
  "leases",
  "llm_agent",
  "llm_designer",
  "members",
  "onnx_apart",
  "openenv_url",
  "parameters",
  "processes",
  "python_agents",
  "registration",
  "trl",
  "verl",
  "docs",
  "resume",
  "search_designer",
  "serve",
  "snapshots",
  "start",
  "versions",
].map((name) => `python-bridge/tests/test_${name}.py`);

const isMore = process.argv.includes("--more");
/** @param {readonly string[]} files @param {string} leaveOut The runner's flag. */
const select = (files, leaveOut) => files.map((file) => (isMore ? file : `${leaveOut}=${file}`));

const runners = [
  { unless: "--python", command: [tool("vitest"), "run", ...select(MORE_TYPESCRIPT, "--exclude")] },
  { unless: "--typescript", command: [PYTHON, "-m", "pytest", ...select(MORE_PYTHON, "--ignore")] },
].filter(({ unless }) => !process.argv.includes(unless));
// A failure of the first runner must not hide those of the second.
for (const {
  command: [program = "", ...args],
} of runners) {
  const { status } = spawnSync(program, args, { cwd: ROOT, stdio: "inherit" });
  if (status !== 0) process.exitCode = 1;
}
