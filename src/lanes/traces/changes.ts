// How a trace holds the changes that were made through the environment's members.

import { z } from "zod";
import { invalid, RiglineError } from "../../core/errors.js";
import {
  ChangeLog,
  type MemberChange,
  type MemberRequest,
  type MemberResult,
} from "../../core/members.js";

export const changeSchema = z.object({
  name: z.string(),
  use: z.enum(["call", "set"]),
  /** Typed JSON, kept as text so that its types survive. */
  value: z.string(),
  after_reset: z.boolean().optional(),
  raised: z.boolean().optional(),
});

export type TracedChange = z.output<typeof changeSchema>;

export function tracedChange(change: MemberChange): TracedChange {
  const { name, isCall, value, afterReset, raised } = change;
  return {
    name,
    use: isCall ? "call" : "set",
    value,
    ...(afterReset && { after_reset: true }),
    ...(raised && { raised: true }),
  };
}

/** The changes from before an episode. A trace may come from anyone, so none of them is trusted. */
export function changeLogOf(changes: readonly TracedChange[] | null | undefined) {
  if (changes === null)
    throw invalid(
      "This episode cannot be replayed: its environment had been changed through more calls than Rigline keeps.",
    );
  if (!changes?.length) return undefined;
  return ChangeLog.of(
    changes.map(({ name, use, value, after_reset: afterReset = false, raised = false }) => ({
      name,
      isCall: use === "call",
      value,
      afterReset,
      raised,
    })),
  );
}

interface MemberUser {
  useMember(lanes: readonly number[], request: MemberRequest): Promise<readonly MemberResult[]>;
}

/** Repeats, on lane 0, the changes that were made between two steps. */
export async function repeatChanges(lanes: MemberUser, changes: readonly TracedChange[] = []) {
  for (const { name, use, value, raised } of changes) {
    const [result] = await lanes.useMember([0], { kind: use, name, values: [value] });
    const { error } = result ?? {};
    if (error && !(raised && error.code === "fault"))
      throw new RiglineError(error.code, error.message);
  }
}
