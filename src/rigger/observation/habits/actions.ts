import type { Json } from "../../../core/json.js";
import type { Space } from "../../../core/spaces.js";
import { commandOf, toolsOf } from "../../../core/tool-calls.js";

/** Equal for actions that count as the same one. */
export function spellingOf(space: Space, action: Json): string {
  return commandOf(action, toolsOf(space));
}

/** A tool's name, or a command's first word. */
export function kindOf(space: Space, action: Json): string {
  return spellingOf(space, action).split(" ", 1)[0] ?? "";
}
