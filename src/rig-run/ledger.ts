import { existsSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { messageOf, unavailable } from "../core/errors.js";
import { parseWith } from "../core/input/located.js";
import { type Json, parseJson, stringifyJson } from "../core/json.js";
import type { Curriculum } from "../curriculum/curriculum.js";
import { storedReports } from "../rigger/export/lessons.js";
import { type Win, winSchema } from "../rigger/wins/win-store.js";
import { folderName, writeWhole } from "../store/files.js";

const spentSchema = z.object({
  steps: z.number(),
  tokens: z.number(),
  cost: z.number().nullable(),
});

/** `cost` is null once a model without prices has been called. */
export type RigSpent = z.output<typeof spentSchema>;

const accountSchema = z.object({
  version: z.literal(1),
  spent: spentSchema,
  /** The limits that ran out, so that running again under the same ones spends nothing. */
  exhausted: z.object({ limits: z.string(), why: z.string() }).optional(),
});

export type Account = z.output<typeof accountSchema>;

/** What a run keeps beside the store: all that it has spent, failed rounds included, and its policy's wins. */
export class RigLedger {
  private readonly folder: string;

  constructor(data: string, name: string) {
    this.folder = join(data, "rig", folderName(name));
  }

  get account(): Account {
    const fresh: Account = { version: 1, spent: { steps: 0, tokens: 0, cost: 0 } };
    return this.read("spent.json", accountSchema) ?? fresh;
  }

  save(account: Omit<Account, "version">): void {
    this.write("spent.json", { version: 1, ...account } as Json);
  }

  /** The policy's wins from every round of the run, oldest first. */
  wins(curriculum: Curriculum): Win[] {
    return storedReports(curriculum).flatMap(
      ({ epoch }) => this.read(`wins-${epoch}.json`, z.array(winSchema)) ?? [],
    );
  }

  saveWins(epoch: number, wins: readonly Win[]): void {
    this.write(`wins-${epoch}.json`, wins as unknown as Json);
  }

  /** The digest of the policy that the last round was run with. */
  get policy(): string | undefined {
    return this.read("policy.json", z.string());
  }

  savePolicy(digest: string): void {
    this.write("policy.json", digest);
  }

  clear(): void {
    // With --data ., the folder may be one where the user keeps files, the rig file among them.
    for (const name of existsSync(this.folder) ? readdirSync(this.folder) : []) {
      if (/^(spent|wins-\d+)\.json$/.test(name)) rmSync(join(this.folder, name));
    }
  }

  private read<Schema extends z.ZodType>(name: string, schema: Schema) {
    const path = join(this.folder, name);
    if (!existsSync(path)) return undefined;
    try {
      return parseWith(schema, parseJson(readFileSync(path, "utf8")), "unavailable");
    } catch (error) {
      const fix = "Restore the file from a backup, or start a new run with another --data.";
      throw unavailable(`Cannot read ${path}: ${messageOf(error)} ${fix}`);
    }
  }

  private write(name: string, data: Json): void {
    writeWhole(join(this.folder, name), stringifyJson(data));
  }
}
