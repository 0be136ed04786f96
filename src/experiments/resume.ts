// Decides whether a run may go on from what its journal holds.

import { conflict } from "../core/errors.js";
import { contentHash, type Json } from "../core/json.js";
import { type CodeFingerprint, changedParts, partsOf } from "../util/code-fingerprint.js";
import type { Updater } from "./adapters.js";
import { withoutModule } from "./config/choices.js";
import { defaultModelOf, type ExperimentSession, type Rollouts } from "./engine/session.js";
import type { Planned } from "./prepare.js";
import { hashState } from "./state.js";

export interface Ready extends Planned {
  readonly rollouts: Rollouts;
  readonly updater: Updater;
  readonly updaterCode: CodeFingerprint;
  readonly attempts: number;
}

/** What the journal keeps beside a run's settings. A journal from version 0.2.0 lacks it. */
interface Origin {
  readonly world: string;
  readonly fingerprint: CodeFingerprint;
  /** The whole experiment has run to its end with this run in it. */
  readonly isFinished?: boolean | undefined;
}

const ACCEPT = "accept_changes=True (--accept-changes)";
const START_AFRESH =
  "give the method or the experiment a new name, or choose another folder with --data";

/** Refuses to go on with a run whose stored results would have come out otherwise. */
export function checkResumable(session: ExperimentSession, ready: Ready) {
  const { journal, data, acceptsChanges } = session;
  const { method, rollouts } = ready;
  const [settingsKey, originKey] = [`settings ${method.name}`, `origin ${method.name}`];
  const stored = journal.get<Record<string, string>>(settingsKey);
  const origin = journal.get<Origin>(originKey);
  const refusal = (problem: string) => conflict(`"${method.name}" in ${data} ${problem}`);

  const settings = settingsOf(session, ready);
  const expected = origin ? settings : { ...settings, ...settingsWithCode(ready) };
  const other = stored && Object.keys(expected).find((what) => stored[what] !== expected[what]);
  if (other) throw refusal(`was started with another ${other}. Undo the change, ${START_AFRESH}.`);

  const fingerprint = { ...rollouts.fingerprint, ...partsOf("the updater", ready.updaterCode) };
  const changed = changedParts(origin?.fingerprint ?? {}, fingerprint);
  if (changed && !acceptsChanges) {
    throw refusal(
      `was started with other code or data. What differs: ${changed}. Undo the change, ${START_AFRESH}. ` +
        `If the change alters no result, run it once with ${ACCEPT}.`,
    );
  }
  if (stored && rollouts.mayBeTrained && !acceptsChanges) {
    const doubt = `${rollouts.modelName ?? "Its model"} is at a URL, and may have been trained since the stored episodes were played`;
    if (origin?.isFinished) {
      throw refusal(
        `has finished. ${doubt}. To play it again, ${START_AFRESH}. ` +
          `If the model is the same, use the stored results with ${ACCEPT}.`,
      );
    }
    session.warn(
      `The run resumes from its stored episodes. ${doubt}. If it was, use another folder.`,
    );
  }

  const world = origin?.world ?? (stored ? rollouts.worldWithCode : rollouts.world);
  return {
    /** With the world that its stored episodes are kept under. */
    ready: { ...ready, rollouts: { ...rollouts, world } },
    /** Notes the run in the journal. */
    save(isFinished = origin?.isFinished || undefined) {
      const all = { ...origin?.fingerprint, ...fingerprint };
      journal.putAll({
        [settingsKey]: settings,
        [originKey]: { world, fingerprint: all, isFinished },
      });
    },
  };
}

function settingsOf({ prepared }: ExperimentSession, ready: Ready): Record<string, string> {
  const { method, plan, rollouts, attempts } = ready;
  const { seed, repeats, cache, validate, select, replay } = prepared.experiment.config;
  const { epochs, updates_per_batch, gate, rigger, train_budget } = method;
  const { final, update_validation } = plan.views;
  const planned = new Set([plan.train_batches, Object.values(final), update_validation].flat(2));
  return digestsOf({
    "environment, agent or model": rollouts.settings,
    state: hashState(rollouts.initial),
    updater: updaterOf(ready, withoutModule(method.updater)),
    plan: [plan, epochs, updates_per_batch, attempts, replay],
    "task index": [...planned]
      .map((id) => prepared.tasks.entries.get(id))
      .map((entry) => [entry?.source, entry?.scoring, entry?.fixtures]),
    ...{ seed, repeats, cache, validate, select, gate, rigger, train_budget },
  });
}

/** A run that has no origin kept its modules' text and its pickled environment in these two. */
function settingsWithCode(ready: Ready): Record<string, string> {
  return digestsOf({
    "environment, agent or model": ready.rollouts.worldWithCode,
    updater: updaterOf(ready, ready.method.updater.identity),
  });
}

function updaterOf({ method, updater }: Ready, identity: Json) {
  const { updater_model: own, model } = method;
  return [
    identity,
    own,
    (own ?? model)?.model ?? defaultModelOf(method.updater, updater.needsModel),
    ...(updater.version === undefined ? [] : [updater.version]),
  ];
}

function digestsOf(parts: Record<string, unknown>): Record<string, string> {
  return Object.fromEntries(
    Object.entries(parts).map(([what, part]) => [what, contentHash((part ?? null) as Json)]),
  );
}
