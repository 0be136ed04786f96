import type { Description, EnvironmentRef } from "../core/environment.js";
import type { Seed } from "../core/random.js";
import type { Task } from "../core/tasks.js";
import type { Verdict } from "../core/verdict.js";
import { at, sum } from "../util/arrays.js";
import type { Bounds, Result, Wrapper } from "./wrapper.js";

export interface Leg {
  readonly ref: EnvironmentRef;
  readonly description: Description;
  readonly wrappers: readonly Wrapper[];
  readonly bounds: Bounds;
  /** What the leg, or a Stage in it, fixes of its task. */
  readonly fixed: Partial<Task>;
  readonly when: "success" | "failure" | "always";
}

/** A Chain, as its running episodes need it. */
export interface Route extends Wrapper {
  /** The legs after the first, which is whatever the Chain wraps. */
  readonly legs: readonly Leg[];
  readonly budget: number;
  /** The task of leg 1, 2... in an episode with this seed. */
  taskOf(number: number, episodeSeed: Seed, depth: number): Task;
}

/** The number of the leg that follows `leg` with this verdict, if one does. */
export function legAfter(
  chain: Route,
  leg: number,
  success: boolean | undefined,
): number | undefined {
  const wanted = success === undefined ? undefined : success ? "success" : "failure";
  const index = chain.legs.findIndex(
    ({ when }, each) => each >= leg && (when === "always" || when === wanted),
  );
  return index < 0 ? undefined : index + 1;
}

/** The whole episode's result, from those of the legs that ran, by number. */
export function combine(chain: Route, ran: ReadonlyMap<number, Result>, firstEnv: string): Result {
  const numbers = [...ran.keys()];
  const results = [...ran.values()];
  const last = at(results, results.length - 1);
  // Legs that were still to come count as lost, or ending the episode early would win it.
  let unplayed = 0;
  let next = legAfter(chain, at(numbers, numbers.length - 1), last.verdict?.success);
  for (; next !== undefined; next = legAfter(chain, next, true)) unplayed++;
  // A `failure` leg answers for the leg before it.
  const counting = results.filter(
    (_, i) => chain.legs[(numbers[i + 1] ?? 0) - 1]?.when !== "failure",
  );
  const verdicts = counting.map((result) => result.verdict);
  const known = verdicts.filter((verdict): verdict is Verdict => verdict !== undefined);
  const lost = unplayed > 0 || known.some((verdict) => !verdict.success);
  const score = sum(known.map((verdict) => verdict.score)) / (verdicts.length + unplayed);
  return {
    verdict: lost || known.length === verdicts.length ? { success: !lost, score } : undefined,
    envReturn: sum(results.map((result) => result.envReturn)),
    endedItself: last.endedItself && unplayed === 0,
    hasJudge: results.some((result) => result.hasJudge),
    isLostByDefault: last.isLostByDefault,
    legs: [firstEnv, ...chain.legs.map((leg) => leg.ref.id)].flatMap((env, number) => {
      const result = ran.get(number);
      return result?.legs ?? [{ env, ran: result !== undefined, verdict: result?.verdict }];
    }),
  };
}
