// The messages by which a stream uses its environment's own members.

import { joinMasks } from "../../core/action-masks.js";
import { invalid } from "../../core/errors.js";
import { checkBytes } from "../../core/input/limits.js";
import { show } from "../../core/json.js";
import {
  ChangeLog,
  MAX_CHANGES,
  type MemberChange,
  type MemberResult,
} from "../../core/members.js";
import type { TrainerLanes } from "../../lanes/trainer-lanes.js";
import { at, range, sum } from "../../util/arrays.js";
import { counted } from "../../util/text.js";
import type * as pb from "../../wire/generated/messages.js";
import type { Context } from "../context.js";

const KINDS = {
  MEMBER_USE_UNSPECIFIED: "call",
  MEMBER_USE_CALL: "call",
  MEMBER_USE_SET: "set",
  MEMBER_USE_HAS: "has",
  MEMBER_USE_GET: "get",
} as const;

export async function useMember(
  { limits, isPrivate }: Context,
  trainer: TrainerLanes,
  { lanes: named, name, use, valuesJson }: pb.UseMember__Output,
  curriculum: string | undefined,
): Promise<pb.MemberResults> {
  const lanes = trainer.choose(named);
  if (!(use in KINDS)) throw invalid(`${use} is not a way to use a member.`);
  if (valuesJson.length > 1 && valuesJson.length !== lanes.length) {
    const expected = `one value, or one for each of ${counted(lanes.length, "lane")}`;
    throw invalid(`${show(name)} needs ${expected}, but got ${valuesJson.length}.`);
  }
  // The values are not parsed here, since a trainer may send a large batch at every gradient step.
  const size = sum(valuesJson.map(({ length }) => length));
  checkBytes(limits, "message_mb", `What was sent to ${show(name)}`, size);
  const values = lanes.map((_, row) => valuesJson[row] ?? valuesJson[0] ?? "");
  const request = { kind: KINDS[use], name, values, isTrusted: isPrivate };
  const results = await trainer.useMember(lanes, request);
  const hasChanged = results.some(({ change }) => change);
  return {
    results: results.map(encodeResult),
    actionMasks: hasChanged ? joinMasks(trainer.lanes.actionMasks(lanes)) : undefined,
    warning: hasChanged && curriculum !== undefined ? warningFor(name, curriculum) : undefined,
  };
}

function encodeResult({ value, error, change }: MemberResult): pb.MemberResult {
  return { valueJson: value, error, isChange: Boolean(change), afterReset: change?.afterReset };
}

function warningFor(name: string, curriculum: string): string {
  return (
    `${show(name)} changed the environment on these lanes only. The curriculum ${show(curriculum)} ` +
    "still designs its lessons and scores its held-out tasks without the change. These lanes' " +
    "wins are not used for lessons, and they play the plain task where a lesson's Stage no longer " +
    "replays. To change a task's difficulty in a curriculum, declare it in parameters=."
  );
}

/** Gives the lanes of a new stream the changes that the client made on one that was cut off. */
export function resumeChanges(
  { isPrivate }: Context,
  trainer: TrainerLanes,
  { changes, lacksChanges }: pb.Resume__Output,
): void {
  const { count, members } = trainer.lanes;
  const byLane = range(count).map((): MemberChange[] => []);
  for (const { lanes, valueJson: value, ...change } of changes) {
    for (const lane of trainer.choose(lanes)) {
      // What each call did is not known here, so no two lanes share snapshots after one.
      const made = { ...change, value, effect: change.isCall ? lane : 0, isTrusted: isPrivate };
      if (at(byLane, lane).length <= MAX_CHANGES) at(byLane, lane).push(made);
    }
  }
  for (const [lane, made] of byLane.entries()) {
    if (lacksChanges) members.restore(lane, ChangeLog.LOST);
    else if (made.length > 0) members.restore(lane, ChangeLog.of(made));
  }
}
