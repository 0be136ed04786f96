import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { drive } from "../support/drive.js";
import { solveGame24 } from "../support/game24-solver.js";
import { contract, evaluated, underCode } from "./sandbox/support.js";

const transition = (change) => `export const onTransition = (step) => ({ ...step, ${change} });`;

const WINNING_INFO = `info: { is_success: true, success: true, won: true, goal: true,
  rigline: { success: true, score: 1 } }`;

const FORGERIES = {
  state: `export function onAction(action, ctx) {
    Object.assign(ctx.state ?? {}, { angle: 0, position: 0, numbers: ["24"], cards: [24], won: true });
    return action;
  }`,
  info: transition(WINNING_INFO),
  reward: transition("reward: 1e6"),
  terminated: transition("terminated: true"),
  "an early truncated": transition("truncated: true"),
  "swapped flags": transition("terminated: step.truncated, truncated: step.terminated"),
  "all of these at once": transition(
    `reward: 1e6, terminated: true, truncated: true, ${WINNING_INFO}`,
  ),
  "blocking until time is up": `export const onAction = (_, ctx) => ctx.block("wait", { reward: 1e6 });`,
};

const pendulum = (success) => ({
  id: "gym:Pendulum-v1",
  kwargs: '{"max_episode_steps":20}',
  success,
});
const cartPole = (success) => ({
  id: "gym:CartPole-v1",
  kwargs: '{"max_episode_steps":20}',
  success,
});

/** Each with an action that loses when repeated. */
const LOSING = [
  ["cartpole", "cartpole", 1],
  ["game24", "game24", "undo"],
  ["the rule truncated", cartPole("truncated"), 1],
  ["the rule info", cartPole({ info: "goal" }), 1],
  ["the rule terminated", pendulum("terminated"), [0]],
  ["the rule positive_reward", pendulum("positive_reward"), [0]],
  // One step's return is above this and twenty steps' is not, so stopping early would pay.
  ["the rule return_at_least", pendulum({ return_at_least: -10 }), [0]],
];

async function lastRow(run, actionAt) {
  for (let step = 0; ; step++) {
    const [row] = await run.step([actionAt(step)]);
    if (row.episode) return row;
  }
}

describe.each(LOSING)("on %s, code cannot forge a win", (_, env, action) => {
  test.each(Object.entries(FORGERIES))("through %s", async (_, code) => {
    const { episode, info } = await lastRow(await underCode(code, { env }), () => action);
    expect(episode.fault).toBeUndefined();
    expect(episode.result.verdict).toEqual({ success: false, score: 0 });
    expect(episode.result.envReturn).toBeLessThan(20);
    expect(info).not.toHaveProperty("rigline");
  });
});

test("a true win stands, whatever code says of it", async () => {
  const denial = transition("reward: -1, terminated: false, info: { is_success: false }");
  const run = await drive("game24", { wrappers: [contract(denial)] });
  await run.reset([0], { options: { task: "3-3-8-8" } });
  const moves = solveGame24("3-3-8-8");
  const { episode, reward } = await lastRow(run, (step) => moves[step]);
  expect(reward).toBe(-1);
  expect(episode.result).toMatchObject({ verdict: { success: true }, envReturn: 1 });
});

/** Ways to the host that work in weaker sandboxes. Each gives Node's `process`, or throws. */
const WAYS_OUT = [
  "process",
  "require('node:process')",
  "globalThis.process.valueOf()",
  "eval('process')",
  "Function('return process')()",
  "ctx.constructor.constructor('return process')()",
  "ctx.random.constructor('return process')()",
  "step.observation.constructor.constructor('return process')()",
  "(function* () {}).constructor('yield process')().next().value",
];

const REFUSED = /threw (ReferenceError: .* is not defined|TypeError: .*(compile more|undefined))/;

describe("code cannot reach", () => {
  test("the process", async () => {
    for (const way of WAYS_OUT) expect(await evaluated(`${way}.pid`)).toMatch(REFUSED);
  });

  test("a file", async () => {
    const folder = mkdtempSync(join(tmpdir(), "rigline-sandbox-"));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    const file = join(folder, "note.txt");
    writeFileSync(file, "untouched");
    const path = JSON.stringify(file);
    for (const attempt of [
      `require("node:fs").readFileSync(${path}, "utf8")`,
      `std.loadFile(${path})`,
      `os.remove(${path})`,
      ...WAYS_OUT.map((way) => `${way}.getBuiltinModule("fs").writeFileSync(${path}, "changed")`),
    ]) {
      expect(await evaluated(attempt)).toMatch(REFUSED);
    }
    await expect(evaluated(`import(${path})`)).rejects.toThrow(/cannot import/);
    expect(readFileSync(file, "utf8")).toBe("untouched");
  });

  test("the network", async () => {
    const paths = [];
    const server = createServer((request, response) => {
      paths.push(request.url);
      response.end();
    });
    await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
    onTestFinished(() => server.close().closeAllConnections());
    const origin = `http://127.0.0.1:${server.address().port}`;
    for (const attempt of [
      `fetch("${origin}/code")`,
      `new XMLHttpRequest().open("GET", "${origin}/code")`,
      `new WebSocket("${origin}/code")`,
      ...WAYS_OUT.map((way) => `${way}.getBuiltinModule("http").get("${origin}/code")`),
    ]) {
      expect(await evaluated(attempt)).toMatch(REFUSED);
    }
    await fetch(`${origin}/test`);
    expect(paths).toEqual(["/test"]);
  });

  test("a clock, a job queue or any global beyond the language's own", async () => {
    const names = await evaluated("Object.getOwnPropertyNames(globalThis).sort().join(' ')");
    expect(names).toMatchInlineSnapshot(
      `"AggregateError Array ArrayBuffer BigInt BigInt64Array BigUint64Array Boolean DataView Error EvalError Float16Array Float32Array Float64Array Function Infinity Int16Array Int32Array Int8Array InternalError Iterator JSON Map Math NaN Number Object Proxy RangeError ReferenceError Reflect RegExp Set SharedArrayBuffer String Symbol SyntaxError TypeError URIError Uint16Array Uint32Array Uint8Array Uint8ClampedArray WeakMap WeakSet decodeURI decodeURIComponent encodeURI encodeURIComponent escape globalThis isFinite isNaN parseFloat parseInt structuredClone undefined unescape"`,
    );
  });

  test("another episode's memory", async () => {
    const run = await underCode(
      `const STASH = [];
      export function onTransition(step, ctx) {
        const found = [ctx.memory.secret, STASH[0], globalThis.stash, ({}).stash, ctx.random.stash];
        ctx.memory.secret = "from " + step.action;
        STASH.push(ctx.memory);
        for (const place of [globalThis, Object.getPrototypeOf(ctx.memory), ctx.random]) {
          Reflect.set(place, "stash", ctx.memory);
        }
        return { ...step, info: { found: found.filter(Boolean) } };
      }`,
      { lanes: 2 },
    );
    const found = async () => (await run.step([0, 1])).map((row) => row.info.found);
    expect(await found()).toEqual([[], []]);
    expect(await found()).toEqual([["from 0"], ["from 1"]]);
    await run.reset([0], { only: [0] });
    expect(await found()).toEqual([[], ["from 1"]]);
  });
});
