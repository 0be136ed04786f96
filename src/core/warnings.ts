import { counted } from "../util/text.js";
import type { Description } from "./environment.js";
import { show } from "./json.js";
import type { Task } from "./tasks.js";

const MAX_SHOWN = 5;

/** An environment's warnings as one message, since a set may hold thousands of broken tasks. */
export function summarizeWarnings(
  { name, warnings: own = [] }: Description,
  first: readonly string[] = [],
): string | undefined {
  const warnings = [...first, ...own];
  if (warnings.length === 0) return undefined;
  const others = warnings.length - MAX_SHOWN;
  const rest = others > 0 ? [`And ${others} more, which \`rigline check\` lists.`] : [];
  return `${name}: ${[...warnings.slice(0, MAX_SHOWN), ...rest].join("\n")}`;
}

/** Some benchmarks mark their tasks with a canary, which asks that no model be trained on them. */
export function canaryWarning(
  { name, tasks }: Description,
  isTraining: (task: Task) => boolean,
): string | undefined {
  const marked = (tasks?.all ?? []).filter(
    ({ id, attributes }) => attributes.canary === true && isTraining({ id, seed: 0n }),
  );
  if (marked[0] === undefined) return undefined;
  const which = `${counted(marked.length, "task")} of ${name}, such as ${show(marked[0].id)}`;
  const fix = 'Hold them out with the filter {"canary": true}.';
  return `This trains on ${which}, whose authors ask, with a canary string, that they be kept out of training. ${fix}`;
}
