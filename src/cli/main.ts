import { Command } from "commander";
import { RiglineError } from "../core/errors.js";
import { VERSION } from "../wire/definitions.js";
import { addBackup } from "./backup.js";
import { addCheck } from "./check.js";
import { addConformance } from "./conformance.js";
import { addEvaluate } from "./evaluate.js";
import { addExperiment } from "./experiment.js";
import { addExport } from "./export.js";
import { addMetrics } from "./metrics.js";
import { printError } from "./output.js";
import { addPlay } from "./play.js";
import { addReplay } from "./replay.js";
import { addRig } from "./rig.js";
import { addServe } from "./serve.js";
import { addValidate } from "./validate.js";

const program = new Command("rigline")
  .description("Train a policy on environments that adapt to it.")
  .version(VERSION);

addServe(program);
addValidate(program);
addEvaluate(program);
addCheck(program);
addPlay(program);
addReplay(program);
addExport(program);
addRig(program);
addExperiment(program);
addMetrics(program);
addBackup(program);
addConformance(program);

// A reader such as `head` may leave before we are done.
process.stdout.on("error", () => {});
process.stderr.on("error", () => {});

try {
  await program.parseAsync();
} catch (error) {
  if (!(error instanceof RiglineError)) throw error;
  printError(`rigline: ${error.message}`);
  process.exitCode = 1;
}
// An environment may have left a timer or a socket open, so do not wait for the loop to empty.
process.stdout.write("", () => process.stderr.write("", () => process.exit()));
