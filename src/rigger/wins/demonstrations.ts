import { type Batch, copyRows, emptyBatch, takeRows } from "../../core/batch.js";
import type { EnvironmentSource } from "../../core/environment.js";
import { infoText } from "../../core/info.js";
import { contentHash, type Json } from "../../core/json.js";
import { Random } from "../../core/random.js";
import type { Tool } from "../../core/spaces.js";
import { showTask, type Task } from "../../core/tasks.js";
import type { Curriculum } from "../../curriculum/curriculum.js";
import { Budget } from "../../lanes/budget.js";
import { drawHookSeed, type EpisodePlan, planFor } from "../../lanes/episode.js";
import { Lanes } from "../../lanes/lanes.js";
import { listedActions, playActions } from "../../lanes/play-actions.js";
import { rolloutLanesOf } from "../../lanes/rollout.js";
import { at, range } from "../../util/arrays.js";
import { counted } from "../../util/text.js";
import { compileWrappers } from "../../wrappers/config/compile.js";
import { Stage } from "../../wrappers/stage.js";
import type { WrapperSet } from "../../wrappers/wrapper-set.js";
import type { Script } from "../player.js";
import { Player } from "../player.js";
import { type Win, WinStore } from "./win-store.js";

/** A win that has just been replayed. */
export interface Demonstration {
  readonly task: Task;
  readonly set: WrapperSet;
  readonly assisted: boolean;
  /** The first epoch that knew it. */
  readonly epoch: number;
  /** One row before each action. */
  readonly observations: Batch;
  readonly actions: readonly Json[];
  readonly rewards: readonly number[];
  /** After each action, as typed JSON. */
  readonly infos: readonly string[];
  /** One row, after the last action. */
  readonly finalObservation: Batch;
  readonly terminated: boolean;
  /** One, unless a Chain handed off. */
  readonly legs: readonly Leg[];
}

interface Leg {
  readonly firstStep: number;
  readonly tools: readonly Tool[];
  readonly takesWholeReply: boolean;
}

export interface DemonstrationOptions {
  /** Leaves out what was known before this epoch. */
  readonly since?: number | undefined;
  /** Lets in wins that hold only under a lesson that hints, or rewrites actions. */
  readonly assisted?: boolean | undefined;
  /** Lets in wins that the rigger found, and whose actions mostly lose with fresh chance. */
  readonly lucky?: boolean | undefined;
  readonly signal?: AbortSignal | undefined;
  /** Stands in for the curriculum's own source. */
  readonly environments?: EnvironmentSource | undefined;
  warn(text: string): void;
  /** Counts the groups that are settled. */
  readonly onProgress?: ((done: number, total: number) => void) | undefined;
}

/** For each task, the best stored win that still wins. */
export async function* demonstrations(
  curriculum: Curriculum,
  options: DemonstrationOptions,
): AsyncGenerator<Demonstration> {
  const groups = new WinStore(curriculum).history();
  for await (const [found] of replayBest(curriculum, groups, options)) yield found;
}

/** The first of each group that wins on replay. It holds one wave of lanes' worth at a time. */
export async function* replayBest(
  curriculum: Curriculum,
  groups: readonly (readonly Win[])[],
  { since = 0, assisted = false, lucky = false, signal, warn, ...options }: DemonstrationOptions,
): AsyncGenerator<[Demonstration, Win]> {
  const hasNews = (wins: readonly Win[]) => wins.some(({ epoch = 0 }) => epoch >= since);
  const waiting = groups
    .map((wins) => wins.filter((win) => assisted || !win.assisted))
    .filter(hasNews);
  if (waiting.length === 0) return;
  const { environments = curriculum.target.environments } = options;
  const { ref, description } = curriculum.target;
  const count = Math.min(rolloutLanesOf(description), waiting.length);
  const lanes = await Lanes.open(environments, ref, count, { forRollouts: true, signal });
  const total = waiting.length;
  const player = new Player(lanes, curriculum.base, new Budget(), signal);
  const given = new Set(curriculum.definition.witnesses.map((each) => keyOf(each, each.actions)));
  /** The tasks that have had only lucky wins so far, as they are shown. */
  const leftOut = new Set<string>();
  try {
    while (waiting.length > 0) {
      options.onProgress?.(total - waiting.length, total);
      const wave = waiting.splice(0, count);
      const wins = wave.map((each) => at(each, 0));
      const replays = await replayWins(curriculum, lanes, wins, signal);
      const doubted = replays.filter(({ won, task }, row) => {
        const { wrappers, actions } = at(wins, row);
        return won && !lucky && (wrappers || !given.has(keyOf(task, actions)));
      });
      const luckyOnes = await findLucky(player, doubted);
      for (const [row, replay] of replays.entries()) {
        const { task, epoch = 0, isGuess, assisted = false } = at(wins, row);
        if (luckyOnes.has(replay)) leftOut.add(showTask(task));
        else if (replay.won) {
          leftOut.delete(showTask(task));
          if (epoch >= since) yield [{ ...replay, epoch, assisted }, at(wins, row)];
          continue;
        } else if (!isGuess || replay.fault) {
          const why = replay.fault ? ` ${replay.fault}` : "";
          warn(
            `A stored win of ${showTask(task)} does not win on replay, so it is left out.${why}`,
          );
        }
        // The end of a lucky win, under a lesson's Stage, is no win of the task either.
        const others = at(wave, row)
          .slice(1)
          .filter(
            ({ wrappers }) =>
              !(wrappers && luckyOnes.has(replay) && replay.set === curriculum.base),
          );
        if (hasNews(others)) waiting.push(others);
      }
    }
    if (leftOut.size > 0) warn(luckWarning([...leftOut]));
  } finally {
    await lanes.close();
  }
}

