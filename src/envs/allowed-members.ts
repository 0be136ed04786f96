import { z } from "zod";
import { notAllowed } from "../core/errors.js";
import { show } from "../core/json.js";
import type { Members } from "../core/members.js";
import { AllowList } from "./allow-list.js";

/** The config's `env_members` key: for a pattern of ids, the exact names that clients may use. */
export const allowedMembersSchema = z.record(
  z.string(),
  z.array(z.string().regex(/^[\p{L}_][\p{L}\p{N}_]*$/u, "expected a member's exact name")),
);

export type AllowedMembers = z.output<typeof allowedMembersSchema>;

/** The same members, which refuse any name that the operator did not list for this id. */
export function onlyAllowed(members: Members, id: string, allowed: AllowedMembers): Members {
  const names = Object.entries(allowed).flatMap(([pattern, listed]) =>
    new AllowList([pattern]).allows(id) ? listed : [],
  );
  const check = (name: string) => {
    if (names.includes(name)) return;
    throw notAllowed(
      `The member ${show(name)} of ${id} is not allowed. A server's operator can list it under ` +
        "env_members in the config, and `rigline replay` takes it as --member.",
    );
  };
  return {
    changesOf: (lane) => members.changesOf(lane),
    async use(lanes, request, frame) {
      // Every step carries the masks, and a trainer asks before its first reset whether there are any.
      if (request.kind !== "has" || request.name !== "action_masks") check(request.name);
      return members.use(lanes, request, frame);
    },
    restore(lane, changes) {
      for (const name of changes.names) check(name);
      members.restore(lane, changes);
    },
  };
}
