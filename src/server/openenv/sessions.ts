import { notFound, unavailable } from "../../core/errors.js";
import { type Json, show } from "../../core/json.js";
import type { Caller } from "../access/tokens.js";
import type { Context } from "../context.js";
import { OpenEnvSession, type Source } from "./session.js";

interface Entry {
  readonly session: OpenEnvSession;
  readonly owner: Caller | undefined;
  /** Ends a session whose client has gone quiet. */
  readonly timer: NodeJS.Timeout;
  readonly onEnd: (() => void)[];
}

/** The live sessions, which are bounded in number and in how long they may be silent. */
export class Sessions {
  constructor(
    readonly context: Context,
    readonly most: number,
    readonly timeoutMs: number,
    private readonly entries = new Map<string, Entry>(),
    private readonly caller?: Caller,
  ) {}

  /** One caller's view of the sessions. It finds only its own, and they have its role. */
  of(caller: Caller): Sessions {
    const context = { ...this.context, role: caller.role };
    return new Sessions(context, this.most, this.timeoutMs, this.entries, caller);
  }

  create(source: Source): OpenEnvSession {
    if (this.entries.size >= this.most) {
      const fix = "Close some, or raise openenv.max_sessions in the server's config.";
      throw unavailable(`All ${this.most} sessions are in use. ${fix}`);
    }
    const session = new OpenEnvSession(this.context, source);
    const timer = setTimeout(() => void this.end(session), this.timeoutMs).unref();
    this.entries.set(session.id, { session, owner: this.caller, timer, onEnd: [] });
    return session;
  }

  find(id: Json | undefined): OpenEnvSession {
    const entry = typeof id === "string" ? this.entries.get(id) : undefined;
    if (!entry || entry.owner !== this.caller) {
      const problem = `No session has the id ${show(id)}. A session ends when its WebSocket closes, or after it has been idle. Open a new one.`;
      throw notFound(problem);
    }
    entry.timer.refresh();
    return entry.session;
  }

  heardFrom({ id }: OpenEnvSession): void {
    this.entries.get(id)?.timer.refresh();
  }

  onEnd({ id }: OpenEnvSession, listener: () => void): void {
    this.entries.get(id)?.onEnd.push(listener);
  }

  async end(session: OpenEnvSession): Promise<void> {
    const entry = this.entries.get(session.id);
    if (!entry) return;
    this.entries.delete(session.id);
    clearTimeout(entry.timer);
    for (const listener of entry.onEnd) listener();
    await session.close();
  }

  async endAll(): Promise<void> {
    await Promise.all([...this.entries.values()].map(({ session }) => this.end(session)));
  }
}
