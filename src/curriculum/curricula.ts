import type { Subject } from "rxjs";
import type { EnvironmentRef, EnvironmentSource } from "../core/environment.js";
import { conflict, invalid, notFound, RiglineError } from "../core/errors.js";
import { type UserDocument, withDocument } from "../core/input/document.js";
import { maskPasswords, withMaskedId } from "../core/input/passwords.js";
import {
  canonicalJson,
  contentHash,
  isList,
  type Json,
  type JsonObject,
  parseObject,
  show,
} from "../core/json.js";
import { misfit } from "../core/membership.js";
import type { Seed } from "../core/random.js";
import { spaceOutline } from "../core/spaces.js";
import { SeedSet, showTask, type TaskSelection, taskKey } from "../core/tasks.js";
import { inspectEnvironment } from "../envs/fingerprint/environment.js";
import type { Store } from "../store/store.js";
import { at } from "../util/arrays.js";
import { changedParts } from "../util/code-fingerprint.js";
import { suggest } from "../util/text.js";
import { compileWrappers, type Target } from "../wrappers/config/compile.js";
import { changedEnvironment, checkStagesReplay, fingerprintOfLegs } from "./changes.js";
import { Curriculum, type LessonRequest } from "./curriculum.js";
import {
  type Definition,
  parseSettings,
  type StoredDefinition,
  storedDefinitionSchema,
} from "./definition.js";
import type { RigEvent } from "./events.js";
import { hasHeldOutSeeds, withHeldOutSeeds } from "./held-out-seeds.js";
import { History } from "./history.js";
import { atTargets, checkPath } from "./parameter-sets.js";
import { type Declared, parametersFor, withTargets, withTargetsNamed } from "./parameters.js";
import { type Recording, requireWins, showRecording } from "./recorded-witnesses.js";
import { checkHeldOutUnmoved, isRefused, loadingStored } from "./unplayable.js";

export interface WitnessRequest {
  readonly seed?: Seed | undefined;
  readonly id?: string | undefined;
  readonly actions: Json;
  /** With it, the witness must win on replay. */
  readonly recording?: Recording | undefined;
}

/** On reopening, whatever is left out keeps its stored value. */
export interface OpenRequest {
  readonly name: string;
  readonly ref?: EnvironmentRef | undefined;
  readonly wrappers?: UserDocument | undefined;
  /** By default they are the environment's own. An empty one says that there are none. */
  readonly parameters?: Declared | undefined;
  readonly seed?: Seed | undefined;
  readonly tasks?: TaskSelection | undefined;
  readonly heldOut?: TaskSelection | undefined;
  readonly witnesses?: readonly WitnessRequest[] | undefined;
  readonly settings?: JsonObject | undefined;
  /** Keeps the curriculum although its environment's code or data has changed, or needs other arguments to load. */
  readonly acceptChanges?: boolean | undefined;
  /** For a call that only uses the curriculum, perhaps on a copy of the store. */
  readonly storesNothing?: boolean | undefined;
  /** With it, the name must be new. */
  readonly imported?: Imported | undefined;
}

/** What a curriculum's file holds beyond the definition. */
export interface Imported {
  /** A hash of the spaces that its lessons were made for. */
  readonly spaces: string | undefined;
  /** From epoch 1 on. */
  readonly epochs: readonly (readonly LessonRequest[])[];
  readonly onProgress?: ((epochs: number, total: number) => void) | undefined;
}

const MAX_NAME_LENGTH = 200;

/** A server's curricula, each loaded once. */
export class Curricula {
  private readonly loaded = new Map<string, Curriculum>();
  private readonly opening = new Map<string, Promise<unknown>>();
  /** What has changed in a loaded curriculum's environment. It can be read, but not played. */
  private readonly changes = new Map<string, string>();

  constructor(
    private readonly environments: EnvironmentSource,
    private readonly store: Store,
    private readonly events: Subject<RigEvent>,
    private readonly keepsHistory = false,
  ) {
    events.subscribe({
      next: (event) => {
        if (event.type !== "episodes" || event.curriculum === undefined) return;
        const curriculum = this.loaded.get(event.curriculum);
        curriculum?.journal.record(event.episodes);
        curriculum?.history?.record(event.episodes);
      },
      complete: () => {
        for (const { history } of this.loaded.values()) history?.save();
      },
    });
  }

