import { type Command, InvalidArgumentError } from "commander";
import { MIN_IMPROVEMENT } from "../../experiments/metrics/seagym.js";
import { metricsOf } from "../../reporting/experiment/data.js";
import { writeReport } from "../../reporting/experiment/index.js";
import { protectNamedFiles } from "../../store/output.js";
import { at } from "../../util/arrays.js";
import { printableJson } from "../../util/printable.js";
import { type JsonFlag, print, printError, withProgress } from "../output.js";

interface Options extends JsonFlag {
  readonly report?: string;
  readonly minImprovement: number;
}

function toNumber(text: string): number {
  if (text.trim() === "" || !Number.isFinite(Number(text)))
    throw new InvalidArgumentError("Give a number, such as 0.02.");
  return Number(text);
}

export function define(command: Command): void {
  command
    .description("print an experiment's metrics, as JSON, from its records alone")
    .argument("<records...>", "a metric_inputs.jsonl or a run's folder; several are compared")
    .option("--report <dir>", "also write report.html, summary.md and CSV files to this folder")
    .option(
      "--min-improvement <gain>",
      "the smallest gain that SEAGym's metrics count as an improvement",
      toNumber,
      MIN_IMPROVEMENT,
    )
    .action(showMetrics);
}

async function showMetrics(paths: string[], options: Options): Promise<void> {
  protectNamedFiles(paths);
  const warn = (text: string) => printError(`rigline: ${text}`);
  const { rows, metrics } = await withProgress((show) =>
    metricsOf(paths, options.minImprovement, { show, warn }),
  );
  if (options.report !== undefined)
    printError(`Wrote ${at(await writeReport(rows, options.report), 0)}`);
  print(printableJson(JSON.stringify(metrics, null, options.json ? undefined : 2)));
}
