// A report is shared, so its views keep only the last part of a path on this machine.

import { withoutFolders } from "../util/text.js";

/** What was played, in which a path belongs to the task. */
const PLAYED = new Set(["observation", "action", "actions", "said", "frames"]);

/** Messages, which may quote an error and its traceback. */
const MESSAGES = new Set(["fault", "cause", "note", "notes", "reason", "summary", "text"]);

const ROOT = String.raw`(?:file://)?(?:[A-Z]:|~)?[/\\](?![/\\])`;
/** An id such as `js:/home/me/env.mjs`. Where it is the whole text, its folders may have spaces. */
const WHOLE_ID = new RegExp(String.raw`^([a-z][\w-]+:)${ROOT}.*[/\\](?=.)`);
const ID_IN_TEXT = new RegExp(
  String.raw`(?<![\w./:-])([a-z][\w-]+:)${ROOT}(?:[^\s/\\'"]+[/\\])+`,
  "g",
);

/** `names` stay as they are, because routes are made of them. */
export function withoutPaths<View>(view: View, names?: ReadonlySet<string>): View {
  const clean = (value: unknown, key: string, isLesson: boolean): unknown => {
    if (PLAYED.has(key)) return value;
    if (Array.isArray(value)) return value.map((each) => clean(each, key, isLesson));
    if (typeof value === "object" && value !== null)
      return Object.fromEntries(
        Object.entries(value).map(([name, each]) => [
          name,
          clean(each, name, isLesson || key === "wrappers"),
        ]),
      );
    if (typeof value !== "string" || names?.has(value)) return value;
    if (MESSAGES.has(key) && !isLesson) return withoutFolders(value.replace(ID_IN_TEXT, "$1"));
    return value.replace(WHOLE_ID, "$1").replace(ID_IN_TEXT, "$1");
  };
  return clean(view, "", false) as View;
}
