// The skill bank's part of the harness.
import { z } from "zod";
import { at } from "../../util/arrays.js";
import type { ModelSource } from "../adapters.js";
import { lexicalVectors, nearest, unit, type Vector } from "./similarity.js";
import { badFile, storedAs } from "./stored.js";

const skillSchema = z.strictObject({
  title: z.string(),
  when: z.string(),
  advice: z.string(),
  /** The task that it came from. */
  task_id: z.string(),
  task: z.string(),
  outcome: z.enum(["success", "failure", "mixed"]),
  /** The embedding of its key, as little-endian float32 in base64. */
  vector: z.base64().optional(),
});

export const RETRIEVAL = {
  retrieve: z.int().min(1).default(5),
  diversity: z.number().min(0).lt(1).default(0.5),
  /** A name only, so that no state can choose where a key is sent. */
  embedding_model: z.string().min(1).optional(),
};

const bankSchema = z.strictObject({
  version: z.literal(1),
  ...RETRIEVAL,
  skills: z.array(skillSchema).default(() => []),
});

export type Skill = z.output<typeof skillSchema>;

export const SKILL_BANK = storedAs("skill-bank.json", bankSchema);

/** What a task is compared with. */
export function keyOf({ task, title, when }: Skill): string {
  return [task, title, when].join("\n");
}

export function packed(embedding: readonly number[]): string {
  return Buffer.from(unit(embedding).buffer).toString("base64");
}

function unpacked({ vector = "" }: Skill): Float32Array {
  const { buffer, length } = Uint8Array.from(Buffer.from(vector, "base64"));
  return new Float32Array(buffer, 0, length >> 2);
}

export type Retriever = (task: string, model: ModelSource, signal: AbortSignal) => Promise<Skill[]>;

/** It only reads the bank, so an evaluation leaves no trace in it. */
export function retrieverFor(bank: z.output<typeof bankSchema>): Retriever {
  const { skills, retrieve, diversity, embedding_model: name } = bank;
  if (skills.length === 0) return async () => [];
  const closest = (query: Vector, vectors: readonly Vector[]) =>
    nearest(query, vectors, retrieve, diversity).map((place) => at(skills, place));
  if (name === undefined) {
    const keys = skills.map(keyOf);
    const vectorOf = lexicalVectors(keys);
    const vectors = keys.map(vectorOf);
    return async (task) => closest(vectorOf(task), vectors);
  }
  const vectors = skills.map(unpacked);
  return async (task, model, signal) => {
    const query = unit(at(await model({ model: name }).embed([task], signal), 0));
    const odd = vectors.find(({ length }) => length !== query.length);
    if (!odd) return closest(query, vectors);
    const sizes = `a vector has ${odd.length} numbers, but ${name} gives ${query.length}.`;
    throw badFile(SKILL_BANK.file, sizes);
  };
}
