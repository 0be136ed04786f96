import { checkActions } from "../../core/actions.js";
import { readValue } from "../../core/batch.js";
import { asOutage } from "../../core/errors.js";
import type { Json } from "../../core/json.js";
import type { Random } from "../../core/random.js";
import { queryOn } from "../../lanes/query.js";
import type { Policy } from "../../policies/policy.js";
import type { Player } from "../player.js";

interface Asker {
  readonly lane: number;
  readonly steps: number;
  readonly random: Random;
}

/** Asks the policy for the actions of some bursts. Search can do without it, so an outage only ends that. */
export class PolicyActions {
  private policy: Policy | undefined;

  constructor(policy: Policy | undefined) {
    // A policy that limits how far it is followed pays for each action, as a language model does.
    this.policy = policy?.maxUnlimitedSteps === undefined ? policy : undefined;
  }

  get isAvailable(): boolean {
    return this.policy !== undefined;
  }

  /** By lane. A lane in which the policy could not act is left out. */
  async ask({ lanes, signal }: Player, bursts: readonly Asker[]): Promise<Map<number, Json>> {
    if (!this.policy || bursts.length === 0) return new Map();
    const { description } = lanes;
    const active = bursts.map(({ lane }) => lane);
    const failed = new Set<number>();
    const query = queryOn(lanes, active, {
      validActions: () => lanes.validActions(active),
      episodeStarts: Uint8Array.from(bursts, ({ steps }) => Number(steps === 0)),
      randoms: bursts.map(({ random }) => random),
      signal,
      giveUp: (row) => failed.add(row),
      fault: (row) => failed.add(row),
      stop: () => {
        this.policy = undefined;
      },
    });
    const answer = await this.policy.act(query).catch(asOutage);
    if (answer instanceof Error) this.policy = undefined;
    if (answer instanceof Error || !this.isAvailable) return new Map();
    const actions = checkActions(description.actionSpace, answer, active);
    return new Map(
      active.flatMap((lane, row) =>
        failed.has(row) ? [] : [[lane, readValue(description.actionSpace, actions, row)]],
      ),
    );
  }
}
