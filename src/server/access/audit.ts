import type { Logger } from "pino";
import { RiglineError } from "../../core/errors.js";
import { shorten } from "../../util/text.js";
import type { Metrics } from "../ops/metrics.js";
import type { Caller } from "./tokens.js";

export interface CallAttempt {
  /** An RPC or an HTTP route. */
  readonly call: string;
  readonly peer: string;
  readonly caller?: Caller | undefined;
}

/** Anyone can cause a refusal, so logging them is rate-limited to keep the disk from filling. */
const REFUSALS_A_SECOND = 10;

/** Logs and counts the calls that reach a server. It is never given a token. */
export class Audit {
  private second = 0;
  private logged = 0;
  private unlogged = 0;

  constructor(
    private readonly log: Logger | undefined,
    private readonly counts: Metrics["counts"] | undefined,
  ) {}

  refused({ call, peer, caller }: CallAttempt, error: unknown): void {
    const { code, message: why } = RiglineError.from(error);
    this.counts?.refusals.labels(code).inc();
    const second = Math.floor(performance.now() / 1000);
    if (second !== this.second) [this.second, this.logged] = [second, 0];
    if (++this.logged > REFUSALS_A_SECOND) {
      this.unlogged++;
      return;
    }
    const facts = { call: shorten(call), peer, ...describe(caller), code, why };
    this.log?.warn({ ...facts, unlogged: this.unlogged || undefined }, "refused");
    this.unlogged = 0;
  }

  /** Returns the function that notes the call's end. */
  began({ call, peer, caller }: CallAttempt): (status: string) => void {
    const started = performance.now();
    this.counts?.openCalls.labels(call).inc();
    return (status) => {
      this.counts?.openCalls.labels(call).dec();
      this.counts?.calls.labels(call, status).inc();
      const ms = Math.round(performance.now() - started);
      this.log?.debug({ call, peer, ...describe(caller), status, ms }, "call");
    };
  }
}

function describe(caller: Caller | undefined) {
  return { caller: caller?.name, role: caller?.role };
}
