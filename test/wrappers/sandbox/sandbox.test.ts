import { describe, expect, test } from "vitest";
import { batchOf } from "../../../src/core/batch.js";
import { compileWrappers, targetOf } from "../../../src/wrappers/config/compile.js";
import { compileCode } from "../../../src/wrappers/sandbox/index.js";
import { catalog, drive } from "../../support/drive.js";
import { bareAfter, contract, underCode } from "./support.js";

describe("Contract code", () => {
  test("blocks an action, with its reason and reward", async () => {
    const run = await underCode(`export function onAction(action, ctx) {
      if (ctx.step === 0) return ctx.block("not yet");
      return ctx.step === 1 ? ctx.block("nor now", { reward: -2 }) : action;
    }`);
    const { observation } = run.starts[0];
    expect(await run.step([1])).toMatchObject([{ blocked: "not yet", reward: 0, observation }]);
    expect(await run.step([1])).toMatchObject([{ blocked: "nor now", reward: -2, observation }]);
    expect((await run.step([1]))[0].observation).toEqual(await bareAfter([1]));
  });

  test("runs its hooks in order, with one memory for each episode", async () => {
    const run = await underCode(`
      const note = (name, ctx) => { ctx.memory = { log: [...(ctx.memory.log ?? []), name + ctx.step] }; };
      export function onAction(action, ctx) { note("a", ctx); return action; }
      export function onObservation(seen, ctx) { note("o", ctx); return seen; }
      export function onTransition(step, ctx) {
        ctx.memory.log.push("t" + ctx.step);
        step.info = ctx.memory;
        return step;
      }`);
    await run.step([0]);
    expect((await run.step([0]))[0].info.log.join(" ")).toBe("o0 a0 t0 o1 a1 t1");
    await run.reset([0]);
    expect((await run.step([0]))[0].info.log.join(" ")).toBe("o0 a0 t0");
  });

  test("sees as step.action what it passed inward, and cannot change that", async () => {
    const inner = "export const onAction = (action) => 1 - action;";
    const outer = `export const onAction = (action) => 1 - action;
      export const onTransition = (step) => ({ ...step, action: 7, info: { own: step.action } });`;
    const outermost = `export const onTransition = (step) =>
      ({ ...step, info: { ...step.info, outermost: step.action } });`;
    const [row] = await (await underCode([inner, outer, outermost])).step([1]);
    expect(row.info).toEqual({ own: 0, outermost: 1 });
    expect(row.observation).toEqual(await bareAfter([1]));
  });

  test("changes the observation in onTransition, before onObservation sees it", async () => {
    const run = await underCode(`
      export const onTransition = (step) => ({ ...step, reward: 5, observation: [1, 2, 0, 4] });
      export const onObservation = (seen) => Float32Array.from(seen, (x) => x / 2);`);
    expect(await run.step([0])).toMatchObject([{ reward: 5, observation: [0.5, 1, 0, 2] }]);
  });

  test("ends an episode, but never revives one", async () => {
    const ending = await underCode("export const onTransition = (s) => ({...s, terminated: true})");
    expect((await ending.step([0]))[0].terminated).toBe(true);
    const reviving = await underCode(
      "export const onTransition = (s) => ({ ...s, terminated: false, truncated: false })",
    );
    for (let step = 1; step < 8; step++) await reviving.step([1]);
    expect((await reviving.step([1]))[0].terminated).toBe(true);
  });

  test("knows a Stage's steps by ctx.staging", async () => {
    const code = `export function onTransition(step, ctx) {
      (ctx.memory.seen ??= []).push([ctx.step, ctx.staging]);
      return { ...step, info: ctx.memory };
    }`;
    const run = await drive("cartpole", {
      wrappers: [contract(code), { stage: { actions: [0] } }],
    });
    await run.reset([0]);
    expect((await run.step([0]))[0].info.seen.flat()).toEqual([0, true, 0, false]);
  });

  test("draws random numbers from the episode's seed alone", async () => {
    const code = `export const onTransition = (step, { random }) =>
      ({ ...step, info: { draws: Array.from({ length: 500 }, (_, i) => i % 2 ? Math.random() : random()) } });`;
    const [wide, narrow] = [await underCode(code, { lanes: 2 }), await underCode(code)];
    await narrow.reset([1]);
    const [other, first] = (await wide.step([0, 0])).map((row) => row.info.draws);
    const second = (await wide.step([0, 0]))[1].info.draws;
    expect((await narrow.step([1]))[0].info.draws).toEqual(first);
    const all = [...other, ...first, ...second];
    expect(new Set(all).size).toBe(1500);
    expect(all.every((draw) => draw >= 0 && draw < 1)).toBe(true);
    expect(all.reduce((total, draw) => total + draw) / 1500).toBeCloseTo(0.5, 1);
    // Recorded episodes replay by these.
    expect([first[0], first[1], second[0]]).toMatchInlineSnapshot(`
      [
        0.4719623576384038,
        0.19799224846065044,
        0.5600251008290797,
      ]
    `);
  });

  test("may be TypeScript, and use constants, helpers and classes", async () => {
    const run = await underCode(`
      import type { Context } from "rigline";
      enum Push { Left, Right }
      interface Memory { n: number }
      const ALLOWED = new Set<number>([Push.Right]);
      const SQUARES: number[] = [];
      for (let i = 0; i < 4; i++) SQUARES.push(i * i);
      class Refusal extends Error { constructor() { super(); this.name = "Refusal"; } }
      function check(action: Push, ctx: Context): number {
        const counts: Record<string, number> = {};
        counts["constructor"] = SQUARES[3];
        return ALLOWED.has(action) ? action : ctx.block(new Refusal().name + counts.constructor);
      }
      export { check as onAction };`);
    expect((await run.step([0]))[0].blocked).toBe("Refusal9");
    expect((await run.step([1]))[0].blocked).toBeUndefined();
  });

  test("rewrites an agent's tool calls and text", async () => {
    const code = `
      export const onAction = (a) => a.name === "quit" ? { name: "done", arguments: {} } : a;
      export const onObservation = (seen) => ({ ...seen, text: "🙂\\0\\n" + seen.text.slice(0, 11) });`;
    const run = await underCode(code, { env: "game24" });
    const [row] = await run.step([{ name: "quit", arguments: {} }]);
    expect(row).toMatchObject({ terminated: true, observation: { text: "🙂\0\nYou give up" } });
  });

  test("that differs from lane to lane still runs as one batch", async () => {
    const paying = (reward) => `export const onTransition = (s) => ({ ...s, reward: ${reward} })`;
    const codes = [paying(2), "export const onObservation = (seen) => seen", paying(3)];
    const target = await targetOf(catalog, { id: "cartpole" });
    const sets = await Promise.all(codes.map((code) => compileWrappers([contract(code)], target)));
    expect(new Set(sets.map((set) => set.wrappers[0].kind)).size).toBe(1);
    const { lanes } = await drive("cartpole", { lanes: 3 });
    await lanes.start(
      [0, 1, 2],
      sets.map((set) => ({ set, seed: 0n })),
    );
    await lanes.step([0, 1, 2], batchOf(target.description.actionSpace, [0, 0, 0]));
    expect([...lanes.frame.rewards]).toEqual([2, 1, 3]);
  });

  test("can block only if it exports onAction", async () => {
    expect((await compileCode("export const onAction = (a) => a")).hook.blocks).toBe(true);
    expect((await compileCode("export const onObservation = (o) => o")).hook.blocks).toBeFalsy();
  });

  test.each([
    ["onAction", "{}", "onAction returned nothing: return the action"],
    ["onTransition", "{ value.reward = 2 }", "returned nothing: return the step"],
    ["onAction", "{ ctx.block('no'); return value }", "did not return its result"],
    ["onAction", "ctx.block('no', -1)", "ctx.block takes a string"],
    ["onAction", "ctx.block('no', { reward: NaN })", "ctx.block takes a string"],
    ["onTransition", "ctx.block('no')", "only onAction can call ctx.block"],
    ["onAction", "2", "an action outside the space: 2 is out of range"],
    ["onAction", "0.5", "0.5 is not an integer"],
    ["onAction", "'left'", 'expected a number for Discrete(2), got "left"'],
    ["onAction", "() => 1", "returned something that is not JSON: a function"],
    ["onTransition", "({ ...value, observation: [0] })", "expected shape (4,)"],
    ["onTransition", "({ ...value, observation: [9, 0, 0, 0] })", "9 is out of range"],
    ["onTransition", "({ ...value, observation: [0, NaN, 0, 0] })", "it holds a NaN"],
    ["onTransition", "({ ...value, reward: 1 / 0 })", "reward is Infinity, not a finite number"],
    ["onTransition", "({ ...value, truncated: 1 })", "truncated is 1, not true or false"],
    ["onTransition", "({ ...value, info: [] })", "info is [], not an object"],
    ["onTransition", "({ ...value, rewards: 1 })", 'Did you mean "reward"?'],
    ["onTransition", "({ reward: 1 })", 'a step without "observation"'],
    ["onTransition", "({ ...value, info: { a: 'a'.repeat(2e5) } })", "returned too much"],
    ["onAction", "(ctx.memory.a = new Set(), 0)", "not JSON: an instance of Set"],
    [
      "onAction",
      "(ctx.memory.a = ctx.memory, 0)",
      "in ctx.memory something that is not JSON: a cy",
    ],
    ["onAction", "(ctx.memory = 'a'.repeat(7e4), 0)", "in ctx.memory, over the limit"],
    ["onAction", "{ throw { code: 3 } }", 'onAction threw {"code":3}'],
    ["onAction", "{\n\n(null as any).x }", "property 'x' of null (line 3 of the code)"],
  ])("faults when %s is %j", async (hook, body, cause) => {
    const run = await underCode(`export const ${hook} = (value, ctx) => ${body};`);
    const [row] = await run.step([0]);
    expect(row.fault).toContain(cause);
    expect(row).toMatchObject({ truncated: true, observation: run.starts[0].observation });
  });

  test("keeps in memory the numbers that JSON lacks", async () => {
    const run = await underCode(`
      export function onAction(a, ctx) { ctx.memory = { $a: [NaN, -1 / 0, 2n ** 64n] }; return a; }
      export const onTransition = (s, ctx) => ({ ...s, info: { text: ctx.memory.$a.join() } });`);
    expect((await run.step([0]))[0].info.text).toBe("NaN,-Infinity,18446744073709551616");
  });
});
