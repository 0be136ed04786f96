import { counted } from "../../util/text.js";
import type { MethodConfig } from "../config/schema.js";
import { comparePaired, type PairedComparison } from "../records/compare.js";
import type { TaskRow } from "../records/rows.js";
import type { RecordPlace } from "./record-book.js";
import type { TaskView, ViewRunner } from "./views.js";

type Gate = NonNullable<MethodConfig["gate"]>;

const RULES: Record<Gate["keep"], (comparison: PairedComparison) => boolean> = {
  no_worse: ({ difference }) => difference !== null && difference >= 0,
  not_harmful: ({ difference, label }) => difference !== null && label !== "harmful",
  beneficial: ({ label }) => label === "beneficial",
};

/** A state that often breaks its environment is rolled back, even if it wins more of the rest. */
const MAX_NEW_FAULTS = 0.1;

/** Plays both states on the gate's own split, which no updater, validation or test sees. */
export async function judgeUpdate(
  views: ViewRunner,
  { keep, smoke }: Gate,
  ids: readonly string[],
  { before, after, place }: { before: string; after: string; place: RecordPlace },
) {
  const both = async (view: TaskView) =>
    [await views.evaluate(before, view, place), await views.evaluate(after, view, place)] as const;
  const tried = await both({ name: "smoke", mode: "smoke", ids: ids.slice(0, smoke), repeats: 1 });
  const broken = newly("error", ...tried);
  if (broken.length * 2 > tried[1].length) {
    const share = `${broken.length} of ${counted(tried[1].length, "episode")}`;
    return {
      kept: false,
      reason: `The update failed the smoke test in ${share}: ${broken[0]?.error}`,
    };
  }
  const played = await both({ name: "gate", mode: "gate", ids });
  const comparison = comparePaired(...played);
  const faults = newly("fault", ...played);
  if (faults.length > MAX_NEW_FAULTS * played[1].length) {
    const reason = `The update caused ${counted(faults.length, "new fault")}: ${faults[0]?.fault}`;
    return { kept: false, reason, comparison };
  }
  const kept = RULES[keep](comparison);
  return { kept, reason: `It ${kept ? "met" : "failed"} the rule ${keep}.`, comparison };
}

function newly(trouble: "error" | "fault", before: readonly TaskRow[], after: readonly TaskRow[]) {
  return after.filter((row, index) => row[trouble] !== null && before[index]?.[trouble] === null);
}
