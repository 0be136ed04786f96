import { expect, test } from "vitest";
import { afterEpoch, signalOf, turnsSchema } from "../../src/rigger/scheduler/turns.js";
import { range } from "../../src/util/arrays.js";

/** Whose turn follows each epoch, as "p" or "l". An epoch has 10,000 steps and 200 plain episodes. */
function turnsOf(epochs) {
  let turns = turnsSchema.parse({});
  const holders = epochs.map(({ rate = 0, bonus, frontier }, index) => {
    const entries = range(200).map((episode) => {
      const score = Number(episode % 100 < 100 * rate);
      return { score, envReturn: score + (bonus === undefined ? 0 : bonus + (episode % 10)) };
    });
    const returns = entries.map(({ envReturn }) => envReturn);
    const signal = signalOf({ wins: 200 * rate, count: 200 }, returns);
    const trained = 10_000 * (index + 1);
    const epoch = { entries, trained, score: rate, signal, frontier, isMastered: rate > 0.8 };
    turns = afterEpoch(turns, epoch, 0.3);
    return turns.holder[0];
  });
  return holders.join("");
}

const rates = (...each) => each.map((rate) => ({ rate }));

test("a task that is rarely won, and pays nothing else, never takes the turn", () => {
  expect(turnsOf(rates(0, 0, 0.02, 0.05, 0.05, 0.05))).toBe("llllll");
});

test("a rising return keeps the turn, though nothing is won", () => {
  expect(turnsOf([0, 5, 10, 15, 15, 15].map((bonus) => ({ bonus })))).toBe("pppppl");
});

test("once wins are common, plain training is waited for nearly as long as it rose", () => {
  expect(turnsOf(rates(0, 0, 0.3, 0.5, 0.5, 0.5, 0.5, 0.5))).toBe("llpppppl");
});

test("lessons keep the turn while their frontier moves back, unless the plain task falls", () => {
  const stalled = rates(0.5, 0.5, 0.5);
  const moving = (rate) => [1, 2, 3].map((frontier) => ({ rate, frontier }));
  expect(turnsOf([...stalled, ...moving(0.5), { rate: 0.5, frontier: 3 }])).toBe("ppllllp");
  expect(turnsOf([...stalled, ...moving(0.2)]).slice(0, 4)).toBe("pplp");
});

test("lessons come back at once if plain training loses the wins that earned its turn", () => {
  const epochs = [0, 0, 0, 0.3, 0.2, 0.05, 0].map((rate) => ({ rate, frontier: 3 }));
  expect(turnsOf(epochs)).toBe("lllppll");
});

test("a search that finds nothing keeps the turn only while most episodes are lost", () => {
  expect(turnsOf(rates(0.3, 0.3, 0.3, 0.3, 0.3))).toBe("pplll");
  expect(turnsOf(rates(0.7, 0.7, 0.7, 0.7, 0.7))).toBe("pplpp");
});

test("a mastered task keeps the turn", () => {
  expect(turnsOf(rates(0.9, 0.9, 0.9, 0.9, 0.9, 0.9))).toBe("pppppp");
});

test("one lucky win is no signal", () => {
  expect(signalOf({ wins: 1, count: 2 }, [1, 0])).toBe(signalOf({ wins: 0, count: 0 }, []));
});
