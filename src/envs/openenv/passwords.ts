import { RiglineError } from "../../core/errors.js";
import { maskPassword, PASSWORD_MASK } from "../../core/input/passwords.js";
import { lruCache } from "../../util/cache.js";
import { canonicalUrlId, PREFIX } from "./address.js";

const VARIABLE = "RIGLINE_OPENENV_LOGINS";
const MAX_LOGINS = 4096;

/** Keeps passwords in memory, so that an id with a mask in their place can be opened again. */
export class Passwords {
  private readonly ids = lruCache<string>(MAX_LOGINS);

  constructor(logins = process.env[VARIABLE] ?? "") {
    for (const url of logins.match(/\S+/g) ?? [])
      this.remember(url.startsWith(PREFIX) ? url : PREFIX + url);
  }

  /** For an id that has worked, so that a mistyped password does not displace the right one. */
  remember(id: string): void {
    if (maskPassword(id) !== id) this.ids.set(keyOf(id), id);
  }

  unmask(id: string): string {
    if (maskPassword(id) !== id || !id.includes(`${PASSWORD_MASK}@`)) return id;
    const known = this.ids.get(keyOf(id));
    if (known) return known;
    throw new RiglineError(
      "unknown_environment",
      `The password of ${id} is never stored. Name the environment again with its password, or put its whole URL in ${VARIABLE}.`,
    );
  }
}

/** The user and the server, however its URL is spelt. */
function keyOf(id: string): string {
  const [user] = /[^/]*@/.exec(maskPassword(id)) ?? [];
  return `${user} ${canonicalUrlId(id)}`;
}
