// The part of the table that has a group for each question. A file may have 100,000 of them, so they
// are kept in a compact form, and an epoch stores only those that changed in its round.

import { z } from "zod";
import type { Json, JsonObject } from "../../core/json.js";
import type { Solution } from "../../core/solution.js";
import type { Curriculum } from "../../curriculum/curriculum.js";
import { mapInTurns } from "../../util/turns.js";

/** The outcomes with one length of prefix, which is in tenths of the solution. */
export type QuestionRow = readonly [
  parts: number,
  episodes: number,
  wins: number,
  score: number,
  partial: number,
];

/** Its keys are a stored format. */
export interface Question {
  /** How many prefixes its solution has. */
  readonly cuts: number;
  readonly rows: readonly QuestionRow[];
  /** The passes over the questions that had been made when it was last played. */
  readonly pass: number;
  /** As for any group, with the episodes that those two do not reflect yet. */
  readonly best?: number | undefined;
  readonly idleEpochs?: number | undefined;
  readonly played?: number | undefined;
  /** The policy's own winning reply, where the environment has no solution. */
  readonly win?: (Omit<Solution, "grader"> & { readonly seed: string }) | undefined;
}

/** It is stored with each epoch, under the key "questions" of its memory. */
const partSchema = z.object({
  /** The epoch whose round wrote it. A later one that a user sets repeats it. */
  epoch: z.int(),
  /** The epoch that holds the part before. With none, this part has every question. */
  after: z.int().optional(),
  /** The parts and the questions that have been stored since one had every question. */
  depth: z.int(),
  written: z.int(),
  /** A JSON list of [key, question], with null for one that was dropped. */
  changes: z.string(),
  passes: z.number(),
  hasSolutions: z.boolean(),
});

type Part = z.output<typeof partSchema>;

/** Bounds the epochs that are read when the server starts. */
const MAX_DEPTH = 500;

/** Each curriculum's questions, and the stored part that they are up to date with. */
const loaded = new WeakMap<
  Curriculum,
  { part: Json | undefined; questions: Map<string, Question> }
>();

function partIn(memory: Json): Json | undefined {
  return (memory as JsonObject | null)?.questions;
}

/** A round's view of the questions. Nothing changes for later rounds until `keep`. */
export class QuestionTable {
  /** How many times the trainer has been through its questions. An epoch counts as at most one. */
  passes: number;
  /** Whether the environment has given a solution that can be cut. */
  hasSolutions: boolean;
  private readonly changes = new Map<string, Question | null>();

  private constructor(
    private readonly curriculum: Curriculum,
    private readonly last: Part | undefined,
    private readonly questions: Map<string, Question>,
  ) {
    this.passes = last?.passes ?? 0;
    this.hasSolutions = last?.hasSolutions ?? false;
  }

  static exists({ memory }: Curriculum): boolean {
    return partIn(memory) !== undefined;
  }

  static async load(curriculum: Curriculum): Promise<QuestionTable> {
    const part = partIn(curriculum.memory);
    const last = partSchema.optional().parse(part);
    const known = loaded.get(curriculum);
    if (known && known.part === part) return new QuestionTable(curriculum, last, known.questions);
    const parts = last ? [last] : [];
    for (let after = last?.after; after !== undefined; after = parts.at(-1)?.after)
      parts.push(partSchema.parse(partIn(curriculum.stored(after).memory)));
    const questions = new Map<string, Question>();
    await mapInTurns(parts.reverse(), ({ changes }) => apply(JSON.parse(changes), questions));
    loaded.set(curriculum, { part, questions });
    return new QuestionTable(curriculum, last, questions);
  }

  get(key: string): Question | undefined {
    const changed = this.changes.get(key);
    return changed === undefined ? this.questions.get(key) : (changed ?? undefined);
  }

  hasChanged(key: string): boolean {
    return this.changes.has(key);
  }

  set(key: string, question: Question | null): void {
    this.changes.set(key, question);
  }

  each(visit: (question: Question, key: string) => void): void {
    const { questions, changes } = this;
    questions.forEach((question, key) => {
      if (!changes.has(key)) visit(question, key);
    });
    changes.forEach((question, key) => {
      if (question) visit(question, key);
    });
  }

  /** What the next epoch's memory is to hold. */
  memory(): JsonObject {
    const { last, changes, questions, passes, hasSolutions } = this;
    const written = (last?.written ?? 0) + changes.size;
    const isWhole =
      !last || last.depth >= MAX_DEPTH || written > 2 * (questions.size + changes.size);
    const rows: [string, Question | null][] = isWhole ? [] : [...changes];
    if (isWhole) this.each((question, key) => rows.push([key, question]));
    const part: Part = {
      epoch: this.curriculum.epoch.number + 1,
      ...(isWhole
        ? { depth: 0, written: 0 }
        : { after: last.epoch, depth: last.depth + 1, written }),
      changes: JSON.stringify(rows),
      passes,
      hasSolutions,
    };
    return { questions: part as JsonObject };
  }

  /** Call it once the epoch with that memory is stored. */
  keep(memory: JsonObject): void {
    apply(this.changes, this.questions);
    loaded.set(this.curriculum, { part: partIn(memory), questions: this.questions });
  }
}

/** The questions stay in the order in which they last changed. */
function apply(changes: Iterable<[string, Question | null]>, questions: Map<string, Question>) {
  for (const [key, question] of changes) {
    questions.delete(key);
    if (question) questions.set(key, question);
  }
}
