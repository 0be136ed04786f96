import type { Description } from "./environment.js";

const MOST_SHOWN = 5;

/** An environment's warnings as one message, since a set may hold thousands of broken tasks. */
export function summarizeWarnings(
  { name, warnings: own = [] }: Description,
  first: readonly string[] = [],
): string | undefined {
  const warnings = [...first, ...own];
  if (warnings.length === 0) return undefined;
  const others = warnings.length - MOST_SHOWN;
  const rest = others > 0 ? [`And ${others} more, which \`rigline check\` lists.`] : [];
  return `${name}: ${[...warnings.slice(0, MOST_SHOWN), ...rest].join("\n")}`;
}
