import { CommanderError } from "commander";
import { invalid, RiglineError } from "../core/errors.js";
import { guardStreams, printError, printJson } from "./output.js";
import { buildProgram, commandIn } from "./program.js";

const args = process.argv.slice(2);

guardStreams();
try {
  const program = await buildProgram(commandIn(args));
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) {
    // Commander has already printed its message, which may be only the help or the version.
    if (error.exitCode !== 0) fail(invalid(error.message.replace(/^error: /, "")));
  } else {
    const isBug = error instanceof Error && !(error instanceof RiglineError);
    printError(`rigline: ${isBug ? error.stack : RiglineError.from(error).message}`);
    fail(RiglineError.from(error));
  }
}
// An environment may have left a timer or a socket open, so do not wait for the loop to empty.
process.stdout.write("", () => process.stderr.write("", () => process.exit()));

function fail({ code, message }: RiglineError): void {
  process.exitCode = 1;
  const ours = args.includes("--") ? args.slice(0, args.indexOf("--")) : args;
  if (ours.includes("--json")) printJson({ error: { code, message } });
}
