import type { Json } from "../core/json.js";
import type { Task } from "../core/tasks.js";
import { type Episode, isWin, scoreOf, type Unfinished } from "../lanes/episode.js";
import type { TrainerLanes } from "../lanes/trainer-lanes.js";
import { sum } from "../util/arrays.js";
import { type Help, helpOf, QuestionLog } from "./question-log.js";

/** How one of the trainer's episodes ended. */
export interface JournalEntry {
  readonly task: Task;
  readonly wrapperSet: string;
  readonly won: boolean;
  /** The verdict's, from 0 to 1. It is 0 after a fault, or with no verdict. */
  readonly score: number;
  /** The bare environment's return. Undefined after a fault, and in rows that lack it. */
  readonly envReturn: number | undefined;
  /** Replayed ones included. */
  readonly steps: number;
  /** The agent's own steps. */
  readonly played: number;
  /** Its lesson chose the task, so it is not an unbiased sample of the training tasks. */
  readonly isPicked: boolean;
  /** Set where the task is a question: it was drawn, or its environment gave a solution or an answer. */
  readonly help?: Help | undefined;
}

/** What the trainer has done since the last round. */
interface JournalReading {
  /** The latest episodes, oldest first. */
  readonly entries: readonly JournalEntry[];
  /** Every step, replays included: also those of episodes that have no entry, or are still running. */
  readonly steps: number;
  /** The shortest wins under the curriculum's own wrappers, one for each task. They are not stored. */
  readonly wins: readonly TrainerWin[];
  /** Drops what was read, and keeps what has come since. */
  forget(options?: { keepsWins: boolean }): void;
}

/** Older episodes tell of an older policy, so little is lost by dropping them. */
const MAX_ENTRIES = 20_000;

/** An entry as it is stored. The seed is text, since it may not fit a JSON number. Older rows end at `steps`. */
type Row = [
  seed: string,
  task: string | null,
  wrapperSet: string,
  won: number,
  steps: number,
  score?: number,
  envReturn?: number | null,
  played?: number,
  isPicked?: number,
  help?: Help,
];

/** The part of a journal that has not been stored yet. */
interface JournalChange {
  /** The batches that were stored before are to be deleted first. */
  readonly replaces: boolean;
  readonly batch: string;
}

/** The trainer's episodes since the last round, oldest first. A curriculum's History stores them. */
export class TrainingJournal {
  readonly wins = new TrainerWins();
  readonly questions = new QuestionLog();
  /** They come from a policy that has not yet learnt to avoid any action. They are not stored. */
  readonly firstLosses: (TrainerWin & { readonly terminated: boolean })[] = [];
  /** The trainers' streams that are open on this server. */
  readonly trainers = new Set<Pick<TrainerLanes, "runningSteps" | "leases">>();
  private entries: JournalEntry[] = [];
  /** Steps of all the episodes that are over, and how many steps rounds have read. */
  private endedSteps = 0;
  private forgottenSteps = 0;
  private dropped = 0;
  /** How many entries are stored, or undefined if the store holds some that have been dropped. */
  private saved: number | undefined = 0;

  /** Takes up the stored batches, before any episode is recorded. */
  restore(batches: readonly string[]): void {
    this.entries = batches
      .flatMap((batch): Row[] => JSON.parse(batch))
      .map(([seed, id, wrapperSet, won, steps, score, envReturn, played, isPicked, help]) => ({
        task: { seed: BigInt(seed), id: id ?? undefined },
        wrapperSet,
        won: won === 1,
        score: score ?? won,
        envReturn: envReturn ?? undefined,
        steps,
        played: played ?? steps,
        isPicked: isPicked === 1,
        ...(help && { help }),
      }));
    for (const entry of this.entries) this.tally(entry);
    this.endedSteps = sum(this.entries.map(({ steps }) => steps));
    this.saved = this.entries.length;
  }

