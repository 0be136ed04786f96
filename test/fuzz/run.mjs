// npm run test:fuzz [-- --cases N --seed N --from N]
//
// Gives mutated input to our own decoders, and fails unless each is taken or gets a coded error.
// Case N of a seed is always the same, so `--from N --cases 1` repeats one.
import { spawnSync } from "node:child_process";
import { parseArgs } from "node:util";

const HEAP_MB = 256;
/** For all of the process's data, buffers included. Only Linux enforces it. */
const DATA_MB = 1024;
const MOST_SHOWN = 10;

const { values } = parseArgs({
  options: {
    cases: { type: "string", default: "100000" },
    seed: { type: "string", default: "0" },
    from: { type: "string", default: "0" },
    capped: { type: "boolean" },
  },
});

// A count that is no number would run no case, and pass.
if (![values.seed, values.from, values.cases].every((text) => /^\d+$/.test(text))) {
  throw new Error("--cases, --seed and --from take plain digits, such as 100000.");
}

if (!values.capped) {
  const command = [
    process.execPath,
    `--max-old-space-size=${HEAP_MB}`,
    ...process.argv.slice(1),
    "--capped",
  ];
  const script = `ulimit -d ${DATA_MB * 1024} && exec "$@"`;
  process.exit(spawnSync("sh", ["-c", script, "sh", ...command], { stdio: "inherit" }).status ?? 1);
}

const { RiglineError } = await import("../../dist/core/errors.js");
const { Random } = await import("../../dist/core/random.js");
const targets = Object.entries((await import("./targets.mjs")).TARGETS);
const tallies = Object.fromEntries(
  targets.map(([name]) => [name, { taken: 0, refused: 0, uncoded: 0 }]),
);
const shown = new Set();

const slowest = { case: 0, cpuMs: 0 };

const from = Number(values.from);
for (let number = from; number < from + Number(values.cases); number++) {
  const [name, attempt] = targets[number % targets.length];
  let input = Buffer.alloc(0);
  const before = process.cpuUsage();
  try {
    await attempt(new Random(BigInt(values.seed), number), (bytes) => (input = bytes));
    tallies[name].taken++;
  } catch (error) {
    const isCoded = error instanceof RiglineError && error.code !== "internal";
    tallies[name][isCoded ? "refused" : "uncoded"]++;
    const kind = String(error?.stack).replace(/\d+/g, "").split("\n", 2).join();
    if (isCoded || shown.has(kind) || shown.size >= MOST_SHOWN) continue;
    shown.add(kind);
    const start = JSON.stringify(input.toString("latin1", 0, 300));
    console.error(
      `Case ${number}, ${name}: ${start}\n${String(error?.stack).split("\n", 5).join("\n")}\n`,
    );
  } finally {
    const cpuMs = Math.round(process.cpuUsage(before).user / 1000);
    if (cpuMs > slowest.cpuMs) Object.assign(slowest, { case: number, cpuMs });
  }
}

const peakMegabytes = Math.round(process.resourceUsage().maxRSS / 1024);
console.log(JSON.stringify({ tallies, slowest, peakMegabytes }));
process.exit(Object.values(tallies).some(({ uncoded }) => uncoded > 0) ? 1 : 0);
