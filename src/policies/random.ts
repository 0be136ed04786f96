import { checkActions } from "../core/actions.js";
import { batchOf, writeValue } from "../core/batch.js";
import { sampleAction } from "../core/sample.js";
import { type Policy, pacingOf, type Query } from "./policy.js";

function validActionsIn(query: Query) {
  return query.description.hasValidActions ? query.validActions() : [];
}

export const randomPolicy: Policy = {
  recipe: { deterministic: false, actionNoises: [] },
  blindAction: ({ actionSpace, hasValidActions }, random) =>
    hasValidActions ? undefined : sampleAction(actionSpace, undefined, random),
  async act(query) {
    const { actionSpace } = query.description;
    const valid = await validActionsIn(query);
    const actions = query.randoms.map((random, row) =>
      sampleAction(actionSpace, valid[row], random, query.actionMasks?.[row]),
    );
    return batchOf(actionSpace, actions);
  },
};

/** Replaces each of the policy's actions with a random one, by this chance. */
export function withActionNoise(policy: Policy, chance: number): Policy {
  if (chance === 0) return policy;
  const { recipe } = policy;
  return {
    recipe: recipe && { ...recipe, actionNoises: [...recipe.actionNoises, chance] },
    check: policy.check?.bind(policy),
    ...pacingOf(policy),
    async act(query) {
      const { actionSpace } = query.description;
      const actions = checkActions(actionSpace, await policy.act(query), query.lanes);
      const valid = await validActionsIn(query);
      for (const [row, random] of query.randoms.entries()) {
        if (random.next() >= chance) continue;
        const action = sampleAction(actionSpace, valid[row], random, query.actionMasks?.[row]);
        writeValue(actionSpace, actions, row, action);
      }
      return actions;
    },
  };
}