  /** Without loading it, which would start its environment. */
  ifLoaded(name: string): Curriculum | undefined {
    return this.loaded.get(name);
  }

  async get(name: string, { onlyReads = false } = {}): Promise<Curriculum> {
    const curriculum = this.loaded.get(name) ?? (await this.open({ name, storesNothing: true }));
    const changed = this.changes.get(name);
    if (changed && !onlyReads) throw changedEnvironment(name, changed);
    return curriculum;
  }

  /** Creates or reopens. Calls for one name run in turn, so that two creators agree. */
  open(request: OpenRequest): Promise<Curriculum> {
    const { name } = request;
    const result = (this.opening.get(name) ?? Promise.resolve()).then(() => this.openNow(request));
    const settled: Promise<unknown> = result
      .catch(() => {})
      .then(() => this.opening.get(name) === settled && this.opening.delete(name));
    this.opening.set(name, settled);
    return result;
  }

  private async openNow(request: OpenRequest): Promise<Curriculum> {
    const { name } = request;
    if (name === "" || name.length > MAX_NAME_LENGTH || /\p{Cc}/u.test(name)) {
      const rule = `1 to ${MAX_NAME_LENGTH} printable characters`;
      throw invalid(`A curriculum's name must be ${rule}, not ${show(name)}.`);
    }
    const stored = this.store.curriculum(name);
    if (stored !== undefined && request.imported) {
      const problem = `There is a curriculum ${show(name)} already. Import under another name.`;
      throw conflict(problem);
    }
    const curriculum = await (stored === undefined
      ? this.create(request)
      : this.reopen(request, storedDefinitionSchema.parse(stored)));
    if (this.keepsHistory) curriculum.history ??= new History(curriculum, this.store);
    // A script that opens an idle curriculum was not training on it until now.
    if (!curriculum.hasOpenLanes && !curriculum.isInRound) curriculum.history?.clock.pause();
    this.loaded.set(name, curriculum);
    return curriculum;
  }

  private async create(request: OpenRequest): Promise<Curriculum> {
    const { name, seed = 0n, tasks, heldOut, imported } = request;
    if (!request.ref?.id) {
      const names = this.store.curricula().map((each) => each.name);
      throw notFound(
        `There is no curriculum ${show(name)}. Give env= to create it.${suggest(name, names)}`,
      );
    }
    const { environments } = this;
    const inspect = (ref: EnvironmentRef, parameters: Declared | undefined) =>
      inspectEnvironment(environments, ref).catch((error) => {
        throw withTargetsNamed(error, ref, parameters);
      });
    const given = withTargets(request.ref, request.parameters);
    const first = await inspect(given, request.parameters);
    const parameters = parametersFor(request.parameters, first.description);
    const told = first.description.takesHeldOutSeeds ? withHeldOutSeeds(given, heldOut) : given;
    const ref = withTargets(told, parameters);
    const { description, fingerprint } =
      ref.kwargs === given.kwargs ? first : await inspect(ref, parameters);
    const target = { environments, ref: withMaskedId(ref), description };
    if (imported?.spaces !== undefined && imported.spaces !== environmentIdentity(target)[1]) {
      const problem = `${ref.id} has other spaces here than it had where the curriculum was made, so its lessons may not fit.`;
      throw conflict(`${problem} To import it anyway, remove "spaces" from the file.`);
    }
    const base = await baseOf(request, parameters, target);
    const { pythonCallable: _, ...env } = target.ref;
    const fixed = {
      env,
      identity: environmentIdentity(target),
      fingerprint: { ...fingerprint, ...(await fingerprintOfLegs(environments, base.wrappers)) },
      ...(parameters && { parameters }),
      wrappers: base.data,
      seed,
      tasks,
      heldOut,
    };
    const definition: StoredDefinition = { ...fixed, witnesses: [], settings: {} };
    const curriculum = new Curriculum(name, definition, target, base, this.store, this.events);
    await checkPath(curriculum);
    curriculum.definition = await amended(curriculum, request);
    await curriculum.createWith(imported?.epochs ?? [], imported?.onProgress);
    return curriculum;
  }

