// Runs the experiment in argv[2] from the build. At the tick in argv[3] it asks to be killed, and
// works on for a little, so that the signal may land anywhere.
import { writeSync } from "node:fs";
import { inlineDocument } from "../../../dist/core/input/document.js";
import { parseExperiment } from "../../../dist/experiments/load.js";
import { runExperiment } from "../../../dist/experiments/run.js";
import { learn, rememberer } from "./memory.mjs";

const [config, fatalTick] = process.argv.slice(2).map((text) => JSON.parse(text));
const waitToDie = () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 30_000);
let ticks = 0;

function tick() {
  if (++ticks === fatalTick) writeSync(1, "now");
  if (ticks === fatalTick + 40) waitToDie();
}

const registries = {
  agents: { rememberer: () => () => rememberer(tick) },
  updaters: { learn: () => () => ({ update: learn }) },
};
const origin = { name: "locks", folder: ".", registries };
await runExperiment(await parseExperiment(inlineDocument(config, "config"), origin));
waitToDie();
