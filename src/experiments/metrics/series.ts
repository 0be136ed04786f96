import { at, groupBy, sum } from "../../util/arrays.js";
import { isEpisode, type ReadRow } from "../records/rows.js";

/** The episodes that one snapshot played on one view. */
export type Sitting = {
  /** E_4 on validation and replay, A_0, A_best or A_T on a final view, batch_3 on train, or a checkpoint's id. */
  readonly name: string;
  readonly rows: readonly ReadRow[];
};

export type ViewSeries = {
  /** `view@model` where a snapshot was evaluated later on another model. */
  readonly view: string;
  readonly kind: "train" | "tracked" | "final";
  /** From the earliest snapshot on. */
  readonly sittings: readonly Sitting[];
};

const ROLES = ["A_0", "A_best", "A_T"];

/** These episodes decide which updates stay, so they are a cost of training and no evidence for it. */
export const isGating = ({ mode }: Pick<ReadRow, "mode">) => mode === "gate" || mode === "smoke";
export const isTraining = ({ mode, view_name }: ReadRow) => (mode ?? view_name) === "train";

function sittingName(row: ReadRow): string {
  const { baseline_role: role, agent_checkpoint_id: checkpoint } = row;
  if (isTraining(row)) return `batch_${row.train_batch_index ?? 0}`;
  if (role && ROLES.includes(role)) return role;
  if (role) return checkpoint ?? row.snapshot ?? role;
  return row.evaluation_point_id ?? checkpoint ?? "unnamed";
}

function byAge(a: Sitting, b: Sitting): number {
  const stage = ({ name }: Sitting) =>
    name === "A_0" ? 0 : name === "initial" ? 1 : name === "A_T" || name === "final" ? 3 : 2;
  const point = ({ name }: Sitting) => name.replace(/^batch_/, "E_");
  return stage(a) - stage(b) || comparePoints(point(a), point(b));
}

export function seriesOf(rows: readonly ReadRow[]): ViewSeries[] {
  const episodes = rows.filter((row) => isEpisode(row) && !isGating(row));
  const ownModel = episodes[0]?.model;
  const viewOf = ({ view_name: view, model }: ReadRow) =>
    model && model !== ownModel ? `${view}@${model}` : view;
  return [...groupBy(episodes, viewOf)].map(([view, played]) => ({
    view,
    kind: isTraining(at(played, 0))
      ? "train"
      : played.some((row) => row.baseline_role)
        ? "final"
        : "tracked",
    sittings: [...groupBy(played, sittingName)].map(([name, rows]) => ({ name, rows })).sort(byAge),
  }));
}

export function sittingOf({ sittings }: ViewSeries, name: string): Sitting | undefined {
  return sittings.find((sitting) => sitting.name === name);
}

export function meanOf(values: readonly number[]): number | null {
  return values.length > 0 ? sum(values) / values.length : null;
}

/** A JSON object with a value for each group, in order of name. */
export function tabulate<Item, Value>(
  items: readonly Item[],
  nameOf: (item: Item) => string | undefined,
  valueOfGroup: (group: Item[]) => Value,
): Record<string, Value> {
  const groups = [...groupBy(items, nameOf)].sort(([a], [b]) => (a < b ? -1 : 1));
  return Object.fromEntries(groups.map(([name, group]) => [name, valueOfGroup(group)]));
}

/** E_0, E_4, E_12, then names of other forms, then E_T. E_4.1 follows batch 4's first update, so it comes before E_4. */
export function comparePoints(a: string, b: string): number {
  const rank = (point: string) => {
    const [, batch = point === "E_T" ? 1e9 : 1e8, update = 1e9] =
      /^E_(\d+)(?:\.(\d+))?$/.exec(point) ?? [];
    return { batch: Number(batch), update: Number(update) };
  };
  const [first, second] = [rank(a), rank(b)];
  return (
    first.batch - second.batch || first.update - second.update || Number(a > b) - Number(a < b)
  );
}
