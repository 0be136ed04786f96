import type { Command } from "commander";
import { examineInstallation } from "../../server/ops/doctor.js";
import { counted } from "../../util/text.js";
import { VERSION } from "../../wire/definitions.js";
import { addRuntimeOptions, type EnvironmentFlags } from "../options/environment.js";
import { type JsonFlag, printResult } from "../output.js";

export function addDoctor(program: Command): void {
  addRuntimeOptions(program.command("doctor"))
    .description("say what is missing, and the command that mends it; it opens no connection")
    .action(doctor);
}

async function doctor(flags: EnvironmentFlags & JsonFlag): Promise<void> {
  const parts = await examineInstallation(flags.python, flags.models ?? []);
  const missing = parts.filter(({ status }) => status === "missing").length;
  const width = Math.max(...parts.map(({ name }) => name.length)) + 2;
  const lines = parts.flatMap((part) => [
    part.status.replace("missing", "MISSING").padEnd(9) + part.name.padEnd(width) + part.detail,
    ...(part.status === "ok" ? [] : [" ".repeat(9 + width) + part.fix]),
  ]);
  const ending =
    missing > 0
      ? `${counted(missing, "thing")} to mend.`
      : `Rigline ${VERSION} is ready. What is absent is needed only for the use beside it.`;
  printResult(flags, { version: VERSION, missing, parts }, [...lines, "", ending].join("\n"));
  if (missing > 0) process.exitCode = 1;
}
