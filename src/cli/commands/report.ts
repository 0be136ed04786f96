import { join } from "node:path";
import { type Command, InvalidArgumentError } from "commander";
import { MEGABYTE } from "../../core/input/limits.js";
import { reportOn } from "../../dashboard/report.js";
import { openFolder } from "../../reporting/views/folder.js";
import { protectNamedFiles, writeOutput } from "../../store/output.js";
import { addRuntimeOptions, parseCount, withCatalog } from "../options/environment.js";
import { type JsonFlag, printResult } from "../output.js";
import { withProgress } from "../progress.js";

interface Flags extends JsonFlag {
  readonly out?: string;
  readonly maxSize: number;
  readonly episodes: number;
  readonly frames: boolean;
  readonly env?: string[];
  readonly python?: string;
}

export function addReport(program: Command): void {
  addRuntimeOptions(program.command("report"))
    .description("write the dashboard's views as one HTML file to share")
    .argument("<folder>", "a data folder, even one in use, or an experiment's folder")
    .option("--out <file>", "the file to write (default: report.html in the folder)")
    .option("--max-size <megabytes>", "the most that the file may take", parseMegabytes, 10)
    .option("--episodes <count>", "the most episodes to hold", parseCount, 30)
    .option("--no-frames", "draw no frames, and so run no environment")
    .option(
      "--env <id-or-glob...>",
      "draw frames with these modules too (js:, py: and gym:module:ID)",
    )
    .action(report);
}

/** The page itself takes some of the least. */
function parseMegabytes(text: string): number {
  if (Number(text) >= 0.2 && Number(text) <= 500) return Number(text);
  throw new InvalidArgumentError("It must be a number from 0.2 to 500.");
}

async function report(folder: string, flags: Flags): Promise<void> {
  const { out = join(folder, "report.html"), env = [], python } = flags;
  protectNamedFiles(env);
  // A folder may come from anyone, so it does not get to choose a module to run.
  const { html, leftOut } = await withCatalog(
    { allowed: ["gym:*", ...env], python },
    async (catalog) => {
      const views = await openFolder(folder, flags.frames ? { environments: catalog } : {});
      try {
        return await withProgress((show) =>
          reportOn(views, {
            bytes: flags.maxSize * MEGABYTE,
            episodes: flags.episodes,
            hasFrames: flags.frames,
            onProgress: (done, total) => show({ name: "frames", done, total, unit: "episode" }),
          }),
        );
      } finally {
        views.close();
      }
    },
  );
  await writeOutput(out, html);
  const bytes = Buffer.byteLength(html);
  const lines = [
    `Wrote ${out}, ${(bytes / MEGABYTE).toFixed(1)} MB. It leaves out:`,
    ...leftOut.map((sentence) => `  ${sentence}`),
  ];
  printResult(flags, { report: out, bytes, left_out: leftOut }, lines.join("\n"));
}
