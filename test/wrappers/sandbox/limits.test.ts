import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { describe, expect, test } from "vitest";
import { MAX_THREADS } from "../../../src/wrappers/sandbox/threads.js";
import { evaluated, underCode } from "./support.js";

const LONG_BUILT_IN = "[].indexOf.call({ length: 2 ** 53 - 1 }, 1)";

/** Counts its calls and sums its random numbers. On the action 1 it runs `hostile`, on line 4. */
const turning = (hostile) => `export function onAction(action, ctx) {
  ctx.memory.calls = (ctx.memory.calls ?? 0) + 1;
  ctx.memory.sum = (ctx.memory.sum ?? 0) + ctx.random();
  if (action === 1) { ${hostile}; }
  return ctx.step % 2;
}
export const onTransition = (step, ctx) => ({ ...step, info: ctx.memory });`;

/** Makes the guilty lanes turn hostile at step 2, and holds the rest to a run where none does. */
async function withGuilty(hostile, lanes, isGuilty) {
  const run = await underCode(turning(hostile), { lanes });
  const calm = await underCode(turning(""), { lanes });
  const zeros = new Array(lanes).fill(0);
  const only = [...zeros.keys()].filter((lane) => !isGuilty(lane));
  await Promise.all([run.step(zeros), calm.step(zeros)]);
  const rows = await run.step(zeros.map((_, lane) => Number(isGuilty(lane))));
  const idle = only.map(() => 0);
  expect(only.map((lane) => rows[lane])).toEqual(await calm.step(idle, { only }));
  const next = await run.step(idle, { only });
  expect(next).toEqual(await calm.step(idle, { only }));
  expect(next[0].info.calls).toBe(3);
  return rows.filter((_, lane) => isGuilty(lane)).map((row) => row.fault);
}

