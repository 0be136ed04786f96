// Benchmarks such as Terminal-Bench mark their tasks to keep them out of training data.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { type Json, show, stringifyJson } from "../../core/json.js";
import { counted } from "../../util/text.js";
import type { IndexedTask } from "../adapters.js";

const CANARY = /canary[ _-]?(guid|string)|never appear in training corpora|"canary":(true|")/i;
const TASK_FILES = [
  "instruction.md",
  "task.toml",
  "environment/Dockerfile",
  "tests/test.sh",
  "solution/solve.sh",
];

export function hasCanary(content: readonly (Json | undefined)[]): boolean {
  return CANARY.test(stringifyJson(content as Json));
}

export function isMarked({ attributes, source }: IndexedTask): boolean {
  const { local_path: folder } = source;
  const read = (name: string) => {
    try {
      return readFileSync(join(String(folder), name), "utf8");
    } catch {
      return undefined;
    }
  };
  return hasCanary([attributes, source, ...(folder ? TASK_FILES.map(read) : [])]);
}

export function canaryWarning(ids: readonly string[]): string {
  return (
    `Found a no-training canary in ${counted(ids.length, "train task")}, such as ${show(ids[0])}. ` +
    "Its authors ask that it stay out of training data, and a snapshot may now quote it."
  );
}
