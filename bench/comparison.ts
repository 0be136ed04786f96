// How long does the comparison of ten runs take to load in Chromium, from a server and from a report?
// Run it with `npm run bench:comparison`. All the data is played on a real server.
import { execFileSync } from "node:child_process";
import { existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { parseArgs } from "node:util";
import { chromium } from "playwright-core";
import { ROUTES } from "../dist/reporting/views/api.js";
import type { ComparisonView } from "../dist/reporting/views/comparison.js";
import { median, range } from "../dist/util/arrays.js";
import { setUpChromium } from "../test/integration/chromium.mjs";
import { BIN, machine, pageOf, policy, serve, timeLoad } from "./dashboard-parts.js";

const { values } = parseArgs({
  options: {
    episodes: { type: "string", default: "100000" },
    epochs: { type: "string", default: "50" },
    // Keeps the played data in this folder, and uses it again if it is there.
    data: { type: "string" },
  },
});
const [EPISODES, EPOCHS] = [Number(values.episodes), Number(values.epochs)];
const SEEDS = 5;
const LANES = 500;
const VISITS = 3;
const MOST_LOAD_MS = 2000;

if (!(EPISODES >= 1 && EPOCHS >= 1)) throw new Error("--episodes and --epochs must be at least 1.");

const folder = mkdtempSync(join(tmpdir(), "rigline-comparison-"));
const config = join(folder, "quiet.yaml");
writeFileSync(config, "log_level: warn");

/** Five seeds of a rigged curriculum and of its control. Each epoch ends with an evaluation and a round. */
async function fill(data: string): Promise<void> {
  const { client, stop } = await serve(data, config, []);
  const act = policy(LANES);
  for (const seed of range(SEEDS)) {
    for (const designer of ["search", "none"] as const) {
      const task = {
        env: "cartpole",
        success: { return_at_least: 25 },
        tasks: { seeds: range(200) },
      };
      const curriculum = await client.curriculum(`${designer}-${seed}`, {
        ...task,
        seed,
        designer,
      });
      const envs = await curriculum.makeVec(LANES, { autoreset: "same_step" });
      await envs.reset({ seed });
      let episodes = 0;
      for (const epoch of range(EPOCHS)) {
        while (episodes < (EPISODES * (epoch + 1)) / EPOCHS) {
          const { terminated, truncated } = await envs.step(act());
          episodes += range(LANES).filter((lane) => terminated[lane] || truncated[lane]).length;
        }
        await curriculum.evaluate("random", { episodes: 10 });
        await curriculum.endEpoch("random", { maxSteps: 10_000 });
      }
      await envs.close();
    }
  }
  await stop();
}

const executablePath = setUpChromium("npx", ["playwright-core"]);
const browser = await chromium.launch({
  ...(executablePath && { executablePath }),
  args: ["--disable-background-networking"],
});
try {
  const data = values.data ?? join(folder, "data");
  if (!existsSync(data)) await fill(data);
  const file = join(folder, "report.html");
  execFileSync(process.execPath, [BIN, "report", data, "--out", file, "--no-frames"]);
  const times = {
    "a server that has just started": [] as number[],
    "a later visit": [] as number[],
    "a report": [] as number[],
  };
  let view: ComparisonView | undefined;
  for (const _ of range(VISITS)) {
    const server = await serve(data, config, ["--dashboard", "127.0.0.1:0"]);
    const page = pageOf(server.url, ROUTES.comparison());
    times["a server that has just started"].push(await timeLoad(browser, page));
    times["a later visit"].push(await timeLoad(browser, page));
    view = (await (await fetch(server.url + ROUTES.comparison())).json()) as ComparisonView;
    await server.stop();
    times["a report"].push(await timeLoad(browser, pathToFileURL(file).href));
  }
  const runs = view?.methods.flatMap((method) => method.runs) ?? [];
  const scores = runs.flatMap((run) => run.scores).length;
  console.log(
    `${view?.methods.length} methods, ${runs.length} runs, ${scores} scores (${machine})`,
  );
  const rows = Object.entries(times).map(([from, ms]) => ({
    from,
    "median ms": median(ms),
    "worst ms": Math.max(...ms),
  }));
  console.table(rows);
  const isMet = runs.length === 2 * SEEDS && rows.every((row) => row["worst ms"] < MOST_LOAD_MS);
  console.log(`${isMet ? "met   " : "MISSED"} the comparison of ten runs loads in under 2 s`);
  process.exitCode = isMet ? 0 : 1;
} finally {
  await browser.close();
  rmSync(folder, { recursive: true });
}