describe("hostile code", () => {
  test.each([
    ["throw new Error('no')", /threw Error: no \(line 4 of the code\)/],
    ["for (;;) {}", /over 3,000,000 operations \(line 4 of the code\)/],
    ["for (;;) try { for (;;); } catch {} finally { continue; }", /operations \(line 4/],
    ["/(a+)+$/.test('a'.repeat(50) + 'b')", /(operations|out of time) \(line 4/],
    ["return { get a() { for (;;); } }", /operations \(line 4/],
    ["throw { get a() { for (;;); } }", /operations \(line 4/],
    ["const f = () => f() + 1; f()", /stack overflow \(line 4/],
    ["JSON.parse('['.repeat(1e6))", /stack overflow \(line 4/],
    ["const all = []; for (;;) all.push(new Uint8Array(4e6))", /out of memory.*\(line 4/],
    ["try { new Uint8Array(1e8); } catch {}", /out of memory/],
    [LONG_BUILT_IN, /ran out of time/],
  ])("%s faults its own episode", async (hostile, cause) => {
    const causes = await withGuilty(hostile, 5, (lane) => lane === 2);
    expect(causes).toEqual([expect.stringMatching(cause)]);
  });

  // A quick machine fills the memory before any time limit, so few of these need be stopped early.
  test("code that fills its memory on 64 lanes spares the rest", async () => {
    const hostile = "const all = []; for (;;) all.push(new Uint8Array(4e6))";
    const causes = await withGuilty(hostile, 96, (lane) => lane % 3 > 0);
    expect(causes).toEqual(new Array(64).fill(expect.stringMatching(/out of memory/)));
  });

  test.each([
    ["for (;;) {}", /operations/],
    // Each of these calls is cut off with a deep C stack, which must not stay in use.
    [`const f = (n) => (n ? f(n - 1) : ${LONG_BUILT_IN}); f(600)`, /out of time/],
  ])("%s on 64 lanes is not waited for 64 times, and spares the rest", async (hostile, cause) => {
    const causes = await withGuilty(hostile, 96, (lane) => lane % 3 > 0);
    expect(causes).toEqual(new Array(64).fill(expect.stringMatching(cause)));
    expect(causes.filter((each) => each.includes("stopped early")).length).toBeGreaterThan(32);
  });

  test("spares the rest of a batch that is spread over threads", async () => {
    const causes = await withGuilty("for (;;) {}", 300, (lane) => lane % 100 === 70);
    expect(causes).toEqual(new Array(3).fill(expect.stringMatching(/operations/)));
  });

  test("does not hold up another stream", async () => {
    const [stuck, other] = [await underCode(turning(LONG_BUILT_IN)), await underCode(turning(""))];
    const hanging = stuck.step([1]);
    const stepping = (async () => {
      for (let step = 0; step < 5; step++) await other.step([0]);
      return "other";
    })();
    expect(await Promise.race([hanging, stepping])).toBe("other");
    expect((await hanging)[0].fault).toContain("ran out of time");
  });
});

describe("honest code", () => {
  test("has the whole budget on every lane", async () => {
    const run = await underCode(turning("for (let i = 0; i < 5e5; i++);"), { lanes: 8 });
    const rows = await run.step(new Array(8).fill(1));
    expect(rows.map((row) => row.info.calls)).toEqual(new Array(8).fill(1));
  });

  test("is not charged for the garbage of other lanes", async () => {
    const litter = "const a = { big: new Uint8Array(2e7) }; a.cycle = a";
    const run = await underCode(turning(litter), { lanes: 8 });
    const rows = await run.step(new Array(8).fill(1));
    expect(rows.map((row) => row.info.calls)).toEqual(new Array(8).fill(1));
  });
});

describe("between lanes and episodes, nothing passes through", () => {
  const prototypeOf = "Object.getPrototypeOf";
  test.each([
    ["a constant", "const HOLDER = {};", "HOLDER"],
    ["a closure", "const get = ((own) => () => own)({});", "get()"],
    ["a hook's properties", "", "onTransition"],
    ["a class", "class Holder {}", "Holder.prototype"],
    ["a regular expression", "const get = () => /a/g;", "get()"],
    ["a template's strings", "const get = () => ((strings) => strings)`a`;", "get()"],
    ["a template's raw strings", "const get = () => ((strings) => strings.raw)`a`;", "get()"],
    ["ctx", "", "ctx"],
    ["ctx.random", "", "ctx.random"],
    ["ctx.block", "", "ctx.block"],
    ["ctx.state's getter", "", "Object.getOwnPropertyDescriptor(ctx, 'state').get"],
    ["the globals", "", "globalThis"],
    ["Object.prototype", "", "Object.prototype"],
    ["a built-in method", "", "({}).toString"],
    ["a generator's prototype", "", `${prototypeOf}(function* () {}).prototype`],
    ["an iterator helper's prototype", "", `${prototypeOf}([].values().map((x) => x))`],
  ])("%s", async (_, top, holder) => {
    const run = await underCode(
      `${top}
      export function onTransition(step, ctx) {
        const holder = ${holder};
        const found = holder.lastIndex ?? 0;
        try { holder.lastIndex = 1; } catch {}
        return { ...step, info: { found } };
      }`,
      { lanes: 2 },
    );
    const rows = [...(await run.step([0, 0])), ...(await run.step([0, 0]))];
    expect(rows.map((row) => row.info.found)).toEqual([0, 0, 0, 0]);
  });

  test("any object that two calls can both reach", async () => {
    // Calls every built-in method on samples, to find prototypes that no global leads to.
    const unfrozen = await evaluated(`(() => {
      const samples = () => [[1], "a", /a/g, new Map(), new Set(), new Uint8Array(1), [1].values(),
        (function* () {})(), (function () { return arguments; })(), Iterator, Object, Symbol()];
      const shared = new Set([globalThis, ctx.random, ctx.block]);
      const inherited = (o) => o === null ? [] : [...Reflect.ownKeys(o), ...inherited(${prototypeOf}(o))];
      const addIfShared = (make) => {
        try {
          const inBoth = (a, b) => a === b ? a : inBoth(${prototypeOf}(a), ${prototypeOf}(b));
          shared.add(inBoth(Object(make()), Object(make())));
        } catch {}
      };
      samples().forEach((sample, i) => {
        addIfShared(() => samples()[i]);
        for (const key of inherited(Object(sample))) for (const given of [0, 1, 2, 3]) {
          addIfShared(() => samples()[i][key]([1, "a", () => [], { next() {} }][given]));
        }
      });
      const open = [];
      for (const item of shared) {
        if (Object(item) !== item) continue;
        if (!Object.isFrozen(item)) open.push(Reflect.ownKeys(item).map(String).join());
        shared.add(${prototypeOf}(item));
        for (const key of Reflect.ownKeys(item)) {
          const { value, get, set } = Object.getOwnPropertyDescriptor(item, key);
          shared.add(value).add(get).add(set);
        }
      }
      return { open, many: shared.size > 500 };
    })()`);
    expect(unfrozen).toEqual({ open: [], many: true });
  });
});

test("under plain node, threads start late, stay few, and live only for pending calls", async () => {
  const entry = new URL("../../../dist/wrappers/sandbox/index.js", import.meta.url);
  const script = `
    let threads = 0;
    process.on("worker", () => threads++);
    const { compileCode } = await import("${entry}");
    await new Promise((resolve) => setTimeout(resolve, 20));
    const atImport = threads;
    const codes = Array.from({ length: 30 }, (_, n) => "export const onAction = () => " + n);
    Promise.all(codes.map(compileCode)).then((all) => console.log(atImport, threads, all.length));`;
  const node = ["--input-type=module", "-e", script];
  const { stdout } = await promisify(execFile)(process.execPath, node, { timeout: 240_000 });
  expect(stdout).toBe(`0 ${MAX_THREADS} 30\n`);
});
