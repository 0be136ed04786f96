// Evaluates a stored snapshot after its run, perhaps on another model.

import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { notFound } from "../core/errors.js";
import { withDocument } from "../core/input/document.js";
import { parseJson, show } from "../core/json.js";
import type { ModelRef } from "../llm/model.js";
import { suggest } from "../util/text.js";
import { ownModelOf } from "./config/choices.js";
import { CHECKPOINTS_FILE, type Checkpoint, NOWHERE } from "./engine/record-book.js";
import { blameCap, type ExperimentSession, withSession } from "./engine/session.js";
import { Snapshots } from "./engine/snapshots.js";
import type { Experiment } from "./load.js";
import { judgeAfter } from "./metrics/changes.js";
import type { Planned } from "./prepare.js";
import { comparePaired, type PairedComparison } from "./records/compare.js";
import type { ExperimentOptions, ExperimentOutcome, RunOutcome } from "./run.js";

export interface SnapshotVisit {
  /** A checkpoint's name, such as final or E_4, or a hash. */
  readonly snapshot: string;
  /** Every method by default. */
  readonly method?: string | undefined;
  readonly model?: ModelRef | undefined;
}

/** Plays the final views with the snapshot and with A_0, both on the same model. */
export function evaluateSnapshot(
  experiment: Experiment,
  visit: SnapshotVisit,
  options: ExperimentOptions = {},
): Promise<ExperimentOutcome> {
  return withSession(experiment, options, async (session) => {
    const { prepared } = session;
    const { method: name } = visit;
    const chosen = prepared.runs.filter(({ method }) =>
      [undefined, method.name, method.arm].includes(name),
    );
    if (name !== undefined && chosen.length === 0) {
      const names = prepared.runs.map(({ method }) => method.name);
      throw notFound(`There is no method ${show(name)}.${suggest(name, names)}`);
    }
    const found = chosen.map((planned) => {
      const find = (wanted: string) => findSnapshot(session.data, planned.method.name, wanted);
      return {
        planned: onModel(planned, visit.model?.model),
        snapshot: find(visit.snapshot),
        initial: find("initial"),
      };
    });
    const runs: RunOutcome[] = [];
    for (const each of found) runs.push(await evaluateOne(session, each, visit));
    return { data: session.data, runs };
  });
}

/** An agent's own option would otherwise win, under the other model's name. */
function onModel(planned: Planned, model: string | undefined): Planned {
  const { method } = planned;
  if (model === undefined || ownModelOf(method.agent) === undefined) return planned;
  return { ...planned, method: { ...method, agent: method.agent.with({ model }) } };
}

function findSnapshot(data: string, run: string, wanted: string): string {
  const file = join(data, run, "records", CHECKPOINTS_FILE);
  if (!existsSync(file)) {
    throw notFound(`"${run}" has no snapshots in ${data}. Run the experiment first.`);
  }
  const lines = readFileSync(file, "utf8").split("\n").filter(Boolean);
  const known = lines.map((line) => parseJson(line, file) as Checkpoint);
  const named = known.find(({ checkpoint_id }) => checkpoint_id === wanted)?.snapshot;
  const hash = named ?? (/^[0-9a-f]{16}$/.test(wanted) ? wanted : undefined);
  if (hash === undefined) {
    const names = known.map(({ checkpoint_id }) => checkpoint_id);
    throw notFound(`"${run}" has no snapshot ${show(wanted)}.${suggest(wanted, names)}`);
  }
  new Snapshots(data).get(hash);
  return hash;
}

async function evaluateOne(
  session: ExperimentSession,
  { planned, snapshot, initial }: { planned: Planned; snapshot: string; initial: string },
  visit: SnapshotVisit,
): Promise<RunOutcome> {
  const { document } = session.prepared.experiment;
  const rollouts = await withDocument(document, () => session.rollouts(planned, visit.model));
  const { name } = planned.method;
  const id = `${name}/evaluations/${snapshot}-${rollouts.world}`;
  const { run, views, book } = session.start(id, planned, rollouts);
  const compared: (PairedComparison & { view: string })[] = [];
  const place = { ...NOWHERE, evaluation_point_id: "E_T" };
  try {
    for (const [view, ids] of Object.entries(planned.plan.views.final)) {
      const after = await views.evaluate(
        snapshot,
        { name: view, ids, mode: "checkpoint_eval" },
        { ...place, baseline_role: "checkpoint", agent_checkpoint_id: visit.snapshot },
      );
      const before = await views.evaluate(
        initial,
        { name: view, ids, mode: "final_baseline" },
        { ...place, baseline_role: "A_0", agent_checkpoint_id: "initial" },
      );
      compared.push({ ...comparePaired(before, after), view });
    }
  } catch (error) {
    throw blameCap(run, error);
  }
  book.save(true);
  const verdicts = Object.fromEntries(
    judgeAfter(compared[0], compared).map((each) => [each.view, each]),
  );
  return { name, folder: run.folder, rows: book.rows, verdicts };
}
