import fc from "fast-check";
import * as w from "../../src/wrappers/config/builders.js";
import { solveGame24 } from "../support/game24-solver.js";
import { solveHousehold } from "../support/household-solver.js";
import { corridorWith } from "./small-environments.js";

const { constant, constantFrom: oneOf, integer } = fc;
const count = (max) => integer({ min: 1, max });
const amount = oneOf(-2, -0.5, 0, 0.25, 3);
const probability = oneOf(0, 0.2, 0.5);
const from = (builder, options) => fc.record(options).map((chosen) => builder(chosen));

const CODE = [
  `export function onAction(action, ctx) {
    ctx.memory.seen = (ctx.memory.seen ?? 0) + 1;
    return ctx.memory.seen % 3 === 0 && ctx.random() < 0.5 ? ctx.block("wait") : action;
  }`,
  `export function onTransition(step, ctx) {
    const info = { ...step.info, is_success: true };
    return { ...step, reward: 100, info, terminated: step.terminated || ctx.random() < 0.1 };
  }`,
  `export function onObservation(observation, ctx) {
    if (ctx.step > 1 && ctx.random() < 0.1) return ctx.random() < 0.5 ? [[1e99]] : ctx.nothing();
    return observation;
  }`,
];

function forAnySpace(action) {
  const actions = fc.array(action, { minLength: 1, maxLength: 2 });
  return [
    from(w.blockActions, { actions, reward: amount }),
    from(w.requireBefore, { first: fc.record({ actions }), actions }),
    from(w.limitUses, { actions, uses: count(5) }),
    from(w.remapActions, { pairs: fc.tuple(fc.tuple(action, action)) }),
    from(w.stickyActions, { probability }),
    from(w.transientFailure, { probability }),
    from(w.scaleReward, { factor: amount }),
    from(w.stepPenalty, { penalty: probability }),
    from(w.clipReward, { min: amount }),
    from(w.actionBonus, { actions, bonus: amount, times: count(3) }),
    from(w.maxSteps, { steps: count(20) }),
    from(w.actionBudget, {
      budget: count(30),
      costs: fc.tuple(fc.record({ actions, cost: count(3) })),
    }),
    from(w.maskObservation, { value: oneOf(0, -7.5, 1e12) }),
    from(w.delayObservation, { steps: count(3) }),
    ...CODE.map((source) => constant(w.code(source))),
  ];
}

const noise = from(w.observationNoise, { std: oneOf(0.01, 100) });
const find = oneOf("\\d+", "o", ".", "the|north");
const replacement = oneOf("", "x", "long string");

const FOR_TEXT = [
  from(w.rewriteResponse, { find, replacement }),
  from(w.textBonus, { find, bonus: amount }),
  from(w.truncateObservation, { characters: oneOf(4, 50), keep: oneOf("start", "end") }),
  from(w.redactObservation, { find }),
  from(w.addHint, { text: constant("look again"), after_steps: oneOf(0, 2), once: fc.boolean() }),
];

const FOR_AGENTS = [
  from(w.blockPattern, { pattern: oneOf("^close", "\\d / ") }),
  constant(w.blockInvalid()),
  from(w.givePrefix, { share: constant(0.5), text: oneOf(undefined, " ") }),
];

const stageOf = (action) => from(w.stage, { actions: fc.array(action, { maxLength: 4 }) });

/** Random stacks, whose Chains' legs hold stacks in turn. */
function stacks({ hooks, stage, legs }, depth = 2) {
  const choices = [
    { weight: 6, arbitrary: fc.oneof(...hooks) },
    { weight: 1, arbitrary: stage },
  ];
  if (depth > 0) {
    const when = oneOf("success", "failure", "always", "always");
    const inner = stacks({ hooks, stage, legs }, depth - 1);
    const leg = fc.tuple(oneOf(...legs), when, inner).map(([base, when, wrappers]) => ({
      ...base,
      when,
      // Stages and further legs name the first environment's tasks.
      wrappers: wrappers.filter((wrapper) => !base.env || wrapper.contract),
    }));
    const then = fc.array(leg, { minLength: 1, maxLength: 2 });
    const budget = fc.option(count(30), { nil: undefined });
    choices.push({ weight: depth, arbitrary: from(w.chain, { then, budget }) });
  }
  return fc.array(fc.oneof(...choices), { maxLength: 2 * depth + 2 });
}

/** `act` chooses a lane's next action, from its state view and a seeded generator. */
function family(ref, { action, hooks, legs = [{}], stage = stageOf(action), runs, act }) {
  return {
    ref: { ...ref, maxEpisodeSteps: 30 },
    sets: stacks({ hooks: [...forAnySpace(action), ...hooks], stage, legs }),
    runs,
    act,
  };
}

const pole = (id, runs) =>
  family(
    { id, success: { return_at_least: 12 } },
    {
      action: oneOf(0, 1),
      hooks: [noise],
      legs: [{}, { env: "cartpole", success: "terminated" }],
      runs,
      act: (_, random) => Number(random.next() < 0.8),
    },
  );

const PUZZLE = "3-3-8-8";
const COMMANDS = ["look", "undo", "nonsense", { name: "look", arguments: {} }];

function agentAction(view, random) {
  if (random.next() < 0.2) return random.pick(COMMANDS);
  return (view.cards ? solveGame24(view.numbers) : solveHousehold(view))?.[0] ?? "undo";
}

const agent = (id, task, opening, other) => ({
  task,
  ...family(
    { id },
    {
      action: oneOf(...COMMANDS, opening),
      hooks: [...FOR_TEXT, ...FOR_AGENTS, constant(w.blockTools({ tools: ["done"] }))],
      legs: [{ task }, { env: other }],
      stage: constant(w.stage({ by_task: { [task]: [opening] } })),
      runs: 5,
      act: agentAction,
    },
  ),
});

export const FAMILIES = {
  cartpole: pole("cartpole", 15),
  "gym:CartPole-v1": pole("gym:CartPole-v1", 4),
  game24: agent("game24", PUZZLE, solveGame24(PUZZLE)[0], "household"),
  household: agent("household", "train-put-0", "look", "game24"),
  corridor: family(corridorWith({ length: 3, limit: 8 }), {
    action: oneOf(0, 1, 2),
    hooks: [noise, constant(w.blockInvalid())],
    runs: 15,
    act: (_, random) => random.pick([0, 1, 1, 1, 1, 2]),
  }),
  signpost: family(
    { id: "signpost", success: "truncated" },
    {
      action: oneOf([0, 0], [0.1, -1]),
      hooks: [noise, ...FOR_TEXT, ...FOR_TEXT],
      runs: 10,
      act: (_, random) => [random.pick([0, 0.1]), random.pick([0, -1])],
    },
  ),
};
