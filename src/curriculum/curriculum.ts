import pLimit from "p-limit";
import type { Observer } from "rxjs";
import { conflict, invalid, RiglineError } from "../core/errors.js";
import { type UserDocument, withDocument } from "../core/input/document.js";
import { canonicalJson, type Json, type JsonObject, show } from "../core/json.js";
import { Random } from "../core/random.js";
import { resolveTasks } from "../core/task-pool.js";
import { showTask, type Task, type TaskSelection } from "../core/tasks.js";
import { bindTask, drawHookSeed, type EpisodePlan } from "../lanes/episode.js";
import { type Draw, groupSeed, type Planner } from "../lanes/planner.js";
import { type EpochRow, epochWrites, wrapperSetWrite } from "../store/epoch-writes.js";
import type { Store } from "../store/store.js";
import { mapInTurns } from "../util/turns.js";
import { compileWrappers, type Target } from "../wrappers/config/compile.js";
import { SnapshotCache } from "../wrappers/snapshots/cache.js";
import type { WrapperSet } from "../wrappers/wrapper-set.js";
import { type Definition, parseSettings, type Settings } from "./definition.js";
import type { EpochOrigin, RigEvent } from "./events.js";
import { type GroupPins, RecentPins } from "./groups.js";
import type { History } from "./history.js";
import { TrainingJournal } from "./journal.js";
import { Epoch, type Lesson } from "./lesson.js";
import { atLessonValues, checkValuesAccepted } from "./parameter-sets.js";
import { ParameterPath } from "./parameters.js";
import { isHeldOutByDefault, MAX_DRAWS, Split } from "./split.js";
import { mapStoredLessons, storedEpoch } from "./stored-epochs.js";

export interface LessonRequest {
  readonly wrappers: UserDocument;
  readonly tasks?: TaskSelection | undefined;
  readonly weight?: number | undefined;
  /** Values of the curriculum's parameters, as a typed JSON object. */
  readonly parameters?: string | undefined;
}

/** What is stored with an epoch's lessons. Without `memory`, the last epoch's is kept. */
interface Extras {
  readonly memory?: Json | undefined;
  readonly report?: Json | undefined;
  readonly key?: string | undefined;
}

/** Keeps the draw of lessons apart from other uses of a lane's seed. */
const DRAW_STREAM = 3;
const GROUP_STREAM = 21;

const MAX_KEY_LENGTH = 200;

/** A named, stored sequence of epochs. Streams hold this object, so a new epoch reaches them at once. */
export class Curriculum {
  readonly split: Split;
  readonly parameters: ParameterPath | undefined;
  readonly journal = new TrainingJournal();
  /** The record of episodes for reports. It is kept only with a data folder or a dashboard. */
  history: History | undefined;
  epoch: Epoch;
  /** What the rigger and its designer carry from one round to the next. */
  memory: Json = null;
  /** Whether trainers' lanes record their actions, so that the journal can keep their wins. */
  wantsWins = true;
  /** Whether a follower had a trainer's stream open on it, when the lead last asked. */
  hasLanesOnFollowers = false;
  /** The epoch in which each GRPO group's key was first used. A follower asks its lead instead. */
  pins: GroupPins = new RecentPins(
    () => this.epoch,
    (number) => this.load(this.stored(number)),
  );
  private parsed: { given: Definition["settings"]; settings: Settings } | undefined;
  private cached: { target: Target; snapshots: SnapshotCache } | undefined;
  private readonly roundQueue = pLimit(1);
  private readonly commitQueue = pLimit(1);
  /** The latest epoch that a user set. If it changes during a round, that round is refused. */
  private lastSet = 0;
  private lastSetBeforeRound: number | undefined;
  private roundKey: string | undefined;

  constructor(
    readonly name: string,
    public definition: Definition,
    public target: Target,
    /** The curriculum's own `wrappers=`, which are innermost in every lesson. */
    readonly base: WrapperSet,
    private readonly store: Store,
    private readonly events: Observer<RigEvent>,
  ) {
    this.split = new Split(target.description, definition.tasks, definition.heldOut);
    this.parameters = definition.parameters && new ParameterPath(definition.parameters);
    this.epoch = new Epoch(0, [this.lesson(base, undefined, 1)]);
  }