  private async reopen(request: OpenRequest, stored: StoredDefinition): Promise<Curriculum> {
    const { name, ref, seed, tasks, heldOut, acceptChanges } = request;
    const mustMatch = (what: string, ...both: unknown[]) => {
      const [was, given] = both.map((each) => maskPasswords(each as Json));
      if (given === undefined || canonicalJson(was ?? null) === canonicalJson(given)) return;
      const had = was === undefined ? `the default ${what}` : `${what} ${show(was)}`;
      const problem = `Curriculum "${name}" was made with ${had}, not ${show(given)}.`;
      throw conflict(`${problem} To create a new curriculum, use another name.`);
    };
    mustMatch("the environment", stored.env.id, ref?.id || undefined);
    mustMatch("parameters", stored.parameters ?? {}, request.parameters);
    const { environments } = this;
    const known = this.loaded.get(name);
    const pythonCallable = ref?.pythonCallable ?? known?.target.ref.pythonCallable;
    const loadable = { ...stored.env, id: ref?.id || stored.env.id, pythonCallable };
    const heldOutSeeds = hasHeldOutSeeds(stored.env) ? stored.heldOut : undefined;
    const kwargs =
      ref?.kwargs && withTargets(withHeldOutSeeds(ref, heldOutSeeds), stored.parameters).kwargs;
    // Arguments with which the environment does not load are the only ones that may be replaced.
    const isMended = acceptChanges && kwargs && !known && (await isRefused(environments, loadable));
    if (!isMended)
      mustMatch("env_kwargs", parseObject(stored.env.kwargs ?? ""), kwargs && parseObject(kwargs));
    mustMatch("success rule", stored.env.success, ref?.success);
    mustMatch("max_episode_steps", stored.env.maxEpisodeSteps, ref?.maxEpisodeSteps);
    mustMatch("seed", stored.seed, seed);
    mustMatch("tasks", inOrder(stored.tasks), inOrder(tasks));
    mustMatch("held-out tasks", inOrder(stored.heldOut), inOrder(heldOut));

    const stepTimeout = ref?.stepTimeout ?? stored.env.stepTimeout;
    const env = { ...stored.env, ...(isMended && { kwargs }), stepTimeout };
    const namesEnvironment = Boolean(ref?.id);
    const hasNone = Object.keys(stored.fingerprint).length === 0;
    const looksAgain = !known || hasNone || namesEnvironment || acceptChanges;
    const { description, fingerprint: own } = looksAgain
      ? await loadingStored(name, () =>
          inspectEnvironment(environments, { ...env, id: loadable.id, pythonCallable }),
        )
      : { description: known.target.description, fingerprint: {} };
    const target = { environments, ref: withMaskedId({ ...env, pythonCallable }), description };
    mustMatch(
      "an environment whose name and hash of spaces were",
      stored.identity,
      environmentIdentity(target),
    );
    if (request.wrappers)
      mustMatch(
        "wrappers",
        stored.wrappers,
        (await baseOf(request, stored.parameters, target)).data,
      );

    const base = known?.base ?? (await compileWrappers(stored.wrappers, target));
    const now = {
      ...own,
      ...(looksAgain && (await fingerprintOfLegs(environments, base.wrappers))),
    };
    const changed = changedParts(stored.fingerprint, now);
    if (changed && !acceptChanges) {
      // A callable that is refused leaves the old one in use, but edited files are read again.
      if (!pythonCallable) this.changes.set(name, changed);
      if (namesEnvironment) throw changedEnvironment(name, changed);
    } else if (changed && known) refuseOtherTasks(known, target);

    const curriculum =
      known ??
      (await loadingStored(name, async () => {
        const resumed = new Curriculum(name, stored, target, base, this.store, this.events);
        checkHeldOutUnmoved(resumed, this.store);
        await resumed.resume();
        return resumed;
      }));
    if (!known && namesEnvironment && !acceptChanges) await checkStagesReplay(curriculum);
    const isKept = !changed || acceptChanges;
    const fingerprint = { ...stored.fingerprint, ...(isKept && now) };
    const definition = { ...(await amended(curriculum, request, target)), env, fingerprint };
    if (
      !request.storesNothing &&
      canonicalJson(definition as Json) !== canonicalJson(stored as Json)
    ) {
      this.store.transaction(() => this.store.putCurriculum(name, definition as Json));
    }
    curriculum.definition = definition;
    curriculum.target = target;
    if (looksAgain && isKept) this.changes.delete(name);
    return curriculum;
  }
}

