import { statfsSync } from "node:fs";
import type { Logger } from "pino";
import { Follower } from "../../cluster/follower.js";
import type { Lead } from "../../cluster/lead.js";
import { MEGABYTE } from "../../core/input/limits.js";
import type { Store } from "../../store/store.js";

/** Each problem, and the services that cannot do their job under it. Undefined stands for all. */
const AFFECTED = {
  stopping: undefined,
  store_unwritable: ["rigline.v1.CurriculumService", "rigline.v1.TraceService"],
  lead_unreachable: ["rigline.v1.CurriculumService", "rigline.v1.ClusterService"],
} as const satisfies Record<string, readonly string[] | undefined>;

export type Problem = keyof typeof AFFECTED;

export const PROBLEMS = Object.keys(AFFECTED) as Problem[];

const CHECK_MS = 1000;

/** The server's current problems. They are checked once a second, so a health request is cheap. */
export class Health {
  problems: readonly Problem[] = [];
  private isStopping = false;
  private readonly listeners: (() => void)[] = [];
  private readonly timer = setInterval(() => this.check(), CHECK_MS).unref();

  constructor(
    private readonly parts: { readonly store: Store; readonly cluster: Lead | Follower },
    private readonly folder: string | undefined,
    private readonly log: Logger | undefined,
  ) {}

  /** The service "" is the whole server. */
  serves(service: string): boolean {
    return !this.problems.some(
      (problem) => service === "" || (AFFECTED[problem]?.some((each) => each === service) ?? true),
    );
  }

  /** Calls the listener now, too. */
  onChange(listener: () => void): void {
    this.listeners.push(listener);
    listener();
  }

  check(): void {
    const { store, cluster } = this.parts;
    const found: Record<Problem, boolean> = {
      stopping: this.isStopping,
      store_unwritable: !this.isStopping && !(this.hasRoom() && store.isWritable()),
      lead_unreachable: cluster instanceof Follower && !cluster.link.live,
    };
    const problems = PROBLEMS.filter((problem) => found[problem]);
    if (String(problems) === String(this.problems)) return;
    this.problems = problems;
    this.log?.[problems.length > 0 && !this.isStopping ? "warn" : "info"]({ problems }, "health");
    for (const listener of this.listeners) listener();
  }

  stop(): void {
    clearInterval(this.timer);
    this.isStopping = true;
    this.check();
  }

  private hasRoom(): boolean {
    if (this.folder === undefined) return true;
    try {
      const { blocks, bavail, bsize } = statfsSync(this.folder);
      // Some file systems give no sizes at all.
      return blocks === 0 || bavail * bsize >= MEGABYTE;
    } catch (error) {
      return (error as NodeJS.ErrnoException).code !== "ENOENT";
    }
  }
}