  get isInRound(): boolean {
    return this.lastSetBeforeRound !== undefined;
  }

  /** Whether any trainer's stream is open on it. Streams of held-out tasks do not count. */
  get hasOpenLanes(): boolean {
    return this.journal.trainers.size > 0 || this.hasLanesOnFollowers;
  }

  /** The rounds' snapshots. They are dropped when `target` changes, since its code may have too. */
  get snapshots(): SnapshotCache {
    const { target } = this;
    if (this.cached?.target !== target) this.cached = { target, snapshots: new SnapshotCache() };
    return this.cached.snapshots;
  }

  get settings(): Settings {
    const given = this.definition.settings;
    if (this.parsed?.given !== given) this.parsed = { given, settings: parseSettings(given) };
    return this.parsed.settings;
  }

  /** Draws from the current epoch, or from the one that a group's key is pinned to. */
  readonly planner: Planner = Object.assign((draw: Draw) => this.plan(this.epoch, draw), {
    pinned: async (keys: readonly string[]) =>
      (await this.pins.pin(keys)).map((epoch) => (draw: Draw) => this.plan(epoch, draw)),
  });

  /**
   * Draws the lesson and the task for one episode. The lane's seed, or its group's key, seeds only
   * this draw. The environment is reset with the seed of the task that is drawn.
   */
  plan(epoch: Epoch, { laneSeed, count, task: id, options, group }: Draw): EpisodePlan {
    const random =
      group === undefined
        ? new Random(laneSeed, DRAW_STREAM, count)
        : new Random(groupSeed(group) ^ this.definition.seed, GROUP_STREAM);
    const lesson = id === undefined ? epoch.draw(random) : this.lesson(this.base, { ids: [id] }, 1);
    const { seed, id: task } = this.drawTask(lesson, random);
    const isPicked = lesson.pool !== undefined;
    const { set, tasks = this.definition.tasks } = lesson;
    const isRepeat = set.boundTo.seed !== undefined || (tasks !== undefined && "seeds" in tasks);
    const hookSeed = isRepeat || set.hasLessonStage ? drawHookSeed(set, random) : undefined;
    return { seed, task, options, set, hookSeed, epoch: epoch.number, isPicked };
  }

  /** One of the lesson's tasks, such that no leg of a Chain plays a held-out one either. */
  drawTask({ set, pool }: Pick<Lesson, "set" | "pool">, random: Random): Task {
    let problem = "";
    for (let draw = 0; draw < MAX_DRAWS; draw++) {
      const task = bindTask(pool ? pool.draw(random) : this.split.drawTraining(random), set);
      const leak = this.heldOutLeg(set, task.seed);
      if (!leak) return task;
      problem = `A Chain's leg would play ${showTask(leak.task)} of ${leak.env}, which is held out. Give the leg a training task.`;
    }
    throw invalid(problem);
  }

  /** The first leg that would play a held-out task, in an episode with this seed. */
  heldOutLeg(set: WrapperSet, seed: Task["seed"]) {
    return set
      .legTasks(seed)
      .find(({ env, description, task }) =>
        env === this.target.ref.id
          ? this.split.heldOut.has(task)
          : isHeldOutByDefault(description, task),
      );
  }

  /** Checks a lesson's tasks against its wrappers and the held-out tasks. */
  lesson(set: WrapperSet, tasks: TaskSelection | undefined, weight: number): Lesson {
    if (!(weight >= 0 && Number.isFinite(weight))) {
      throw invalid(`A lesson's weight must be a finite number, 0 or more, not ${weight}.`);
    }
    const pool = tasks && resolveTasks(tasks, this.target.description);
    if (pool) this.split.refuseHeldOut(pool, "A lesson cannot train on a held-out task");
    const { seed, id } = set.boundTo;
    const isOther = (task: Task) =>
      tasks && "seeds" in tasks ? task.seed !== (seed ?? task.seed) : task.id !== (id ?? task.id);
    const stray = pool?.list(2).find(isOther);
    if (stray) {
      const problem = `The lesson names ${showTask(stray)}, but its Stage is bound to ${showTask(bindTask(stray, set))}.`;
      throw invalid(problem);
    }
    this.split.refuseHeldOut(
      this.drawTask({ set, pool }, new Random(0n)),
      "A Stage is bound to a held-out task",
    );
    return { set: set.asLessonOn(this.base), tasks, pool, weight };
  }

