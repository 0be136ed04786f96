import { open, stat } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import { invalid, messageOf, notFound, RiglineError } from "../../core/errors.js";
import { counted } from "../../util/text.js";
import { RECORDS_FORMAT, type ReadRow } from "./rows.js";

export const RECORDS_FILE = "metric_inputs.jsonl";

const text = z.string().nullish();
const count = z.number().min(0).nullish();
const table = z.record(z.string(), z.unknown()).nullish();

const TOKENS = ["total_tokens", "input_tokens", "cache_tokens", "output_tokens"];
const AMOUNTS = [
  ...TOKENS,
  ...TOKENS.map((name) => `n_${name}`),
  "tokens",
  "cost_usd",
  "tool_calls",
  "wall_time",
  "env_steps",
];

const rowSchema = z.looseObject({
  view_name: z.string(),
  mode: text,
  run_id: text,
  experiment_id: text,
  agent_id: text,
  task_id: text,
  evaluation_point_id: text,
  agent_checkpoint_id: text,
  baseline_role: text,
  score: z.number().nullish(),
  success: z.boolean().nullish(),
  attributes: table,
  cost: z.looseObject(Object.fromEntries(AMOUNTS.map((name) => [name, count]))).nullish(),
  error: text,
  train_batch_index: count,
  num_train_tasks_seen: count,
  update_summary: z.looseObject({ status: text, episodes: count }).nullish(),
  format: z.int().min(1).nullish(),
  key: text,
  snapshot: text,
  method: text,
  model: text,
  arm: text,
  factors: z.record(z.string(), z.union([z.string(), z.number(), z.boolean()])).nullish(),
  primary_view: text,
  steps: count,
  fault: text,
});

function checkRow(value: unknown, place: string): ReadRow {
  const format = (value as ReadRow | null)?.format;
  if (typeof format === "number" && format > RECORDS_FORMAT) {
    throw new RiglineError(
      "version_mismatch",
      `${place} is in records format ${format}, and this Rigline reads up to ${RECORDS_FORMAT}. Upgrade Rigline.`,
    );
  }
  const issue = rowSchema.safeParse(value).error?.issues[0];
  if (!issue) return value as ReadRow;
  const field = issue.path.length > 0 ? `${issue.path.join(".")}: ` : "";
  throw invalid(`${place} is not a record: ${field}${issue.message}.`);
}

/** Only the last line may be torn, as a crash leaves it. The warnings say what was left out. */
export async function parseRecords(lines: AsyncIterable<string> | Iterable<string>, name: string) {
  const rows: ReadRow[] = [];
  const keys = new Set<string>();
  let [number, repeats] = [0, 0];
  let torn: { place: string; cause: string } | undefined;
  for await (const raw of lines) {
    const place = `${name}, line ${++number}`;
    const line = raw.trim();
    if (line === "") continue;
    if (torn) throw invalid(`${torn.place} is not JSON: ${torn.cause}`);
    let value: unknown;
    try {
      value = JSON.parse(line);
    } catch (error) {
      torn = { place, cause: messageOf(error) };
      continue;
    }
    const row = checkRow(value, place);
    const key = row.key ? JSON.stringify([row.run_id, row.key]) : undefined;
    if (key !== undefined && keys.has(key)) repeats++;
    else rows.push(row);
    if (key !== undefined) keys.add(key);
  }
  const warnings: string[] = [];
  if (torn)
    warnings.push(
      `${torn.place} is incomplete (the last line is not valid JSON) and was left out.`,
    );
  if (repeats > 0)
    warnings.push(`${name}: left out ${counted(repeats, "row")} with a repeated key.`);
  return { rows, warnings };
}

async function findFile(path: string): Promise<string> {
  for (const file of [path, join(path, "records", RECORDS_FILE), join(path, RECORDS_FILE)]) {
    const found = await stat(file).catch(() => undefined);
    if (found && !found.isDirectory()) return file;
  }
  throw notFound(
    `There are no records at ${path}. Name a ${RECORDS_FILE}, or the folder of a run.`,
  );
}

/** Reads a records file, or the one in a run's folder. */
export async function readRecords(path: string) {
  const file = await findFile(path);
  const handle = await open(file).catch((error) => {
    throw invalid(`Cannot read ${file}: ${messageOf(error)}`);
  });
  try {
    return await parseRecords(handle.readLines(), file);
  } finally {
    await handle.close();
  }
}
