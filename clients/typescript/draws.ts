// The calls of trainers that play their own episodes.

import { readValue } from "../../dist/core/batch.js";
import { type Json, type JsonObject, parseJson, parseObject } from "../../dist/core/json.js";
import { at } from "../../dist/util/arrays.js";
import { decodeBatch } from "../../dist/wire/batch.js";
import { decodeSpace } from "../../dist/wire/space.js";
import { type Cancellable, invalid, jsonText, type Seed, uint32, uint64 } from "./arguments.js";
import type { Transport } from "./transport.js";

/** The start of an episode that the trainer plays itself. */
export interface Draw {
  /** It stands for the draw in `grade` and `observe`, from any client and at any time. */
  readonly id: string;
  readonly task: string | undefined;
  readonly seed: bigint;
  readonly parameters: JsonObject;
  /** It does not hold the prefix. */
  readonly observation: Json;
  /** The first part of a solution, or "". */
  readonly prefix: string;
  readonly epoch: number;
  readonly wrappers: Json;
}

export interface DrawCalls {
  /**
   * Draws tasks from the current epoch. With a seed, they are the same in every process. In place of a
   * count it takes group keys, each of which always gives the same draw.
   */
  draw(
    count: number | readonly string[],
    options?: Cancellable & { readonly seed?: Seed },
  ): Promise<Draw[]>;
  /** Each reply's score by the environment's verifier. A reply is what follows the draw's prefix. */
  grade(draw: Draw | string, replies: readonly string[], options?: Cancellable): Promise<number[]>;
  /** Reports a reward from 0 to 1 for each episode of a draw, which steers the next `endEpoch`. */
  observe(draw: Draw | string, rewards: readonly number[], options?: Cancellable): Promise<void>;
}

export function drawCalls(transport: Transport, curriculum: string): DrawCalls {
  return {
    async draw(count, { seed, signal } = {}) {
      const request = {
        curriculum,
        ...(Array.isArray(count)
          ? { groups: listOf("string", "The keys", count) }
          : { count: uint32("count", (count as number) ?? Number.NaN) }),
        seed: uint64("A seed", seed),
      };
      const response = await transport.call("Draw", request, signal);
      const space = decodeSpace(response.observationSpace);
      const observations = decodeBatch(response.observations);
      return response.draws.map(({ id, task, seed, prefix, epoch, wrapperSet }, row) => ({
        id,
        task: task || undefined,
        seed: BigInt(seed),
        parameters: parseObject(at(response.wrapperSets, wrapperSet).parametersJson),
        observation: readValue(space, observations, row),
        prefix,
        epoch,
        wrappers: parseJson(at(response.wrapperSets, wrapperSet).wrappersJson),
      }));
    },
    async grade(draw, replies, { signal } = {}) {
      const groups = [{ draw: idOf(draw), replies: listOf("string", "replies", replies) }];
      return (await transport.call("Grade", { curriculum, groups }, signal)).scores;
    },
    async observe(draw, rewards, { signal } = {}) {
      const groups = [{ draw: idOf(draw), rewards: listOf("number", "rewards", rewards) }];
      await transport.call("Observe", { curriculum, groups }, signal);
    },
  };
}

function idOf(draw: Draw | string): string {
  const id = typeof draw === "string" ? draw : draw?.id;
  if (typeof id === "string") return id;
  throw invalid(`Expected a draw from draw(), or its id, not ${jsonText(draw)}.`);
}

function listOf<Item>(type: "string" | "number", name: string, items: readonly Item[]): Item[] {
  if (Array.isArray(items) && items.every((item) => typeof item === type)) return items;
  throw invalid(`${name} must be a list of ${type}s, not ${jsonText(items)}.`);
}
