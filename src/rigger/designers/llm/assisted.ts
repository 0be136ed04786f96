import { canonicalJson, isList, isObject, type Json, type JsonObject } from "../../../core/json.js";
import type { Lanes } from "../../../lanes/lanes.js";
import { expandArrays, lookupIn } from "../../../lanes/traces/arrays.js";
import type { TraceStep } from "../../../lanes/traces/trace.js";
import { type ParsedWrapper, parseWrappers } from "../../../wrappers/config/parse.js";
import { STOCK_HOOKS } from "../../../wrappers/hooks/index.js";
import type { Wrapper } from "../../../wrappers/wrapper.js";
import type { Player, Script } from "../../player.js";
import { givesHint } from "./hints.js";

/** These show the agent the designer's words, or send the environment an action that it did not choose. */
const ASSISTING = [
  "add_hint",
  "give_prefix",
  "rewrite_response",
  "remap_actions",
  "sticky_actions",
];

/** What the hooks' names say. Code has to be watched. */
export function assistsByName(wrappers: readonly Wrapper[]): boolean | "unknown" {
  const all = withLegs(parseWrappers(wrappers.map(({ data }) => data)));
  const assists = (each: ParsedWrapper) =>
    each.type === "stock" &&
    (ASSISTING.includes(each.hook.name) ||
      (each.hook.name === "redact_observation" && Boolean(each.options.replacement)));
  if (all.some(assists)) return true;
  const isCode = (each: ParsedWrapper) =>
    each.type === "code" || (each.type === "stock" && !STOCK_HOOKS.has(each.hook.name));
  return all.some(isCode) && "unknown";
}

/** Whether a stock hook gives a hint as its reason for a block. `others` are actions that the agent could take. */
export function hintsInReasons(wrappers: readonly Wrapper[], others: readonly Json[]): boolean {
  return withLegs(parseWrappers(wrappers.map(({ data }) => data))).some((each) => {
    if (each.type !== "stock") return false;
    const { reason, actions = null, pattern = null, tools = null } = each.options as JsonObject;
    return typeof reason === "string" && givesHint(reason, [actions, pattern, tools], others);
  });
}

function withLegs(parsed: readonly ParsedWrapper[]): ParsedWrapper[] {
  return parsed.flatMap((each) =>
    each.type === "chain" ? each.legs.flatMap((leg) => withLegs(leg.wrappers)) : [each],
  );
}

/**
 * Whether, on these scripts, the environment received an action that was not sent, or the agent saw
 * something that the environment did not show, or a hint as a block's reason. The lanes must record.
 * Undefined if the budget ran out.
 */
export async function assistsOnReplay(
  player: Player,
  scripts: readonly Script[],
  actions: readonly Json[],
): Promise<boolean | undefined> {
  let assists = false;
  const count = await player.watch(scripts, (lanes) => {
    for (const lane of lanes) if (lastStepAssists(player.lanes, lane, actions)) assists = true;
  });
  // What a fault kept from view may have been help.
  assists ||= player.lanes.frame.faults.slice(0, count).some(Boolean);
  return assists || (count === scripts.length ? false : undefined);
}

function lastStepAssists(lanes: Lanes, lane: number, actions: readonly Json[]): boolean {
  const { start, steps, arrays } = lanes.traceSoFar(lane);
  // Taken out of the trace, so that a long episode does not pile up.
  const step: Partial<TraceStep> & typeof start = steps.pop() ?? start;
  const received = step.environment.find(({ action, staged }) => action !== undefined && !staged);
  if (received && canonicalJson(received.action ?? null) !== canonicalJson(step.action ?? null))
    return true;
  if (step.blocked !== undefined) return givesHint(step.blocked, step.action ?? null, actions);
  const bare = step.environment.at(-1);
  if (!bare) return false;
  // A Stage puts the task's text before what the agent first sees.
  const opening = bare.staged ? `${lanes.frame.taskTexts[lane] ?? ""}\n\n` : "";
  const expanded = (value: Json) => expandArrays(value, lookupIn(arrays));
  return !onlyHides(expanded(step.observation), expanded(bare.observation), opening);
}

/** Whether `shown` is `bare` with parts cut out or blanked. */
function onlyHides(shown: Json, bare: Json | undefined, opening: string): boolean {
  if (!shown || shown === bare) return true;
  if (typeof shown === "string")
    return typeof bare === "string" && isSubsequence(shown, opening + bare);
  if (isList(shown)) {
    const items = isList(bare) ? bare : [];
    const isFiltered = shown.length < items.length;
    return shown.every((item, index) =>
      (isFiltered ? items : [items[index]]).some((other) => onlyHides(item, other, "")),
    );
  }
  if (!isObject(shown)) return false;
  const fields = isObject(bare) ? bare : {};
  return Object.entries(shown).every(
    ([key, item]) => Object.hasOwn(fields, key) && onlyHides(item, fields[key], opening),
  );
}

function isSubsequence(part: string, whole: string): boolean {
  let next = 0;
  for (let index = 0; index < whole.length && next < part.length; index++)
    if (whole[index] === part[next]) next++;
  return next === part.length;
}