  /**
   * Starts a new epoch with exactly these lessons, and returns its number. `key` is an idempotency
   * key: a second call with the same one changes nothing, and returns the first call's epoch.
   */
  async set(requests: readonly LessonRequest[], key?: string): Promise<number> {
    const lessons = await this.checked(requests);
    await checkValuesAccepted(
      this,
      lessons.map(({ set }) => set),
    );
    return this.commitOnce(lessons, "set", key);
  }

  private checked(requests: readonly LessonRequest[]): Promise<Lesson[]> {
    return mapInTurns(requests, async ({ wrappers, tasks, weight = 1, parameters }, index) => {
      try {
        const own = await withDocument(wrappers, (data) => compileWrappers(data, this.target));
        const set = await atLessonValues(this, this.onBase(own), own.parameters, parameters);
        return this.lesson(set, tasks, weight);
      } catch (error) {
        const { code, message } = RiglineError.from(error);
        throw new RiglineError(code, `Lesson ${index}: ${message}`, { cause: error });
      }
    });
  }

  /** Stores a new curriculum and these later epochs in one transaction, checking each as `set` does. */
  async createWith(
    later: readonly (readonly LessonRequest[])[],
    onProgress?: (epochs: number, total: number) => void,
  ): Promise<void> {
    const first = this.epoch;
    const all = [await this.writesOf(first, "created", {})];
    let last = first;
    for (const requests of later) {
      onProgress?.(last.number, later.length);
      try {
        last = new Epoch(last.number + 1, await this.checked(requests));
      } catch (error) {
        const { code, message } = RiglineError.from(error);
        throw new RiglineError(code, `Epoch ${last.number + 1}: ${message}`, { cause: error });
      }
      all.push(await this.writesOf(last, "set", {}));
    }
    const [writes, sets] = [all.flatMap(([rows]) => rows), all.flatMap(([, rows]) => rows)];
    await this.store.commit(writes, sets);
    this.activate(first, "created");
    if (last !== first) this.activate(last, "set");
  }

  /** Starts a new epoch with an old one's lessons, unless `key` has started one. Returns its number. */
  async rollback(number: number, key?: string): Promise<number> {
    return this.commitOnce((await this.load(this.stored(number))).lessons, "rollback", key);
  }

  /** As `rollback`, and the rigger's memory goes back too. The later epochs stay in the store. */
  async restore(number: number, key?: string): Promise<number> {
    const row = this.stored(number);
    const { lessons } = await this.load(row);
    return this.commitQueue(async () => {
      const earlier = this.startedBy(key, "rollback");
      if (earlier) return earlier.number;
      const memory = { ...(row.memory as JsonObject | null), restoredFrom: number };
      await this.commitNow(lessons, "rollback", { memory, key });
      // These episodes tell of a later policy than the one that goes on from here.
      this.journal.read().forget();
      this.journal.questions.read().forget();
      this.history?.save();
      this.wantsWins = true;
      return this.epoch.number;
    });
  }

  /** The numbers of the epochs that led to the current one, without those that `restore` went back over. */
  lineage(): number[] {
    const numbers: number[] = [];
    for (let number = this.epoch.number; number >= 0; ) {
      numbers.push(number);
      const isRollback = this.store.epochStart(this.name, number)?.origin === "rollback";
      const from = isRollback && (this.stored(number).memory as JsonObject | null)?.restoredFrom;
      number = typeof from === "number" ? from : number - 1;
    }
    return numbers.reverse();
  }

  /** The epoch that an earlier call of this kind started with this key. */
  startedBy(key: string | undefined, origin: EpochOrigin): EpochRow | undefined {
    if (!key) return undefined;
    if ([...key].length > MAX_KEY_LENGTH || /\p{Cc}/u.test(key)) {
      const rule = `1 to ${MAX_KEY_LENGTH} printable characters`;
      throw invalid(`A key must be ${rule}, not ${show(key)}.`);
    }
    const row = this.store.epochWithKey(this.name, key);
    if (!row || row.origin === origin) return row;
    const problem = `Another kind of call started epoch ${row.number} with the key ${show(key)}.`;
    throw conflict(`${problem} Use a new key.`);
  }

