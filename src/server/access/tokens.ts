import { createHash } from "node:crypto";
import { isIP } from "node:net";
import { RiglineError } from "../../core/errors.js";
import { EVERY_ROLE, type Role } from "./roles.js";

export interface Caller {
  /** Stands for the token in logs and in the count of calls. */
  readonly name: string;
  readonly role: Role;
}

export interface Grant extends Caller {
  readonly token: string;
}

/** All in PEM. */
export interface ServerTls {
  readonly cert: Buffer;
  readonly key: Buffer;
  /** With it, a client must show a certificate that it signed. */
  readonly clientCa?: Buffer | undefined;
}

export interface AccessOptions {
  /** One token that has every role, or several that have one each. Any address but loopback needs it. */
  readonly token?: string | readonly Grant[] | undefined;
  /** With no token, lets in anyone who reaches the address, and not just the server's own OS user. */
  readonly withoutToken?: boolean | undefined;
  readonly tls?: ServerTls | undefined;
}

const ANYONE: Caller = { name: "anyone", role: EVERY_ROLE };

/** Whether only this machine can reach a host. */
export function isLoopback(host: string): boolean {
  return host === "localhost" || host === "[::1]" || (isIP(host) === 4 && host.startsWith("127."));
}

export function grantsOf(token: AccessOptions["token"]): readonly Grant[] | undefined {
  return typeof token === "string" ? [{ token, name: "token", role: EVERY_ROLE }] : token;
}

/** Tells who a token belongs to. */
export class TokenTable {
  /** Keyed by digest, so that the timing of a look-up reveals nothing about a token. */
  private readonly callers: ReadonlyMap<string, Caller> | undefined;

  constructor(token: AccessOptions["token"]) {
    const grants = grantsOf(token);
    this.callers = grants && new Map(grants.map(({ token, ...who }) => [digestOf(token), who]));
  }

  /** `readings` are the ways to read what the client sent, and are undefined if it sent nothing. */
  identify(readings: readonly string[] | undefined, howToSend: string): Caller {
    const { callers } = this;
    if (!callers) return ANYONE;
    const caller = readings?.map((text) => callers.get(digestOf(text))).find(Boolean);
    if (caller) return caller;
    const problem = readings ? "The token is wrong." : `This server needs a token. ${howToSend}`;
    throw new RiglineError("unauthenticated", problem);
  }
}

function digestOf(text: string): string {
  return createHash("sha256").update(text).digest("base64");
}
