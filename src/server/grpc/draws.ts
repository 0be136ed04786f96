// The calls of trainers that play their own episodes.

import { invalid } from "../../core/errors.js";
import { overLimit } from "../../core/input/limits.js";
import { stringifyJson } from "../../core/json.js";
import { Draws } from "../../curriculum/draws.js";
import { sum } from "../../util/arrays.js";
import { getOrSet, lruCache } from "../../util/cache.js";
import { counted } from "../../util/text.js";
import { encodeBatch } from "../../wire/batch.js";
import type * as pb from "../../wire/generated/messages.js";
import { encodeSpace } from "../../wire/space.js";
import type { WrapperSet } from "../../wrappers/wrapper-set.js";
import { environmentsFor } from "../access/held-out.js";
import type { Context } from "../context.js";

/** A client repeats a call within a minute or so of losing its answer. */
const MAX_REMEMBERED_KEYS = 100_000;
const MAX_KEY_LENGTH = 200;
const MAX_OUTCOMES = 2 ** 22;

const byContext = new WeakMap<Context, DrawCalls>();

/** Each role has its own, since their environments refuse different tasks. */
export function drawCallsOf(context: Context): DrawCalls {
  return getOrSet(byContext, context, () => new DrawCalls(context));
}

class DrawCalls {
  private readonly byCurriculum = new Map<string, Draws>();
  private readonly keys = lruCache<true>(MAX_REMEMBERED_KEYS);

  constructor(private readonly context: Context) {}

  async draw({
    curriculum: name,
    count,
    seed,
    skip,
    groups,
  }: pb.DrawRequest__Output): Promise<pb.DrawResponse> {
    const { limits } = this.context;
    if (groups.length > 0 && (count > 0 || seed !== undefined))
      throw invalid("Group keys decide their draws, so give no count and no seed with them.");
    const size = count + groups.length;
    if (size > limits.lanes)
      throw invalid(overLimit(limits, "lanes", `The call asks for ${counted(size, "draw")}`));
    const { curriculum, draws: source } = await this.open(name);
    const given = seed === undefined ? undefined : BigInt(seed);
    const plans =
      groups.length > 0 ? source.plansForGroups(groups) : source.plans(count, given, skip);
    const { draws, observations } = await source.start(await plans);
    const places = new Map<WrapperSet, number>();
    return {
      draws: draws.map(({ id, prefix, plan: { task, seed, set, epoch } }) => ({
        id,
        prefix,
        task,
        epoch,
        seed: String(seed),
        wrapperSet: getOrSet(places, set, () => places.size),
      })),
      wrapperSets: [...places.keys()].map(({ data, parameters }) => ({
        wrappersJson: stringifyJson(data),
        parametersJson: parameters?.text,
      })),
      observationSpace: encodeSpace(curriculum.target.description.observationSpace),
      observations: encodeBatch(observations),
    };
  }

  async grade({ curriculum: name, groups }: pb.GradeRequest__Output): Promise<pb.GradeResponse> {
    const given = checked(groups.map(({ draw, replies }) => ({ id: draw, items: replies })));
    const { draws } = await this.open(name);
    return { scores: (await draws.grade(given)).flat() };
  }

  async observe({
    curriculum: name,
    groups,
    key,
  }: pb.ObserveRequest__Output): Promise<pb.ObserveResponse> {
    if (key.length > MAX_KEY_LENGTH)
      throw invalid(`A key may have at most ${MAX_KEY_LENGTH} characters, not ${key.length}.`);
    const given = checked(groups.map(({ draw, rewards }) => ({ id: draw, items: rewards })));
    const { curriculum, draws } = await this.open(name);
    const episodes = await draws.episodesOf(given);
    const own = `${name}\n${key}`;
    if (episodes.length === 0 || this.keys.has(own)) return {};
    if (key) this.keys.set(own, true);
    const environment = curriculum.target.ref.id;
    this.context.events.next({ type: "episodes", curriculum: name, environment, episodes });
    return {};
  }

  private async open(name: string) {
    const { context } = this;
    const curriculum = await context.curricula.get(name);
    const known = this.byCurriculum.get(name);
    // Reopening a curriculum gives it a new target, whose code may have changed.
    if (known && known.target !== curriculum.target) {
      known.retire();
      this.byCurriculum.delete(name);
    }
    const create = () => new Draws(curriculum, environmentsFor(context, curriculum), context.store);
    return { curriculum, draws: getOrSet(this.byCurriculum, name, create) };
  }
}

function checked<Groups extends readonly { items: readonly unknown[] }[]>(groups: Groups): Groups {
  const count = sum(groups.map(({ items }) => items.length));
  if (count <= MAX_OUTCOMES) return groups;
  throw invalid(
    `The call has ${count} replies or rewards, and the limit is ${MAX_OUTCOMES}. Send them in several calls.`,
  );
}
