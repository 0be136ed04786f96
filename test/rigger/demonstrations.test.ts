import { expect, test } from "vitest";
import { readValue } from "../../src/core/batch.js";
import { chatsOf } from "../../src/rigger/export/chat.js";
import { exportLessons } from "../../src/rigger/export/lessons.js";
import { demonstrations, replayBest } from "../../src/rigger/wins/demonstrations.js";
import { range } from "../../src/util/arrays.js";
import { compileWrappers } from "../../src/wrappers/config/compile.js";
import { openCurricula, sourceWith } from "../support/rig.js";

/** Three steps of action 1 win. */
class Steps {
  observationSpace = { kind: "discrete", n: 4 };
  actionSpace = { kind: "discrete", n: 2 };
  stepLimit = 6;
  reset() {
    this.place = 0;
    return { observation: 0 };
  }
  step(action) {
    this.place += action;
    return { observation: this.place, terminated: this.verify() };
  }
  verify() {
    return this.place === 3;
  }
}

/** Action 0 wins at once, one time in five. */
class Gamble extends Steps {
  reset({ random }) {
    this.random = random;
    return super.reset();
  }
  step(action) {
    if (action === 0 && this.random.below(5) === 0) this.place = 3;
    return super.step(action);
  }
}

const source = sourceWith({ steps: Steps, gamble: Gamble });
const stage = (...actions) => ({ stage: { actions } });
const ALWAYS_RIGHT = { contract: { code: "export const onAction = () => 1;" } };
const HURRY = { contract: { use: "max_steps", steps: 4 } };

/** A curriculum with one round, which judged these candidates. */
async function after({ accepted = [], rejected = [] }, id = "steps") {
  const curriculum = await openCurricula({ source }).open({ name: "c", ref: { id } });
  const lessons = [curriculum.lesson(curriculum.base, undefined, 1)];
  for (const candidate of accepted) {
    const set = await compileWrappers(candidate.wrappers, curriculum.target);
    candidate.wrapperSet = set.hash;
    lessons.push(curriculum.lesson(set, undefined, 1));
  }
  await curriculum.commit(lessons, "rigger", null, { epoch: 1, accepted, rejected });
  return curriculum;
}

async function listed(curriculum, options = {}) {
  const [found, warnings] = [[], []];
  const warn = (text) => warnings.push(text);
  for await (const each of demonstrations(curriculum, { ...options, warn })) found.push(each);
  const wins = found.map(({ task, set, actions }) => [Number(task.seed), set.data, actions]);
  return { found, wins, warnings };
}

test("a lucky win is left out, unless it is asked for or the user gave it", async () => {
  const wins = range(12).map((seed) => ({ seed, wrappers: [], witness: [0] }));
  const all = await listed(await after({ rejected: wins }, "gamble"), { lucky: true });
  const [lucky, backed] = all.wins.map(([seed]) => seed);
  const sure = { seed: backed, wrappers: [], witness: [1, 1, 1] };
  const ending = { seed: lucky, wrappers: [stage(1, 1), HURRY], witness: [1], direction: "harder" };
  const curriculum = await after({ rejected: [wins[lucky], wins[backed], sure, ending] }, "gamble");
  const found = await listed(curriculum);
  expect(found.wins).toEqual([[backed, [], sure.witness]]);
  expect(found.warnings).toEqual([expect.stringMatching(`seed ${lucky} are left out.*lucky=True`)]);

  const witnesses = [{ seed: BigInt(lucky), actions: [0] }];
  curriculum.definition = { ...curriculum.definition, witnesses };
  expect((await listed(curriculum)).wins).toContainEqual([lucky, [], [0]]);
});

test("a detour's random walk is never a part of a demonstration", async () => {
  const detour = { seed: 1, wrappers: [stage(0, 0)], witness: [1, 1, 1], direction: "harder" };
  const { wins } = await listed(await after({ rejected: [detour] }));
  expect(wins).toEqual([[1, detour.wrappers, detour.witness]]);
});

test("a rejected rung gives a whole win, and a held-out task gives none", async () => {
  const rung = { wrappers: [stage(1, 1)], witness: [1] };
  const rejected = [
    { ...rung, seed: 1 },
    { ...rung, seed: 1_000_000 },
    { wrappers: [], seed: 2 },
  ];
  const { found, wins } = await listed(await after({ rejected }));
  expect(wins).toEqual([[1, [], [1, 1, 1]]]);
  expect([...found[0].observations[0].data].map(Number)).toEqual([0, 1, 2]);
});

test("a win that has stopped winning is warned of, and gives way to a longer one", async () => {
  const rejected = [
    [1, 0, 1, 0, 1],
    [1, 1],
    [0, 1, 1, 1],
  ].map((witness) => ({ wrappers: [], seed: 1, witness }));
  const { wins, warnings } = await listed(await after({ rejected }));
  expect(wins).toEqual([[1, [], [0, 1, 1, 1]]]);
  expect(warnings).toEqual([expect.stringContaining("seed 1 does not win")]);
});

test("a Contract stays only where the win needs it, and an assisted one only on request", async () => {
  const curriculum = await after({
    accepted: [
      { wrappers: [HURRY], seed: 1, witness: [1, 1, 1] },
      { wrappers: [ALWAYS_RIGHT], seed: 2, witness: [0, 0, 0], assisted: true },
    ],
  });
  const whole = [1, [], [1, 1, 1]];
  expect(await listed(curriculum)).toMatchObject({ wins: [whole], warnings: [] });
  const { wins, found } = await listed(curriculum, { assisted: true });
  expect(wins).toEqual([whole, [2, [ALWAYS_RIGHT], [0, 0, 0]]]);
  expect(found.map(({ assisted }) => assisted)).toEqual([false, true]);

  expect(exportLessons(curriculum, false)).toEqual([
    { wrappers: [], weight: 0.5 },
    { wrappers: [HURRY], weight: 0.5 },
  ]);
  expect(exportLessons(curriculum, true).at(-1).wrappers).toEqual([ALWAYS_RIGHT]);
});

test("each leg of a Chain is a conversation of its own", async () => {
  const moves = ["combine 13 - 4", "combine 3 * 9", "combine 27 - 3"];
  const wrappers = [{ chain: { then: [{ task: "3-3-4-13" }] } }];
  const curriculum = await after({}, "game24");
  const win = {
    task: { seed: 0n, id: "3-3-4-13" },
    wrappers,
    actions: [...moves, ...moves],
    epoch: 0,
  };
  const { value } = await replayBest(curriculum, [[win]], { warn: expect.unreachable }).next();
  const space = curriculum.target.description.observationSpace;
  const chats = chatsOf(value[0], space, { voice: {} });
  const said = moves.map((move) => `Action: ${move}`);
  for (const [leg, { messages }] of chats.entries()) {
    expect(messages[1].content).toBe(readValue(space, value[0].observations, 3 * leg).text);
    expect(messages.filter(({ role }) => role === "assistant").map((m) => m.content)).toEqual(said);
  }
  expect(chats).toHaveLength(2);
});
