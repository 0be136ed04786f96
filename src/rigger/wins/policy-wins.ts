// Puts the episodes that the policy won by itself into a WinStore, as it plays or from their traces.

import { checkActions } from "../../core/actions.js";
import { readValue } from "../../core/batch.js";
import { contentHash, type Json } from "../../core/json.js";
import type { Random } from "../../core/random.js";
import type { Curriculum } from "../../curriculum/curriculum.js";
import { hookSeedOf } from "../../lanes/traces/replay.js";
import { parseTrace } from "../../lanes/traces/trace.js";
import { LlmAgent } from "../../policies/llm-agent/agent.js";
import { type Policy, pacingOf } from "../../policies/policy.js";
import type { Store } from "../../store/store.js";
import { compileWrappers } from "../../wrappers/config/compile.js";
import { assistsByName } from "../designers/llm/assisted.js";
import { storedReports } from "../export/lessons.js";
import type { Report } from "../report.js";
import type { Win, WinStore } from "./win-store.js";

/** A policy that plays as `inner` does, and adds its wins. Episodes with added noise never reach it. */
export function addingWins(wins: WinStore, { base }: Curriculum, inner: Policy): Policy {
  const agent = inner instanceof LlmAgent ? inner : undefined;
  const playing = new WeakMap<Random, { actions: Json[]; said: string[] }>();
  return {
    check: inner.check?.bind(inner),
    isDeterministic: inner.isDeterministic === true,
    ...pacingOf(inner),
    async act(query) {
      const { actionSpace } = query.description;
      const actions = checkActions(actionSpace, await inner.act(query), query.lanes);
      for (const [row, random] of query.randoms.entries()) {
        const known = query.episodeStarts[row] ? undefined : playing.get(random);
        const played = known ?? { actions: [], said: [] };
        played.actions.push(readValue(actionSpace, actions, row));
        played.said.push(agent?.lastSaid(random) ?? "");
        playing.set(random, played);
      }
      return actions;
    },
    won({ task, set, random, hookSeed }) {
      const played = playing.get(random);
      if (!played) return;
      const wrappers = set.hash === base.hash ? undefined : set.data;
      const words = agent && { said: played.said, voice: agent.voice };
      wins.addPolicyWin({ task, wrappers, actions: played.actions, hookSeed, ...words });
    },
  };
}

/** Those of a round's wins that had no lesson, or one that the round accepted. */
export function keptBy({ accepted, epoch }: Report, wins: readonly Win[]): Win[] {
  return wins.flatMap((win) => {
    const hash = win.wrappers && contentHash(win.wrappers);
    const lesson = accepted.find(({ wrapperSet }) => wrapperSet === hash);
    return hash && !lesson ? [] : { ...win, assisted: lesson?.assisted === true, epoch };
  });
}

/** Adds the episodes that a trainer recorded on the curriculum, and won. */
export async function addRecordedWins(wins: WinStore, curriculum: Curriculum, store: Store) {
  const { name, base, target } = curriculum;
  const judged = storedReports(curriculum).flatMap(({ accepted, onTrial = [] }) => [
    ...accepted,
    ...onTrial,
  ]);
  const helps = new Map(judged.map((each) => [each.wrapperSet, each.assisted === true]));
  const won = store.episodes.each({ curriculum: name, source: "recorded", outcome: "success" });
  for (const { id } of won) {
    const stored = store.episodes.trace(id);
    // The server may have pruned it since it was listed.
    if (stored === undefined) continue;
    const { seed, task, epoch = 0, wrappers, steps, hook_seed, changes } = parseTrace(stored);
    // The actions may not win in the unchanged environment.
    if (changes !== undefined || steps.some((step) => step.changes)) continue;
    const set = await compileWrappers(wrappers, target);
    if (!helps.has(set.hash)) {
      // Code that the rigger never watched may be help.
      helps.set(set.hash, assistsByName(set.wrappers.slice(base.wrappers.length)) !== false);
    }
    wins.addPolicyWin({
      task: { seed: BigInt(seed), id: task },
      wrappers: set.hash === base.hash ? undefined : set.data,
      actions: steps.map(({ action }) => action),
      hookSeed: hookSeedOf({ hook_seed }),
      assisted: helps.get(set.hash) === true,
      epoch,
    });
  }
}
