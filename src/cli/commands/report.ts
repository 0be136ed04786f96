import { join } from "node:path";
import { type Command, InvalidArgumentError } from "commander";
import { MEGABYTE } from "../../core/input/limits.js";
import { reportOn } from "../../dashboard/report.js";
import { summariseComparison } from "../../reporting/comparison-summary.js";
import { DEFAULT_LEVEL } from "../../reporting/learning-curves.js";
import { openFolders } from "../../reporting/views/folders.js";
import { protectNamedFiles, writeOutput } from "../../store/output.js";
import {
  addRuntimeOptions,
  parseCount,
  type RuntimeFlags,
  withRestrictedCatalog,
} from "../options/environment.js";
import { printResult, withProgress } from "../output.js";

interface Flags extends RuntimeFlags {
  readonly out?: string;
  readonly maxSize: number;
  readonly episodes: number;
  readonly level: number;
  readonly frames: boolean;
  readonly env?: string[];
}

export function define(command: Command): void {
  addRuntimeOptions(command)
    .description(
      "save the dashboard as one HTML file, which opens without a server and compares the runs",
    )
    .argument("<folders...>", "data folders, even ones in use, or experiments' folders")
    .option(
      "--out <file>",
      "the file to write (default: report.html in the folder, or for several, comparison.html here)",
    )
    .option(
      "--level <rate>",
      "compare the steps that runs needed to reach this held-out success",
      parseLevel,
      DEFAULT_LEVEL,
    )
    .option("--max-size <megabytes>", "the maximum size of the file", parseMegabytes, 10)
    .option("--episodes <count>", "the maximum number of episodes to include", parseCount, 30)
    .option("--no-frames", "leave out the rendered frames, so that no environment is run")
    .option(
      "--env <id-or-glob...>",
      "allow these js:, py: or gym:module:ID environments to be loaded, to render frames",
    )
    .action(report);
}

/** The page's own script and style must fit in the minimum. */
function parseMegabytes(text: string): number {
  if (Number(text) >= 0.2 && Number(text) <= 500) return Number(text);
  throw new InvalidArgumentError("It must be a number from 0.2 to 500.");
}

function parseLevel(text: string): number {
  if (Number(text) > 0 && Number(text) <= 1) return Number(text);
  throw new InvalidArgumentError("It must be above 0 and at most 1, such as 0.9.");
}

async function report(folders: [string, ...string[]], flags: Flags): Promise<void> {
  const compares = folders.length > 1;
  const usualOut = compares ? "comparison.html" : join(folders[0], "report.html");
  const { out = usualOut, env = [], level } = flags;
  protectNamedFiles(env);
  const { html, leftOut, comparison } = await withRestrictedCatalog(flags, async (catalog) => {
    const views = await openFolders(folders, flags.frames ? { environments: catalog } : {});
    return withProgress((show) =>
      reportOn(views, {
        bytes: flags.maxSize * MEGABYTE,
        episodes: flags.episodes,
        hasFrames: flags.frames,
        compares,
        level,
        onProgress: (done, total) => show({ name: "frames", done, total, unit: "episode" }),
      }),
    ).finally(views.close);
  });
  await writeOutput(out, html);
  const bytes = Buffer.byteLength(html);
  const summary = comparison && summariseComparison(comparison, level);
  const lines = [
    ...(summary?.lines ?? []),
    `Wrote ${out}, ${(bytes / MEGABYTE).toFixed(1)} MB. It leaves out:`,
    ...leftOut.map((sentence) => `  ${sentence}`),
  ];
  printResult(
    flags,
    { report: out, bytes, left_out: leftOut, comparison: summary?.rows ?? null },
    lines.join("\n"),
  );
}
