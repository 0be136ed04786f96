import { checkActions } from "../../core/actions.js";
import { readValue } from "../../core/batch.js";
import { contentHash, type Json } from "../../core/json.js";
import type { Random, Seed } from "../../core/random.js";
import type { Task } from "../../core/tasks.js";
import type { Curriculum } from "../../curriculum/curriculum.js";
import { LlmAgent, type PromptOptions } from "../../policies/llm-agent/agent.js";
import type { Policy } from "../../policies/policy.js";
import type { WrapperSet } from "../../wrappers/wrapper-set.js";
import type { Report } from "../report.js";
import type { StoredWin } from "./history.js";

/** An episode that the policy won by itself. An LLM agent's has its words too. */
export interface OwnWin extends StoredWin {
  /** The text of the model's reply at each step. */
  readonly said?: readonly string[] | undefined;
  readonly voice?: PromptOptions | undefined;
}

interface Played {
  readonly actions: Json[];
  readonly said: string[];
}

/** Collects a policy's wins in one round. Episodes with added noise are not its own, and never arrive. */
export class OwnWins {
  /** To be played in the place of the policy. */
  readonly policy: Policy;
  private readonly playing = new WeakMap<Random, Played>();
  private readonly wins = new Map<
    string,
    Played & { task: Task; set: WrapperSet; hookSeed: Seed | undefined }
  >();
  private readonly agent: LlmAgent | undefined;

  constructor(
    private readonly curriculum: Curriculum,
    inner: Policy,
  ) {
    this.agent = inner instanceof LlmAgent ? inner : undefined;
    this.policy = {
      check: inner.check?.bind(inner),
      isDeterministic: inner.isDeterministic === true,
      maxLanes: inner.maxLanes,
      maxUnlimitedSteps: inner.maxUnlimitedSteps,
      act: async (query) => {
        const { actionSpace } = query.description;
        const actions = checkActions(actionSpace, await inner.act(query), query.lanes);
        for (const [row, random] of query.randoms.entries()) {
          const known = query.episodeStarts[row] ? undefined : this.playing.get(random);
          const played = known ?? { actions: [], said: [] };
          played.actions.push(readValue(actionSpace, actions, row));
          played.said.push(this.agent?.lastSaid(random) ?? "");
          this.playing.set(random, played);
        }
        return actions;
      },
      won: ({ task, set, random, hookSeed }) => {
        const played = this.playing.get(random);
        if (!played || curriculum.split.heldOut.has(task)) return;
        const key = contentHash([task.id ?? task.seed, set.hash, played.actions]);
        if (!this.wins.has(key)) this.wins.set(key, { ...played, task, set, hookSeed });
      },
    };
  }

  /** Those with no lesson, or under one that the round accepted. */
  keptBy({ accepted, epoch }: Report): OwnWin[] {
    const { agent, curriculum } = this;
    return [...this.wins.values()].flatMap(({ task, set, actions, said, hookSeed }) => {
      const isPlain = set.hash === curriculum.base.hash;
      const lesson = accepted.find(({ wrapperSet }) => wrapperSet === set.hash);
      if (!isPlain && !lesson) return [];
      const wrappers = isPlain ? undefined : set.data;
      const words = agent && { said, voice: agent.voice };
      const assisted = lesson?.assisted === true;
      return { task, wrappers, actions, hookSeed, assisted, epoch, isGuess: false, ...words };
    });
  }
}
