import type { Observer } from "rxjs";
import type { EnvironmentSource } from "../core/environment.js";
import { conflict, messageOf, RiglineError } from "../core/errors.js";
import { canonicalJson, contentHash, type Json, parseJson } from "../core/json.js";
import { environmentIdentity } from "../curriculum/curricula.js";
import { Curriculum } from "../curriculum/curriculum.js";
import { type Definition, definitionSchema } from "../curriculum/definition.js";
import type { EpochOrigin, RigEvent } from "../curriculum/events.js";
import { MAX_PINS } from "../curriculum/groups.js";
import type { Epoch } from "../curriculum/lesson.js";
import type { Store } from "../store/store.js";
import { loadOnce, lruCache } from "../util/cache.js";
import type * as pb from "../wire/generated/messages.js";
import { compileWrappers, targetOf } from "../wrappers/config/compile.js";
import { LeadLost } from "./channel.js";
import type { Link } from "./link.js";
import type { EpochSnapshot } from "./messages.js";

export interface Local {
  readonly environments: EnvironmentSource;
  readonly store: Store;
  readonly events: Observer<RigEvent>;
}

const OLD_EPOCHS_KEPT = 4;

/** A follower's copy of one curriculum. Nothing is loaded until a client or the lead needs it. */
export class Replica {
  /** Why its streams are on an older epoch than the lead's, or "". */
  problem = "";
  private curriculum: Curriculum | undefined;
  private loaded: EpochSnapshot | undefined;
  private turn: Promise<unknown> = Promise.resolve();
  private epochs = lruCache<Promise<Epoch>>(OLD_EPOCHS_KEPT);
  private readonly pinned = lruCache<number>(MAX_PINS);

  constructor(
    public snapshot: EpochSnapshot,
    private readonly local: Local,
    private readonly link: Link,
  ) {}

  get hasOpenLanes(): boolean {
    return this.curriculum?.hasOpenLanes ?? false;
  }

  /** At the lead's latest epoch. It throws if this server cannot serve that. */
  get(): Promise<Curriculum> {
    const result = this.turn.then(() => this.load());
    this.turn = result.catch(() => {});
    return result;
  }

  /** Returns once open streams draw from the epoch, or `problem` says why they cannot. */
  async update(snapshot: EpochSnapshot): Promise<void> {
    if (canonicalJson({ ...snapshot }) !== canonicalJson({ ...this.snapshot })) {
      // Only a lead that lost its store goes back, and then its old numbers mean other lessons.
      if (snapshot.number <= this.snapshot.number) this.epochs = lruCache(OLD_EPOCHS_KEPT);
      this.snapshot = snapshot;
    }
    await this.turn;
    if (this.curriculum) await this.get().catch(() => {});
  }

  private async load(): Promise<Curriculum> {
    const { snapshot } = this;
    const { curriculum: name, number } = snapshot;
    if (this.curriculum && this.loaded === snapshot) return this.curriculum;
    try {
      const definition = definitionSchema.parse(parseJson(snapshot.definitionJson));
      const known = this.curriculum;
      const isSame = known && fixedPartOf(known.definition) === fixedPartOf(definition);
      const curriculum = isSame ? known : await this.create(name, definition);
      const epoch = await this.epochOf(curriculum, snapshot);
      const isNews = known && epoch.number !== known.epoch.number;
      const ref = { ...curriculum.target.ref, stepTimeout: definition.env.stepTimeout };
      Object.assign(curriculum, { definition, epoch, target: { ...curriculum.target, ref } });
      this.epochs.set(String(number), Promise.resolve(epoch));
      [this.curriculum, this.loaded, this.problem] = [curriculum, snapshot, ""];
      const [lessons, origin] = [epoch.lessons.length, snapshot.origin as EpochOrigin];
      if (isNews)
        this.local.events.next({ type: "epoch", curriculum: name, number, lessons, origin });
      return curriculum;
    } catch (error) {
      const problem = `The follower cannot serve epoch ${number} of "${name}". ${messageOf(error)}`;
      if (this.curriculum) this.problem = problem;
      throw new RiglineError(RiglineError.from(error).code, problem, { cause: error });
    }
  }

  private async create(name: string, definition: Definition): Promise<Curriculum> {
    const { environments, store, events } = this.local;
    const target = await targetOf(environments, definition.env);
    if (canonicalJson(environmentIdentity(target)) !== canonicalJson(definition.identity)) {
      const problem = `${definition.env.id} has another name or other spaces here than on the lead.`;
      throw conflict(`${problem} Install the same version on both.`);
    }
    const base = await compileWrappers(definition.wrappers, target);
    const curriculum = new Curriculum(name, definition, target, base, store, events);
    // Only the lead runs rounds, so nothing here would read them.
    curriculum.wantsWins = false;
    curriculum.pins = { pin: (keys) => this.pin(curriculum, keys) };
    return curriculum;
  }

  private epochOf(curriculum: Curriculum, snapshot: EpochSnapshot): Promise<Epoch> {
    const { store } = this.local;
    const { number, origin, lessonsJson, wrapperSetsJson } = snapshot;
    store.transaction(() => wrapperSetsJson.map((text) => store.putWrapperSet(parseJson(text))));
    return curriculum.load({ number, origin, lessons: parseJson(lessonsJson), memory: null });
  }

  /** The lead decides. Without it, a key keeps the epoch that it had here, or takes the last one. */
  private async pin(curriculum: Curriculum, groups: readonly string[]): Promise<Epoch[]> {
    const { name } = curriculum;
    const decided = await this.link.live?.channel
      .unary<pb.PinGroupsResponse__Output>("ClusterService.PinGroups", {
        curriculum: name,
        groups,
      })
      .catch((error) => {
        if (!(error instanceof LeadLost)) throw error;
      });
    const { epoch: current } = curriculum;
    const epochs = new Map([[current.number, Promise.resolve(current)]]);
    return Promise.all(
      groups.map((key, index) => {
        const hash = contentHash(key);
        const number = decided?.epochs[index] ?? this.pinned.get(hash) ?? current.number;
        this.pinned.set(hash, number);
        const epoch = epochs.get(number) ?? this.otherEpoch(curriculum, number);
        epochs.set(number, epoch);
        return epoch;
      }),
    );
  }

  private otherEpoch(curriculum: Curriculum, number: number): Promise<Epoch> {
    return loadOnce(this.epochs, String(number), async () =>
      this.epochOf(curriculum, await this.link.snapshot(curriculum.name, number)),
    );
  }
}

function fixedPartOf(definition: Definition): string {
  const { stepTimeout: _, ...env } = definition.env;
  return canonicalJson({ ...definition, env, witnesses: [], settings: {} } as Json);
}
