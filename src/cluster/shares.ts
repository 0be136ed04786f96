import { throwIfCancelled } from "../core/errors.js";
import { parseJson } from "../core/json.js";
import { Random } from "../core/random.js";
import type { Curricula } from "../curriculum/curricula.js";
import { Lanes } from "../lanes/lanes.js";
import { rollOut } from "../lanes/play-policy.js";
import { rolloutLanesOf } from "../lanes/rollout.js";
import { OnnxModel } from "../policies/onnx/model.js";
import { onnxPolicy } from "../policies/onnx/policy.js";
import type { Policy } from "../policies/policy.js";
import { randomPolicy, withActionNoise } from "../policies/random.js";
import { at } from "../util/arrays.js";
import type * as pb from "../wire/generated/messages.js";
import { compileWrappers } from "../wrappers/config/compile.js";
import { encodeRollout } from "./messages.js";

/** What a follower keeps between its shares of one round. */
interface Round {
  readonly ending: AbortController;
  readonly models: Map<number, OnnxModel>;
  lanes?: Lanes;
}

/** Plays a follower's shares of the lead's rollouts, on the follower's own environments. */
export class Shares {
  private readonly rounds = new Map<number, Round>();

  constructor(private readonly curricula: Pick<Curricula, "get">) {}

  async play(share: pb.RolloutShare__Output): Promise<pb.SharedRollout[]> {
    const round: Round = this.rounds.get(share.round) ?? {
      ending: new AbortController(),
      models: new Map(),
    };
    this.rounds.set(share.round, round);
    const { signal } = round.ending;
    const { target, base } = await this.curricula.get(share.curriculum);
    const policy = await policyFrom(share.policy, round.models);
    const sets = await Promise.all(
      share.wrapperSetsJson.map((text) => compileWrappers(parseJson(text), target)),
    );
    const jobs = share.jobs.map(({ wrapperSet, seed, task, random }) => ({
      task: { seed: BigInt(seed), id: task },
      set: at(sets, wrapperSet).asLessonOn(base),
      random: Random.fromState(random),
    }));
    const options = { forRollouts: true, signal };
    const count = rolloutLanesOf(target.description);
    round.lanes ??= await Lanes.open(target.environments, target.ref, count, options);
    // Lanes that opened after the round ended missed its signal.
    if (signal.aborted) await round.lanes.close();
    throwIfCancelled(signal);
    const { keepPaths } = share;
    return (await rollOut(round.lanes, policy, jobs, { keepPaths, signal })).map(encodeRollout);
  }

  /** Stops the round's rollouts, and closes its lanes. */
  end(number: number): void {
    const round = this.rounds.get(number);
    // The signal alone would also stop the workers, which the next round can use.
    round?.lanes?.close().catch(() => {});
    round?.ending.abort();
    this.rounds.delete(number);
  }

  endAll(): void {
    for (const number of [...this.rounds.keys()]) this.end(number);
  }
}

async function policyFrom(
  message: pb.SharedPolicy__Output | null,
  models: Map<number, OnnxModel>,
): Promise<Policy> {
  if (!message) throw new Error("The lead's request for rollouts names no policy.");
  const { model: number, onnx, deterministic, actionNoises } = message;
  let policy = randomPolicy;
  if (number > 0) {
    const model = models.get(number) ?? (await OnnxModel.load(onnx));
    models.set(number, model);
    policy = onnxPolicy(model, deterministic);
  }
  return actionNoises.reduce((inner, chance) => withActionNoise(inner, chance), policy);
}
