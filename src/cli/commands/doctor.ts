import type { Command } from "commander";
import { examineInstallation } from "../../server/ops/doctor.js";
import { counted } from "../../util/text.js";
import { VERSION } from "../../wire/definitions.js";
import { addRuntimeOptions, type RuntimeFlags } from "../options/environment.js";
import { printResult } from "../output.js";

export function define(command: Command): void {
  addRuntimeOptions(command)
    .description(
      "check Node, Python, optional packages and model keys, and print a command that fixes each problem; nothing is sent over the network",
    )
    .action(doctor);
}

async function doctor(flags: RuntimeFlags): Promise<void> {
  const parts = await examineInstallation(flags.python, flags.models ?? []);
  const missing = parts.filter(({ status }) => status === "missing").length;
  const width = Math.max(...parts.map(({ name }) => name.length)) + 2;
  const lines = parts.flatMap((part) => [
    part.status.replace("missing", "MISSING").padEnd(9) + part.name.padEnd(width) + part.detail,
    ...(part.status === "ok" ? [] : [" ".repeat(9 + width) + part.fix]),
  ]);
  const ending =
    missing > 0
      ? `Found ${counted(missing, "problem")}. Run the command shown under each MISSING line.`
      : `Rigline ${VERSION} is ready. The absent items are optional.`;
  printResult(flags, { version: VERSION, missing, parts }, [...lines, "", ending].join("\n"));
  if (missing > 0) process.exitCode = 1;
}
