import type { Seed } from "../../core/random.js";
import type { ExperimentConfig } from "../config/schema.js";

interface Work {
  readonly task: { readonly id: string };
  readonly agentSeed: Seed;
}

/** The newest time's weight in a task's moving average, as in SEAGym. */
const NEWEST = 1 / 3;

/** The order in which trials start. It changes how long a view takes, never its records. */
export class Dispatcher {
  private readonly seconds = new Map<string, number>();

  constructor(private readonly policy: ExperimentConfig["dispatch"]) {}

  note({ task }: Work, seconds: number | undefined): void {
    if (seconds === undefined) return;
    const before = this.seconds.get(task.id) ?? seconds;
    this.seconds.set(task.id, before + NEWEST * (seconds - before));
  }

  order<T>(items: readonly T[], workOf: (item: T) => Work): T[] {
    const keys = items
      .map(workOf)
      .map(({ task, agentSeed }) =>
        this.policy === "random" ? Number(agentSeed) : this.seconds.get(task.id),
      );
    if (this.policy === "fixed" || keys.includes(undefined)) return [...items];
    return items
      .map((item, place) => ({ item, key: keys[place] as number }))
      .sort((a, b) => b.key - a.key)
      .map(({ item }) => item);
  }
}
