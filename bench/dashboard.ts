// The dashboard on a large store, in Chromium: how long does each view take, and what does an open one
// cost a trainer? Run it with `npm run bench:dashboard`. All the data is played on a real server.
import { execFileSync } from "node:child_process";
import { cpSync, existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { parseArgs } from "node:util";
import { type Browser, chromium } from "playwright-core";
import type { VectorEnv } from "../dist/client/index.js";
import { ROUTES } from "../dist/reporting/views/api.js";
import type { EpisodesView } from "../dist/reporting/views/reader.js";
import { at, median, range, sum } from "../dist/util/arrays.js";
import { setUpChromium } from "../test/integration/chromium.mjs";
import { BIN, machine, pageOf, policy, serve, timeLoad } from "./dashboard-parts.js";

const { values } = parseArgs({
  options: {
    episodes: { type: "string", default: "100000" },
    epochs: { type: "string", default: "50" },
    cycles: { type: "string", default: "24" },
    // Keeps the played data in this folder, and uses it again if it is there.
    data: { type: "string" },
    out: { type: "string", default: "runs/bench/dashboard.json" },
  },
});
const [EPISODES, EPOCHS, CYCLES] = [
  Number(values.episodes),
  Number(values.epochs),
  Number(values.cycles),
];
const QUIET = "quiet.yaml";
const NAME = "poles";
const TASKS = 200;
const RECORDING_LANES = 500;
const STEPS_BETWEEN_LOOKS = 10;
const TRAINING_LANES = 64;
const SLICE_MS = 2500;
const LATER_VISITS = 3;
const MOST_LOAD_MS = 1000;
const MOST_COST_PERCENT = 5;
const DASHBOARD = ["--dashboard", "127.0.0.1:0"];

const EXPERIMENT = `
env: cartpole
success: {return_at_least: 20}
agent: random
splits: {train: 0-199, val: 200-399, test: 1000000-1000499}
methods: {first: {updater: none}, second: {updater: none}}
`;

if (!(EPISODES >= 1 && EPOCHS >= 1 && CYCLES >= 2)) {
  throw new Error("--episodes and --epochs must be at least 1, and --cycles at least 2.");
}

const folder = mkdtempSync(join(tmpdir(), "rigline-dashboard-"));
const stops: (() => Promise<unknown>)[] = [];

async function startServer(data: string, ...flags: string[]) {
  const server = await serve(data, join(folder, QUIET), flags);
  stops.push(server.stop);
  return server;
}

/** Records every episode, and ends each epoch with a round of the rigger. */
async function fill(data: string): Promise<void> {
  const { client, stop, url } = await startServer(data, ...DASHBOARD);
  const curriculum = await client.curriculum(NAME, {
    env: "cartpole",
    success: { return_at_least: 25 },
    tasks: { seeds: range(TASKS) },
  });
  const envs = await curriculum.makeVec(RECORDING_LANES, { record: true, autoreset: "same_step" });
  await envs.reset({ seed: 0 });
  const act = policy(RECORDING_LANES);
  // An episode that repeats another is stored once, so the store is asked.
  const stored = async () =>
    (await view<EpisodesView>(url, ROUTES.episodes({ source: "recorded" }))).total;
  for (let epoch = 1; epoch <= EPOCHS; epoch++) {
    while ((await stored()) < (EPISODES * epoch) / EPOCHS) {
      for (const _ of range(STEPS_BETWEEN_LOOKS)) await envs.step(act());
    }
    await curriculum.endEpoch("random", { maxSteps: 10_000 });
  }
  await stop();
  const file = join(data, "trial.yaml");
  writeFileSync(file, EXPERIMENT);
  execFileSync(
    process.execPath,
    [BIN, "experiment", file, "--data", join(data, "experiments", "trial")],
    { stdio: "pipe" },
  );
}

async function timeViews(browser: Browser, url: string, episode: string, lastEpoch: number) {
  const routes = {
    index: ROUTES.index(),
    curriculum: ROUTES.curriculum(NAME),
    round: ROUTES.round(NAME, lastEpoch),
    episodes: ROUTES.episodes(),
    "episodes, filtered": ROUTES.episodes({ curriculum: NAME, task: "seed 7", outcome: "success" }),
    episode: ROUTES.episode(episode),
    experiment: ROUTES.experiment("trial"),
    server: ROUTES.server(),
  };
  const rows = [];
  for (const [view, route] of Object.entries(routes)) {
    const times = [];
    for (const _ of range(1 + LATER_VISITS))
      times.push(await timeLoad(browser, pageOf(url, route)));
    rows.push({
      view,
      "first ms": times[0] as number,
      "later ms": median(times.slice(1)) as number,
    });
  }
  return rows;
}

/** A trainer that does nothing but step, which is the one that a busy server slows most. */
async function stepsPerSecond(envs: VectorEnv, act: () => number[]): Promise<number> {
  const started = performance.now();
  let steps = 0;
  for (; performance.now() - started < SLICE_MS; steps += TRAINING_LANES) await envs.step(act());
  return (1000 * steps) / (performance.now() - started);
}

type Server = Awaited<ReturnType<typeof startServer>>;

/** A hidden tab asks for nothing, and a headless browser has none, so this page is told when it is one. */
async function tabOn(browser: Browser, url: string, route: string) {
  const page = await browser.newPage();
  await page.addInitScript(
    `Object.defineProperty(document, "hidden", { get: () => window.isHidden === true })`,
  );
  await page.goto(pageOf(url, route));
  await page.waitForSelector("main h1");
  const tab = {
    updates: 0,
    show: (isShown: boolean) => page.evaluate(`window.isHidden = ${!isShown}`),
  };
  await tab.show(false);
  page.on(
    "response",
    (response) => response.ok() && response.url().endsWith(route) && tab.updates++,
  );
  return tab;
}

/** Of all the browser's processes. */
async function cpuSecondsOf(browser: Browser): Promise<number> {
  const session = await browser.newBrowserCDPSession();
  const { processInfo } = await session.send("SystemInfo.getProcessInfo");
  await session.detach();
  return sum(processInfo.map(({ cpuTime }) => cpuTime));
}

/** The conditions take turns, in an order that shifts, so that drift hits all alike. */
async function timeTraining(browser: Browser, plain: Server, watched: Server) {
  const open = async ({ client }: Server) => {
    const envs = await (await client.curriculum(NAME)).makeVec(TRAINING_LANES);
    await envs.reset({ seed: 1 });
    return envs;
  };
  const [without, within, act] = [await open(plain), await open(watched), policy(TRAINING_LANES)];
  const conditions = [
    { name: "not served", envs: without },
    { name: "served, not open", envs: within },
    {
      name: "curriculum open",
      envs: within,
      tab: await tabOn(browser, watched.url, ROUTES.curriculum(NAME)),
    },
    {
      name: "episodes open",
      envs: within,
      tab: await tabOn(browser, watched.url, ROUTES.episodes()),
    },
    { name: "server open", envs: within, tab: await tabOn(browser, watched.url, ROUTES.server()) },
  ].map((condition) => ({ ...condition, rates: [] as number[], browserSeconds: [] as number[] }));
  for (const envs of [without, within, without, within]) await stepsPerSecond(envs, act);
  for (const cycle of range(CYCLES)) {
    for (const turn of range(conditions.length)) {
      const { envs, tab, rates, browserSeconds } = at(
        conditions,
        (cycle + turn) % conditions.length,
      );
      await tab?.show(true);
      const before = await cpuSecondsOf(browser);
      rates.push(await stepsPerSecond(envs, act));
      browserSeconds.push((await cpuSecondsOf(browser)) - before);
      await tab?.show(false);
    }
  }
  const control = at(conditions, 0).rates;
  return conditions.map(({ name, rates, tab, browserSeconds }) => {
    const costs = rates.map((rate, cycle) => 1 - rate / at(control, cycle));
    const mean = sum(costs) / CYCLES;
    const spread = Math.sqrt(sum(costs.map((cost) => (cost - mean) ** 2)) / (CYCLES - 1) / CYCLES);
    return {
      dashboard: name,
      "steps a second": Math.round(sum(rates) / CYCLES),
      "cost %": Number((100 * (1 - sum(rates) / sum(control))).toFixed(1)),
      "standard error": Number((100 * spread).toFixed(1)),
      "browser, % of a core": Number(
        ((1e5 * sum(browserSeconds)) / (CYCLES * SLICE_MS)).toFixed(1),
      ),
      updates: tab?.updates ?? 0,
    };
  });
}

async function view<View>(url: string, route: string): Promise<View> {
  return (await fetch(url + route)).json() as Promise<View>;
}

const executablePath = setUpChromium("npx", ["playwright-core"]);
try {
  writeFileSync(join(folder, QUIET), "log_level: warn");
  const source = values.data ?? join(folder, "source");
  if (!existsSync(source)) {
    console.error(`Playing ${EPISODES.toLocaleString("en-US")} episodes...`);
    await fill(source);
  }
  for (const name of ["plain", "watched"]) cpSync(source, join(folder, name), { recursive: true });
  // Or the copies would be written out during the timings.
  execFileSync("sync", ["-f", folder]);
  const browser = await chromium.launch({
    ...(executablePath && { executablePath }),
    args: ["--disable-background-networking"],
  });
  stops.push(() => browser.close());
  // A server that has just started, so that each view's first visit finds nothing cached.
  const watched = await startServer(join(folder, "watched"), ...DASHBOARD);
  const { episodes, total } = await view<EpisodesView>(
    watched.url,
    ROUTES.episodes({ source: "recorded" }),
  );
  const lastEpoch = (at(episodes, 0).epoch ?? 0) + 1;
  const loads = await timeViews(browser, watched.url, at(episodes, 0).id, lastEpoch);
  console.log(
    `${total.toLocaleString("en-US")} recorded episodes, ${lastEpoch} epochs, ${TASKS} tasks (${machine})`,
  );
  console.table(loads);
  const training = await timeTraining(browser, await startServer(join(folder, "plain")), watched);
  console.log(`${TRAINING_LANES} lanes of cartpole, ${CYCLES} turns of ${SLICE_MS / 1000} s each`);
  console.table(training);
  const open = training.slice(2);
  const checks = {
    "each view loads in under 1 s": loads.every(
      (row) => Math.max(row["first ms"], row["later ms"]) < MOST_LOAD_MS,
    ),
    "an open dashboard costs training under 5%": open.every(
      (row) => row["cost %"] < MOST_COST_PERCENT,
    ),
    "the machine was steady enough to tell": open.every(
      (row) => row["standard error"] < MOST_COST_PERCENT / 2,
    ),
    "each open page was updated in most turns": open.every(({ updates }) => updates > CYCLES / 2),
  };
  for (const [check, holds] of Object.entries(checks))
    console.log(`${holds ? "met   " : "MISSED"} ${check}`);
  mkdirSync(dirname(values.out), { recursive: true });
  writeFileSync(
    values.out,
    `${JSON.stringify({ machine, episodes: total, loads, training, checks }, null, 2)}\n`,
  );
  process.exitCode = Object.values(checks).every(Boolean) ? 0 : 1;
} finally {
  await Promise.all(stops.map((stop) => stop()));
  rmSync(folder, { recursive: true });
}