  /** Undefined if the store is up to date. Call `markSaved` once the change is stored. */
  unsaved(): JournalChange | undefined {
    const { entries, saved } = this;
    if (saved === entries.length) return undefined;
    const added = entries.slice(Math.max(saved ?? 0, entries.length - MAX_ENTRIES));
    const rows = added.map(
      ({ task, wrapperSet, won, steps, score, envReturn, played, isPicked, help }): Row => [
        String(task.seed),
        task.id ?? null,
        wrapperSet,
        Number(won),
        steps,
        score,
        envReturn ?? null,
        played,
        Number(isPicked),
        ...((help ? [help] : []) as [Help?]),
      ],
    );
    return { replaces: saved === undefined, batch: JSON.stringify(rows) };
  }

  markSaved(): void {
    this.saved = this.entries.length;
  }

  /** A fault that the policy may have caused is a loss. An outage says nothing of the policy. */
  record(episodes: readonly Episode[]): void {
    for (const episode of episodes) {
      const { seed = 0n, task: id, set, isPicked = false } = episode.plan;
      this.countSteps(episode);
      if (episode.fault?.kind === "outage") continue;
      const help = helpOf(episode);
      const entry = {
        task: { seed, id },
        wrapperSet: set.hash,
        won: isWin(episode),
        score: episode.result?.verdict?.score ?? 0,
        envReturn: episode.result?.envReturn,
        steps: stepsOf(episode),
        played: episode.steps,
        isPicked,
        ...(help && { help }),
      };
      this.entries.push(entry);
      this.tally(entry);
    }
    if (this.entries.length > 2 * MAX_ENTRIES) this.drop(this.entries.length - MAX_ENTRIES);
  }

  private tally({ task, help, won, score }: JournalEntry): void {
    if (help) this.questions.add(task, help, scoreOf(won, score));
  }

  /** For an episode that gets no entry. */
  countSteps(episode: Unfinished): void {
    this.endedSteps += stepsOf(episode);
  }

  /** Takes in the episodes that trainers have played under leases. */
  catchUp(): void {
    for (const { leases } of this.trainers) leases?.catchUp();
  }

  read(): JournalReading {
    this.catchUp();
    const steps = this.endedSteps + sum([...this.trainers].map((each) => each.runningSteps));
    const wins = this.wins.all;
    const end = this.dropped + this.entries.length;
    return {
      entries: this.entries.slice(-MAX_ENTRIES),
      steps: Math.max(0, steps - this.forgottenSteps),
      wins,
      forget: (options) => {
        this.drop(Math.max(0, end - this.dropped));
        this.forgottenSteps = Math.max(this.forgottenSteps, steps);
        if (!options?.keepsWins) this.wins.remove(wins);
      },
    };
  }

  private drop(count: number): void {
    this.entries = this.entries.slice(count);
    this.dropped += count;
    if (count > 0) this.saved = undefined;
  }
}

function stepsOf({ steps, replayed, plan }: Unfinished): number {
  return steps + (replayed ?? plan.set.bounds.replayed);
}

/** The actions of an episode that the trainer won, under the curriculum's own wrappers alone. */
interface TrainerWin {
  readonly task: Task;
  readonly actions: readonly Json[];
}

const MAX_WINS = 16;

/** The trainer's shortest wins, one for each task, shortest first. */
export class TrainerWins {
  all: readonly TrainerWin[] = [];

  /** Most wins are not kept, so their actions are read only when they are. */
  offer(task: Task, length: number, readActions: () => readonly Json[]): void {
    const { all } = this;
    if (length >= (all[MAX_WINS - 1]?.actions.length ?? Infinity)) return;
    const known = all.find((win) => win.task.seed === task.seed && win.task.id === task.id);
    if (known && known.actions.length <= length) return;
    this.all = [...all.filter((win) => win !== known), { task, actions: readActions() }]
      .sort((a, b) => a.actions.length - b.actions.length)
      .slice(0, MAX_WINS);
  }

  remove(wins: readonly TrainerWin[]): void {
    this.all = this.all.filter((win) => !wins.includes(win));
  }
}
