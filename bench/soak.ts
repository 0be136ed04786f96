// Many streams on one real server: is its memory flat, and what does a bad neighbour cost them?
// Run it with `npm run bench:soak`. Calm and disturbed phases take turns, so that drift hits all alike.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { get } from "node:http";
import { availableParallelism, loadavg, tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { type Client, connect, RiglineError, type VectorEnv } from "../dist/client/index.js";

const { values } = parseArgs({
  options: {
    seconds: { type: "string", default: "600" },
    streams: { type: "string", default: "200" },
    rate: { type: "string", default: "5" },
    out: { type: "string", default: "runs/bench/soak.json" },
  },
});
const [SECONDS, STREAMS] = [Number(values.seconds), Number(values.streams)];
/** Each stream steps on a clock, as a trainer that also computes would. */
const PERIOD_MS = 1000 / Number(values.rate);
const LANES = 8;
const CYCLES = 4;
/** A stream is closed and opened again after about this many steps, so that a leak there would show. */
const STEPS_A_STREAM = 300;
const SETTLE_MS = 1500;
const MOST_RATIO = 2;
/** From the second cycle to the last. The first is for warming up. */
const MOST_GROWTH = 0.05;

const code = (body: string) => [
  { contract: { code: `export function onAction(action) { ${body} }` } },
];

const HOSTILE: Record<string, string> = {
  "endless loop": "for (;;);",
  "memory bomb": "const kept = []; for (;;) kept.push(new Array(100000).fill(0));",
  "stuck built-in": "return [].indexOf.call({ length: 2 ** 53 - 1 }, 1);",
  "just within limits": "let n = 0; while (n < 1000000) n++; return action;",
};

const [ROUND, CONTROL] = ["rigger round", "unrelated busy process"];

type Open = (client: Client) => Promise<VectorEnv>;

const KINDS: Record<string, Open> = {
  plain: (client) => client.makeVec("cartpole", LANES),
  curriculum: async (client) => (await client.curriculum("shared")).makeVec(LANES),
  "code hook": (client) => client.makeVec("cartpole", LANES, { wrappers: code("return action;") }),
};
const MIX = ["plain", "curriculum", "plain", "curriculum", "code hook"];

const latencies = new Map<string, number[]>();
const done = { victimFaults: 0, roundCpuSeconds: 0 };
/** What each kind of hostile code did, to show that it was what its name says. */
const attacks = new Map<string, { steps: number; lastFault?: string | undefined }>();
/** Undefined in the first cycle, and between phases while a neighbour winds up. */
let phase: string | undefined;
let isOver = false;

function record(kind: string, ms: number, during: string | undefined): void {
  if (during === undefined) return;
  for (const condition of during in HOSTILE ? [during, "hostile hooks"] : [during]) {
    const key = `${condition}/${kind}`;
    if (!latencies.has(key)) latencies.set(key, []);
    latencies.get(key)?.push(ms);
  }
}

async function victim(address: string, index: number, onReady: () => void): Promise<void> {
  const client = await connect(address);
  const kind = MIX[index % MIX.length] as string;
  const offset = (index / STREAMS) * PERIOD_MS;
  const actions = Array.from({ length: LANES }, (_, lane) => lane % 2);
  while (!isOver) {
    const envs = await (KINDS[kind] as Open)(client);
    await envs.reset();
    onReady();
    let due = Math.ceil(performance.now() / PERIOD_MS) * PERIOD_MS + offset;
    for (let step = 0; step < STEPS_A_STREAM + index && !isOver; step++, due += PERIOD_MS) {
      const wait = due - performance.now();
      if (wait > 0) await sleep(wait);
      // A step that an earlier one held up counts from when it was due, or a stall would count once.
      const [from, during] = [wait > 0 ? performance.now() : due, phase];
      const steps = await envs.step(actions);
      record(kind, performance.now() - from, during);
      done.victimFaults += steps.rows().filter(({ facts }) => facts.fault).length;
    }
    envs.close();
  }
  client.close();
}

/** Its lanes step apart, to take as many threads as it can, and its code is new to the server each time. */
async function hostile(client: Client, name: string, signal: AbortSignal): Promise<void> {
  const wrappers = code(`${HOSTILE[name]} /* ${performance.now()} */`);
  const envs = await client.makeVec("cartpole", LANES, { wrappers });
  const drive = async (lane: number) => {
    while (!signal.aborted) {
      await envs.reset({ lanes: [lane] });
      const lastFault = await envs.step([0], { lanes: [lane] }).then(
        (steps) => steps.rows()[0]?.facts.fault,
        (error) => unless("fault", error),
      );
      attacks.set(name, { steps: (attacks.get(name)?.steps ?? 0) + 1, lastFault });
    }
  };
  await Promise.all(Array.from({ length: LANES }, (_, lane) => drive(lane)));
  envs.close();
}

/** Rounds on a built-in environment never wait for a worker, so they want the whole thread. */
async function rounds(client: Client, signal: AbortSignal): Promise<void> {
  const curriculum = await client.curriculum("heavy", { env: "household" });
  const before = await scrape("process_cpu_seconds_total");
  while (!signal.aborted) {
    await curriculum
      .endEpoch("random", { maxSteps: 10 ** 9, signal })
      .catch((error) => unless("cancelled", error));
  }
  done.roundCpuSeconds += (await scrape("process_cpu_seconds_total")) - before;
}

/** It starts before the phases, since starting a process stalls the streams of this one. */
function startLoop() {
  const loop =
    "process.stdin.on('data', (ms) => { for (const end = Date.now() + +ms; Date.now() < end; ); console.log(); })";
  return spawn(process.execPath, ["-e", `os.setPriority(19); ${loop}`]);
}

/** The control: a loop that has nothing to do with the server, at the lowest priority. */
async function busyProcess(ms: number): Promise<void> {
  loop.stdin.write(String(ms));
  await once(loop.stdout, "data");
}

function neighbourIn(name: string, client: Client, signal: AbortSignal, ms: number) {
  if (name in HOSTILE) return hostile(client, name, signal);
  if (name === ROUND) return rounds(client, signal);
  return name === CONTROL ? busyProcess(ms) : undefined;
}

function unless(expected: string, error: unknown): string {
  if (error instanceof RiglineError && error.code === expected) return error.message;
  throw error;
}

function quantile(samples: readonly number[] = [], share: number): number {
  return Float64Array.from(samples).sort()[Math.floor(share * (samples.length - 1))] ?? Number.NaN;
}

async function startServer(data: string) {
  const bin = fileURLToPath(new URL("../bin/rigline.js", import.meta.url));
  const flags = [
    "--listen",
    "127.0.0.1:0",
    "--metrics",
    "127.0.0.1:0",
    "--data",
    data,
    "--with-parent",
  ];
  const child = spawn(process.execPath, [bin, "serve", ...flags], {
    stdio: ["pipe", "pipe", "inherit"],
  });
  const printed: string[] = [];
  for await (const line of createInterface(child.stdout)) {
    if (printed.push(line.split(" ").at(-1) as string) === 2) break;
  }
  const [metricsUrl, address] = printed;
  if (!metricsUrl || !address) throw new Error("The server did not start.");
  return { child, metricsUrl, address };
}

async function scrape(name: string): Promise<number> {
  // A connection of its own, since the server may be closing an idle one just then.
  const [response] = await once(get(server.metricsUrl, { agent: false }), "response");
  const text = (await response.toArray()).join("");
  return Number(new RegExp(`^${name} (.*)$`, "m").exec(text)?.[1]);
}

/** Megabytes, sampled once a second in each cycle. */
const memory = Array.from({ length: CYCLES }, () => ({
  rss: [] as number[],
  heap: [] as number[],
}));

async function runPhases(client: Client): Promise<void> {
  const names = Object.keys(HOSTILE).flatMap((name, index) => [
    "calm",
    name,
    index % 2 ? ROUND : CONTROL,
  ]);
  const length = (1000 * SECONDS) / (CYCLES * names.length);
  for (const [cycle, { rss, heap }] of memory.entries()) {
    for (const name of names) {
      const signal = AbortSignal.timeout(Math.ceil(length));
      const neighbour = neighbourIn(name, client, signal, length);
      phase = cycle > 0 ? name : undefined;
      while (!signal.aborted) {
        await sleep(1000, undefined, { signal }).catch(() => {});
        rss.push((await scrape("process_resident_memory_bytes")) / 2 ** 20);
        heap.push((await scrape("nodejs_heap_size_used_bytes")) / 2 ** 20);
      }
      phase = undefined;
      await neighbour;
      // What a neighbour left behind must not count as calm, which would flatter the ratios.
      if (neighbour) await sleep(SETTLE_MS);
    }
  }
}

function report(): boolean {
  const p99 = (condition: string, kind: string) =>
    quantile(latencies.get(`${condition}/${kind}`), 0.99);
  const kinds = Object.keys(KINDS);
  const rows = ["calm", "hostile hooks", ...Object.keys(HOSTILE), CONTROL, ROUND].map(
    (condition) => ({
      condition,
      streams: kinds.map((kind) => ({
        kind,
        steps: latencies.get(`${condition}/${kind}`)?.length ?? 0,
        p50: quantile(latencies.get(`${condition}/${kind}`), 0.5),
        p99: p99(condition, kind),
        ratio: p99(condition, kind) / p99("calm", kind),
      })),
    }),
  );
  const machine = `${availableParallelism()} cores, Node ${process.version}, load ${loadAtStart.toFixed(1)} at the start`;
  console.log(
    `${STREAMS} streams of ${LANES} lanes, ${values.rate} steps a second each, ${SECONDS} s (${machine})\n`,
  );
  console.log(
    `| Beside | ${kinds.map((kind) => `${kind}: p50, p99 in ms`).join(" | ")} |\n|---|---|---|---|`,
  );
  for (const { condition, streams } of rows) {
    const cells = streams.map(
      ({ p50, p99, ratio }) => `${p50.toFixed(2)}, ${p99.toFixed(2)} (${ratio.toFixed(1)}x)`,
    );
    console.log(`| ${condition} | ${cells.join(" | ")} |`);
  }
  const rss = memory.map((cycle) => Math.round(quantile(cycle.rss, 0.5)));
  // The low points are what is left after a collection.
  const heap = memory.map((cycle) => Math.round(quantile(cycle.heap, 0.05)));
  const growth = (rss.at(-1) as number) / (rss[1] as number) - 1;
  const worst = Math.max(...(rows[1]?.streams ?? []).map(({ ratio }) => ratio));
  const keptUp = kinds.every((kind) => p99("calm", kind) < PERIOD_MS);
  const checks = {
    [`Memory is flat: ${(100 * growth).toFixed(1)}% from the second cycle to the last`]:
      growth <= MOST_GROWTH,
    [`Hostile hooks at most double p99: ${worst.toFixed(2)}x for the worst kind of stream`]:
      keptUp && worst <= MOST_RATIO,
    [`No other stream faulted: ${done.victimFaults} faults`]: done.victimFaults === 0,
    "Each kind of hostile code ran": attacks.size === Object.keys(HOSTILE).length,
    "The streams kept up while it was calm, without which the ratios say nothing": keptUp,
  };
  console.log(`\nMB in each cycle: resident ${rss.join(", ")}; heap ${heap.join(", ")}`);
  console.log(
    `The server used ${done.roundCpuSeconds.toFixed(1)} s of CPU in ${(SECONDS / 6).toFixed(1)} s of rounds.`,
  );
  for (const [name, { steps, lastFault = "no fault" }] of attacks) {
    console.log(`${name}: ${steps} steps; ${lastFault}`);
  }
  for (const [check, holds] of Object.entries(checks))
    console.log(`${holds ? "met   " : "MISSED"} ${check}`);
  mkdirSync(dirname(values.out), { recursive: true });
  writeFileSync(
    values.out,
    `${JSON.stringify({ machine, ...values, rows, rss, heap, done, checks }, null, 2)}\n`,
  );
  return Object.values(checks).every(Boolean);
}

if (!(SECONDS > 0 && STREAMS >= MIX.length && PERIOD_MS > 0 && PERIOD_MS < Infinity)) {
  throw new Error(`--seconds and --rate must be above 0, and --streams at least ${MIX.length}.`);
}
const [loadAtStart = 0] = loadavg();
const data = mkdtempSync(join(tmpdir(), "rigline-soak-"));
const server = await startServer(data);
const loop = startLoop();
try {
  const client = await connect(server.address);
  const shared = await client.curriculum("shared", { env: "cartpole" });
  await shared.set(
    Array.from({ length: 100 }, (_, index) => ({
      wrappers: [
        { stage: { actions: [index % 2] } },
        { contract: { use: "max_steps", steps: 20 + index } },
      ],
    })),
  );
  const victims: Promise<void>[] = [];
  for (let index = 0; index < STREAMS; index++) {
    await new Promise<void>((ready) => victims.push(victim(server.address, index, ready)));
  }
  await Promise.race([runPhases(client), ...victims]);
  isOver = true;
  await Promise.all(victims);
  client.close();
  process.exitCode = report() ? 0 : 1;
} finally {
  isOver = true;
  loop.stdin.end();
  server.child.stdin.end();
  if (server.child.exitCode === null) await once(server.child, "exit");
  rmSync(data, { recursive: true });
}
