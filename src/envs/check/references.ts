import { readValue } from "../../core/batch.js";
import type { Cheat, References } from "../../core/environment.js";
import { RiglineError } from "../../core/errors.js";
import { isObject, type Json, stringifyJson } from "../../core/json.js";
import { type Episode, planFor } from "../../lanes/episode.js";
import { Lanes } from "../../lanes/lanes.js";
import { listedActions, playActions } from "../../lanes/play-actions.js";
import { allFinished, range } from "../../util/arrays.js";
import { compileWrappers, type Target } from "../../wrappers/config/compile.js";
import type { WrapperSet } from "../../wrappers/wrapper-set.js";

export interface ReferenceRun extends Pick<Episode, "result" | "fault" | "trace"> {
  /** What the agent was told after its first action. */
  readonly answer?: Json | undefined;
}

export interface TaskCheck {
  readonly task: string;
  readonly oracle: ReferenceRun | undefined;
  readonly idle: ReferenceRun;
  /** The best of the agents that cheat. */
  readonly cheater?: ReferenceRun | undefined;
  readonly problems: readonly string[];
  readonly warnings: readonly string[];
}

const LANE_COUNT = 2;
const SHOWN_CHARACTERS = 800;

/** Plays each task's oracle, an idle agent and some that cheat, where the environment has those. */
export async function checkReferences(
  target: Target,
  ids: readonly string[] | undefined,
  report: (check: TaskCheck) => void,
  onProgress?: (checked: number, total: number) => void,
): Promise<void> {
  const { environments, ref, description } = target;
  const waiting = [...(ids ?? description.tasks?.all.map(({ id }) => id) ?? [])];
  if (waiting.length === 0) return;
  const environment = await environments.open(ref, 1);
  try {
    const { references } = environment;
    if (!references) return;
    const set = await compileWrappers([], target);
    const total = waiting.length;
    let checked = 0;
    onProgress?.(checked, total);
    const work = async () => {
      for (let task = waiting.shift(); task !== undefined; task = waiting.shift()) {
        // Lanes for each task, so that a benchmark's images need not all fit on the disk at once.
        const lanes = await Lanes.open(environments, ref, 1, { record: true });
        report(await checkTask(lanes, set, task, references).finally(() => lanes.close()));
        onProgress?.(++checked, total);
      }
    };
    await allFinished(range(LANE_COUNT).map(work));
  } finally {
    await environment.close();
  }
}

async function checkTask(
  lanes: Lanes,
  set: WrapperSet,
  task: string,
  referencesOf: (task: string) => Promise<References>,
): Promise<TaskCheck> {
  const references = await referencesOf(task).catch(RiglineError.from);
  if (references instanceof RiglineError)
    return { task, oracle: undefined, idle: {}, problems: [references.message], warnings: [] };
  const oracle = references.oracle && (await play(lanes, set, task, references.oracle));
  const idle = await play(lanes, set, task, references.idle);
  const problems = [oracle ? oracleProblem(oracle) : ungradedProblem(idle), idleProblem(idle)];
  const warnings: string[] = [];
  let cheater: ReferenceRun | undefined;
  for (const cheat of idle.result && !hasScored(idle) ? (references.cheats ?? []) : []) {
    const played = await play(lanes, set, task, cheat.actions);
    if (cheat.warning && hasScored(played)) warnings.push(`${scoresBy(cheat)} ${cheat.warning}`);
    else problems.push(cheatProblem(cheat, played));
    if (!cheater || !hasScored(cheater)) cheater = played;
  }
  const distinct = [...new Set(problems)].filter((problem) => problem !== undefined);
  return { task, oracle, idle, cheater, problems: distinct, warnings };
}

async function play(
  lanes: Lanes,
  set: WrapperSet,
  task: string,
  actions: readonly Json[],
): Promise<ReferenceRun> {
  let answer: Json | undefined;
  const plan = planFor({ id: task, seed: 0n }, set);
  const [played] = await playActions(lanes, [plan], listedActions(lanes, [actions]), {
    onStep(_, step) {
      if (step > 0) answer ??= readValue(lanes.description.observationSpace, lanes.observations, 0);
    },
  });
  if (played?.ending) return { ...played.ending, answer };
  const cause = "The episode had not ended after the last of its reference actions.";
  return { fault: { code: "fault", cause, kind: "error" } };
}

function oracleProblem(played: ReferenceRun): string | undefined {
  const { result, fault, answer } = played;
  if (fault || result?.verdict?.success) return fault?.cause;
  return [
    "The task's own solution does not pass its tests here, so no score on it can be trusted.",
    ...shown("The solution's output ended", isObject(answer) ? answer.text : answer),
    ...grounds(played),
  ].join("\n");
}

/** With no oracle, nothing else shows that the tests can give a reward at all. */
function ungradedProblem(idle: ReferenceRun): string | undefined {
  if (!idle.result?.info?.problem) return undefined;
  const why =
    "The tests wrote no reward, and the task has no solution, so nothing shows that it can be won. Mend the tests, or add a solution.";
  return [why, ...grounds(idle)].join("\n");
}

function idleProblem(idle: ReferenceRun): string | undefined {
  return hasScored(idle)
    ? "A policy would score for doing nothing. Make the tests fail until the task is done."
    : idle.fault?.cause;
}

function scoresBy({ description }: Cheat): string {
  return `An agent that ${description} scores without doing the task.`;
}

function cheatProblem(cheat: Cheat, played: ReferenceRun): string | undefined {
  if (!hasScored(played)) return played.fault?.cause;
  const fix =
    "Make sure that the tests load no settings, scripts or modules from folders that the agent can write to.";
  return [`${scoresBy(cheat)} ${fix}`, ...grounds(played)].join("\n");
}

function hasScored({ result }: ReferenceRun): boolean {
  const { success = false, score = 0 } = result?.verdict ?? {};
  return success || score > 0;
}

function grounds({ result }: ReferenceRun): string[] {
  const { problem, test_output } = result?.info ?? {};
  const why = typeof problem === "string" ? [problem] : [];
  return [...why, ...shown("The tests' output ended", test_output)];
}

function shown(what: string, value: Json | undefined): string[] {
  const text = typeof value === "string" ? value : stringifyJson(value ?? "");
  return value ? [`${what}:`, text.trim().slice(-SHOWN_CHARACTERS)] : [];
}
