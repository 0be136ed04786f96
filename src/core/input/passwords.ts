// An openenv: id may hold a password. Whatever is stored, logged or shown has a mask in its place.

import { type Json, mapScalars } from "../json.js";

export const PASSWORD_MASK = "***";

const LOGIN = /^(openenv:\w+:\/+)([^/?#]+)@/;

/** A login with no password is a token, so all of it is masked. Any other text is left as it is. */
export function maskPassword(id: string): string {
  return id.replace(LOGIN, (_, start: string, login: string) => {
    const [, user = ""] = /^([^:]*:)./s.exec(login) ?? [];
    return `${start}${user}${PASSWORD_MASK}@`;
  });
}

export function withMaskedId<Ref extends { readonly id: string }>(ref: Ref): Ref {
  return { ...ref, id: maskPassword(ref.id) };
}

/** The same for every id in a document. */
export function maskPasswords(data: Json): Json {
  return mapScalars(data, (value) => (typeof value === "string" ? maskPassword(value) : value));
}