function keyOf({ seed, id }: Task, actions: readonly Json[]): string {
  return contentHash([id ?? seed, actions]);
}

function luckWarning(tasks: readonly string[]): string {
  const more = tasks.length > 1 ? ` and ${counted(tasks.length - 1, "other task")}` : "";
  return (
    `The known wins of ${tasks[0]}${more} are left out, because they were lucky: the same actions ` +
    "mostly lose when the environment gets fresh chance. demonstrations(lucky=True) includes them."
  );
}

interface ReplayedWin extends Omit<Demonstration, "assisted" | "epoch"> {
  readonly won: boolean;
  readonly fault: string | undefined;
}

async function replayWins(
  { base, target }: Curriculum,
  lanes: Lanes,
  wins: readonly Win[],
  signal: AbortSignal | undefined,
): Promise<ReplayedWin[]> {
  const { frame, description } = lanes;
  const plans: EpisodePlan[] = [];
  for (const { task, wrappers, hookSeed } of wins)
    plans.push(planFor(task, wrappers ? await compileWrappers(wrappers, target) : base, hookSeed));
  const records = wins.map(({ actions }) => ({
    observations: emptyBatch(description.observationSpace, actions.length + 1),
    rewards: [] as number[],
    infos: [] as string[],
    legs: [] as Leg[],
  }));
  const onStep = (stepped: readonly number[], step: number) => {
    for (const lane of stepped) {
      const { observations, rewards, infos, legs } = at(records, lane);
      copyRows(observations, [step], lanes.observations, [lane]);
      if (step > 0) {
        rewards.push(at(frame.rewards, lane));
        infos.push(infoText(at(frame.infos, lane)));
      }
      if (step === 0 || frame.handOffs[lane] !== undefined)
        legs.push({
          firstStep: step,
          tools: lanes.tools(lane),
          takesWholeReply: lanes.takesWholeReply(lane),
        });
    }
  };
  const source = listedActions(
    lanes,
    wins.map(({ actions }) => actions),
  );
  const results = await playActions(lanes, plans, source, { stopsAtWin: true, onStep, signal });
  // An episode may be won before its actions run out.
  return records.map(({ observations, rewards, infos, legs }, lane) => ({
    task: at(wins, lane).task,
    set: at(plans, lane).set,
    observations: takeRows(observations, range(rewards.length)),
    actions: at(wins, lane).actions.slice(0, rewards.length),
    rewards,
    infos,
    finalObservation: takeRows(observations, [rewards.length]),
    terminated: at(results, lane).ending?.terminated ?? false,
    legs: legs.filter(({ firstStep }) => firstStep < rewards.length),
    won: at(results, lane).won,
    fault: frame.faults[lane]?.cause,
  }));
}

const MAJORITY = 5;
/** Where nothing is left to chance every trial wins, so that many without a loss are enough. */
const CLEAN_WINS = 3;

/** Those of the winning scripts that lose most of up to nine trials, each with fresh chance. */
async function findLucky<Each extends Script>(
  player: Player,
  scripts: readonly Each[],
): Promise<Set<Each>> {
  const tallies = scripts.map((script) => ({
    script,
    set: script.set.with([new Stage({ actions: [] })]),
    random: new Random(script.task.seed),
    wins: 0,
    losses: 0,
  }));
  const isOpen = ({ wins, losses }: (typeof tallies)[number]) =>
    losses === 0 ? wins < CLEAN_WINS : Math.max(wins, losses) < MAJORITY;
  for (let open = tallies; open.length > 0; open = open.filter(isOpen)) {
    const played = await player.play(
      open.map(({ script, set, random }) => ({
        ...script,
        set,
        hookSeed: drawHookSeed(set, random),
      })),
    );
    for (const [row, tally] of open.entries()) tally[played[row]?.won ? "wins" : "losses"]++;
  }
  return new Set(tallies.filter(({ losses }) => losses >= MAJORITY).map(({ script }) => script));
}
