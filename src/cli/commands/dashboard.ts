import { once } from "node:events";
import type { Command } from "commander";
import { startViewer } from "../../server/http/viewer.js";
import {
  addRuntimeOptions,
  type RuntimeFlags,
  withRestrictedCatalog,
} from "../options/environment.js";
import { printError, printResult } from "../output.js";
import { whenInterrupted } from "../runs.js";

interface Flags extends RuntimeFlags {
  readonly listen: string;
  readonly env?: string[];
}

export function define(command: Command): void {
  addRuntimeOptions(command)
    .description("watch a run in a browser, without locking its folder")
    .argument("<folder>", "a data folder or an experiment's folder, even one in use")
    .option("--listen <address>", "a loopback HOST:PORT, where port 0 is any", "127.0.0.1:0")
    .option(
      "--env <id-or-glob...>",
      "allow these js:, py: or gym:module:ID environments to be loaded, to render frames",
    )
    .action(dashboard);
}

function dashboard(folder: string, flags: Flags): Promise<void> {
  const stopped = once(whenInterrupted(), "abort");
  return withRestrictedCatalog(flags, async (catalog) => {
    const { url, close } = await startViewer(folder, flags.listen, catalog);
    printResult(flags, { dashboard: url }, `dashboard on ${url}`);
    printError("Press Ctrl-C to stop.");
    await stopped;
    close();
  });
}
