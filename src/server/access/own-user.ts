// A server with no token lets in only its own OS user, whose programs need to send nothing.

import { messageOf, notAllowed } from "../../core/errors.js";
import { type ConnectionEnds, clientKey, type Owners, ownersOfClients } from "./socket-owners.js";
import type { AccessOptions } from "./tokens.js";

/** A socket or an HTTP/2 session. */
export interface Connection {
  readonly destroyed?: boolean;
}

/** The kernel's list can skip an entry while other connections open and close. */
const MAX_LOOKUPS = 3;
const ROOT = 0;

const HOW_TO_SHARE =
  "Run the client as that user, or restart the server with --token-file FILE and send the token, " +
  "or with --without-token to let in every user of the machine.";

export function isForOwnUser({ token, withoutToken }: AccessOptions): boolean {
  return token === undefined && !withoutToken;
}

/** Guards one TCP port. It asks the system once for each connection. */
export class OwnUserCheck {
  private readonly known = new WeakMap<Connection, Promise<number | undefined>>();
  private running: Promise<unknown> = Promise.resolve();
  private queued: Promise<Owners> | undefined;

  /** Refuses a connection unless it is known to be the server's own user's. */
  async requireOwnUser(connection: Connection, ends: ConnectionEnds): Promise<void> {
    const own = process.geteuid?.();
    const refusal = (why: string) =>
      notAllowed(
        `This server has no token, so it lets in only its own OS user (uid ${own}), and ${why}. ${HOW_TO_SHARE}`,
      );
    const owner = await this.ownerOf(connection, ends).catch((error) => {
      throw refusal(`it cannot find out whose this connection is: ${messageOf(error)}`);
    });
    if (owner === undefined) throw refusal("it found no program of that user on this connection");
    if (owner !== own) throw refusal(`this connection belongs to uid ${owner}`);
  }

  /**
   * For a private server, whose URLs hold a token that can end up in a shared log. It has no way
   * to opt out, so root's port forwarders, as in WSL, and unknown owners get in by the token alone.
   */
  async refuseOtherUsers(connection: Connection, ends: ConnectionEnds): Promise<void> {
    const owner = await this.ownerOf(connection, ends).catch(() => undefined);
    if (owner === undefined || owner === ROOT || owner === process.geteuid?.()) return;
    throw notAllowed(
      `A private server lets in only its own OS user, and this connection belongs to uid ${owner}. ` +
        'To share a server, run "rigline serve --token-file FILE".',
    );
  }

  private ownerOf(connection: Connection, ends: ConnectionEnds): Promise<number | undefined> {
    const known = this.known.get(connection);
    if (known) return known;
    const owner = this.lookUp(connection, ends);
    this.known.set(connection, owner);
    // A lookup that failed, say for lack of file descriptors, is tried again at the next call.
    owner.catch(() => this.known.delete(connection));
    return owner;
  }

  private async lookUp(connection: Connection, ends: ConnectionEnds): Promise<number | undefined> {
    const [key, port] = [clientKey(ends), ends.localPort];
    for (let tries = 0; port !== undefined && tries < MAX_LOOKUPS; tries++) {
      const owner = (await this.freshOwners(port)).get(key);
      // Once a connection has ended, its ports may be another's.
      if (connection.destroyed) return undefined;
      if (owner !== undefined) return owner;
    }
    return undefined;
  }

  /** A list that is made after this call. Connections that arrive together share one. */
  private freshOwners(port: number): Promise<Owners> {
    this.queued ??= this.running.then(() => {
      this.queued = undefined;
      return ownersOfClients(port);
    });
    this.running = this.queued.catch(() => {});
    return this.queued;
  }
}