/** A loaded curriculum has worked out its training and held-out tasks, and its streams draw from them. */
function refuseOtherTasks(known: Curriculum, target: Target): void {
  const tasksOf = ({ description }: Target) =>
    contentHash((description.tasks?.all ?? null) as Json);
  if (tasksOf(known.target) === tasksOf(target)) return;
  const problem = `The tasks of curriculum "${known.name}" have changed while this server had it open.`;
  throw conflict(`${problem} Restart the server, and reopen it with accept_changes=True.`);
}

async function baseOf({ wrappers }: OpenRequest, parameters: Declared | undefined, target: Target) {
  const own = wrappers
    ? withDocument(wrappers, (data) => compileWrappers(data, target))
    : compileWrappers([], target);
  return atTargets(await own, parameters, target);
}

export function environmentIdentity({ description }: Target): [string, string] {
  const { name, observationSpace, actionSpace } = description;
  return [name, contentHash([spaceOutline(observationSpace), spaceOutline(actionSpace)])];
}

/** The same tasks in any order are the same choice. */
function inOrder(selection: TaskSelection | undefined): TaskSelection | undefined {
  if (selection && "seeds" in selection) return { seeds: new SeedSet(selection.seeds).ranges };
  return selection && "ids" in selection ? { ids: [...new Set(selection.ids)].sort() } : selection;
}

/** The definition with the request's settings and witnesses. A task's new witness replaces its old one. */
async function amended(
  curriculum: Curriculum,
  request: OpenRequest,
  target = curriculum.target,
): Promise<Definition> {
  const { definition } = curriculum;
  const settings = { ...definition.settings, ...request.settings };
  parseSettings(settings);
  const given = request.witnesses ?? [];
  const added = given.map((witness) => checkWitness(curriculum, witness));
  const recorded = given.flatMap(({ recording }, index) =>
    recording ? { ...at(added, index), recording } : [],
  );
  await requireWins({ target, base: curriculum.base }, recorded);
  const byTask = new Map(
    [...definition.witnesses, ...added].map((witness) => [taskKey(witness), witness]),
  );
  return { ...definition, settings, witnesses: [...byTask.values()] };
}

function checkWitness(curriculum: Curriculum, witness: WitnessRequest) {
  const { recording } = witness;
  if (!recording) return checkActionsAndTask(curriculum, witness);
  const { task } = recording.options;
  const id = curriculum.target.description.tasks && typeof task === "string" ? task : witness.id;
  try {
    return checkActionsAndTask(curriculum, { ...witness, id });
  } catch (error) {
    const { code, message } = RiglineError.from(error);
    throw new RiglineError(code, `${showRecording(recording)} is refused. ${message}`);
  }
}

function checkActionsAndTask({ target, split }: Curriculum, { seed, id, actions }: WitnessRequest) {
  const { tasks, actionSpace, name } = target.description;
  if (id !== undefined && !tasks) {
    throw invalid(
      `${name} has no named tasks, so a witness must name its seed, not the task ${show(id)}.`,
    );
  }
  if (id === undefined && seed === undefined) {
    throw invalid(
      "A witness has neither a seed nor a task. Give the one on which its actions win.",
    );
  }
  const task = {
    seed: seed ?? 0n,
    id: id === undefined ? tasks?.forSeed(seed ?? 0n) : tasks?.known(id),
  };
  split.refuseHeldOut(task, "A witness must be for a training task");
  const whose = `The witness for ${showTask(task)}`;
  if (!split.isTraining(task))
    throw invalid(
      `${whose} cannot be used, because that task is not in tasks=. Remove the witness, or add its task.`,
    );
  if (!isList(actions) || actions.length === 0) {
    throw invalid(`${whose} must be a list of actions, not ${show(actions)}.`);
  }
  for (const [index, action] of actions.entries()) {
    const why = misfit(actionSpace, action, "ignored");
    if (why)
      throw new RiglineError(
        "invalid_action",
        `${whose} has a bad action at index ${index}: ${why}.`,
      );
  }
  return { ...task, actions: [...actions] };
}
