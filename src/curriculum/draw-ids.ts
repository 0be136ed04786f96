// A draw's id holds all that decides its episode. So the server stores nothing for a draw, and any
// client may grade or observe it at any time.

import { invalid } from "../core/errors.js";
import { contentHash, show } from "../core/json.js";
import { MAX_SEED, type Seed } from "../core/random.js";
import type { Task } from "../core/tasks.js";
import type { Definition } from "./definition.js";

export interface DrawFacts {
  readonly task: Task;
  readonly wrapperSet: string;
  readonly hookSeed: Seed | undefined;
  readonly epoch: number;
  readonly isPicked: boolean;
  /** How many prefixes the environment's solution has. */
  readonly cuts: number;
}

const FORM = /^(\w+)\.(\d{1,10})\.(\w+)\.(\d{1,20})\.(\d{0,20})\.([01])\.(\d{1,6})\.(.*)$/s;

export class DrawIds {
  private readonly tag: string;

  /** Another server may have a curriculum of the same name, whose tasks have the same ids. */
  constructor(
    private readonly curriculum: string,
    { env, seed }: Definition,
  ) {
    this.tag = contentHash([curriculum, env.id, seed]).slice(0, 8);
  }

  write({ task, wrapperSet, hookSeed, epoch, isPicked, cuts }: DrawFacts): string {
    const parts = [
      this.tag,
      epoch,
      wrapperSet,
      task.seed,
      hookSeed,
      Number(isPicked),
      cuts,
      task.id,
    ];
    return parts.join(".");
  }

  read(id: string): DrawFacts {
    const [, tag, epoch, wrapperSet = "", seed = "", hookSeed = "", isPicked, cuts, task] =
      FORM.exec(id) ?? [];
    if (tag !== this.tag || [seed, hookSeed].some((each) => BigInt(each) > MAX_SEED))
      throw this.refusal(id);
    return {
      task: { seed: BigInt(seed), id: task || undefined },
      wrapperSet,
      hookSeed: hookSeed ? BigInt(hookSeed) : undefined,
      epoch: Number(epoch),
      isPicked: isPicked === "1",
      cuts: Number(cuts),
    };
  }

  refusal(id: string): Error {
    const problem = `${show(id)} is not a draw of the curriculum ${show(this.curriculum)}.`;
    return invalid(`${problem} Pass a draw that it gave, or that draw's id.`);
  }
}
