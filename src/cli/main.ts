import { RiglineError } from "../core/errors.js";
import { printError } from "./output.js";
import { buildProgram, commandIn } from "./program.js";

// A reader such as `head` may leave before we are done.
process.stdout.on("error", () => {});
process.stderr.on("error", () => {});

try {
  const program = await buildProgram(commandIn(process.argv.slice(2)));
  await program.parseAsync();
} catch (error) {
  if (!(error instanceof RiglineError)) throw error;
  printError(`rigline: ${error.message}`);
  process.exitCode = 1;
}
// An environment may have left a timer or a socket open, so do not wait for the loop to empty.
process.stdout.write("", () => process.stderr.write("", () => process.exit()));
