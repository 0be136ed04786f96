import { join } from "node:path";
import { contentHash } from "../../core/json.js";
import { harborTasks, pathDigest } from "../../envs/fingerprint/files.js";
import type { CodeFingerprint } from "../../util/code-fingerprint.js";
import type { IndexedTask } from "../adapters.js";

/** What a task index says of each task, and the files that it points to. */
export async function tasksFingerprint(tasks: readonly IndexedTask[]): Promise<CodeFingerprint> {
  const parts: Record<string, string> = {};
  for (const { id, attributes, source } of tasks) {
    const { local_path: local, dataset_path: dataset, task_name: name } = source;
    const path = local || (dataset && join(String(dataset), String(name ?? "")));
    const files =
      typeof path === "string"
        ? ((await pathDigest(path, harborTasks)) ?? (await pathDigest(path)))
        : undefined;
    parts[`the task ${id}`] = contentHash([attributes, files ?? null]);
  }
  return parts;
}