  private commitOnce(lessons: readonly Lesson[], origin: EpochOrigin, key: string | undefined) {
    return this.commitQueue(async () => {
      const earlier = this.startedBy(key, origin);
      if (!earlier) await this.commitNow(lessons, origin, { key });
      return (earlier ?? this.epoch).number;
    });
  }

  /** Stores the next epoch whole, and only then lets lanes draw from it. */
  commit(
    lessons: readonly Lesson[],
    origin: EpochOrigin,
    memory?: Json,
    report?: Json,
  ): Promise<void> {
    const key = origin === "rigger" ? this.roundKey : undefined;
    return this.commitQueue(() => this.commitNow(lessons, origin, { memory, report, key }));
  }

  private async commitNow(lessons: readonly Lesson[], origin: EpochOrigin, extras: Extras) {
    if (origin === "rigger") this.refuseOvertakenRound();
    const epoch = new Epoch(origin === "created" ? 0 : this.epoch.number + 1, lessons);
    const { memory = this.memory } = extras;
    await this.store.commit(...(await this.writesOf(epoch, origin, { ...extras, memory })));
    this.memory = memory;
    this.activate(epoch, origin);
  }

  /** The epoch's rows, and those of its wrapper sets. */
  private async writesOf(
    { number, lessons }: Epoch,
    origin: EpochOrigin,
    { memory = null, report, key }: Extras,
  ) {
    const sets = await mapInTurns(lessons, ({ set }) => wrapperSetWrite(set));
    const stored = lessons.map(({ set, tasks, weight }) => ({
      wrapperSet: set.hash,
      tasks,
      weight,
    }));
    const row = { number, origin, lessons: stored as Json, memory, report };
    const definition = origin === "created" ? (this.definition as Json) : undefined;
    return [await epochWrites(this.name, row, { key, definition }), sets] as const;
  }

  private activate(epoch: Epoch, origin: EpochOrigin): void {
    this.epoch = epoch;
    for (const { leases } of this.journal.trainers) leases?.revoke();
    if (origin !== "rigger") this.lastSet = epoch.number;
    this.events.next({
      type: "epoch",
      curriculum: this.name,
      number: epoch.number,
      lessons: epoch.lessons.length,
      origin,
    });
  }

  /** Loads the latest stored epoch. */
  async resume(): Promise<void> {
    const row = this.stored();
    this.epoch = await this.load(row);
    this.memory = row.memory;
  }

  stored(number?: number): EpochRow {
    return storedEpoch(this.store, this.name, number);
  }

  /** Runs rounds one at a time. If `key` has already started an epoch, it returns that report. */
  inTurn<Report>(round: () => Promise<Report>, key?: string): Promise<Report> {
    const { lastSet } = this;
    return this.roundQueue(async () => {
      const earlier = this.startedBy(key, "rigger");
      if (earlier) return earlier.report as Report;
      [this.lastSetBeforeRound, this.roundKey] = [lastSet, key];
      try {
        this.refuseOvertakenRound();
        return await round();
      } finally {
        this.lastSetBeforeRound = this.roundKey = undefined;
      }
    });
  }

  private refuseOvertakenRound(): void {
    if ((this.lastSetBeforeRound ?? this.lastSet) === this.lastSet) return;
    const problem = `Epoch ${this.lastSet} of "${this.name}" was set after this round was asked for`;
    throw conflict(
      `${problem}, so that epoch is kept and the round changes nothing. Call end_epoch again for a round on the new epoch.`,
    );
  }

  async load(row: EpochRow): Promise<Epoch> {
    const lessons = await mapStoredLessons(this.store, row, async ({ set, tasks, weight }) =>
      this.lesson(await compileWrappers(set.data, this.target), tasks, weight),
    );
    return new Epoch(row.number, lessons);
  }

  /** Puts `base` inside a set, unless it is there already, as in a set copied from a report. */
  private onBase(set: WrapperSet): WrapperSet {
    const { length } = this.base.wrappers;
    if (length === 0) return set;
    const innermost = ({ wrappers }: WrapperSet) =>
      wrappers.slice(0, length).map(({ data }) => data);
    const hasBase = canonicalJson(innermost(set)) === canonicalJson(innermost(this.base));
    return hasBase ? set : this.base.with(set.wrappers);
  }
}
