// For the suites that need a terminal.
import { spawnSync } from "node:child_process";
import { run } from "../../scripts/shell.mjs";

/** Finds or installs bubblewrap, and chooses it, so that no test calls a Docker engine. */
export default function setUpBubblewrap() {
  if (spawnSync("bwrap", ["--version"]).status !== 0) {
    const advice = 'These tests need Linux and bubblewrap: "sudo apt-get install bubblewrap".';
    run("apt-get", ["update", "--quiet"], { advice });
    run("apt-get", ["install", "--quiet", "--yes", "bubblewrap"], { advice });
  }
  return { RIGLINE_TERMINAL: "bubblewrap" };
}
